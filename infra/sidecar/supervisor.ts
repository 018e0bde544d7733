// A container that exits makes its pod unready. So a supervisor replaces a worker that dies or hangs, and the container
// stays up. It is a shell script, because a second Node process would take 45 MB in every Caddy pod.
import { PODS_LINK } from "../../shared/protocol/pods.ts";

/** A worker's silence is counted in ticks, not clock time, so that a stalled node does not look like a hang. */
export const TICK_MS = 200;
export const HUNG_TICKS = 6;
/** A worker that computes, or waits for a core, gets this many more. Its successor would need far longer to catch up. */
const BUSY_TICKS = 50;
const STARTING_TICKS = 150;
/** A worker that keeps failing is started no more often than this. */
const SHORTEST_LIFE_TICKS = 5;

/** In the run directory. The worker keeps writing a new number there, and for how many ticks it may then be silent. */
export const HEARTBEAT_FILE = "heartbeat";
/** In the run directory. The chart's liveness probe empties it, and passes if the supervisor fills it again. */
const ALIVE_FILE = "alive";

/**
 * Takes the run directory, and the worker's command. Without a worker the pod addresses go stale, so it removes their
 * link, and Caddy dials each Service's own address.
 */
export const SUPERVISOR = String.raw`
run=$1; shift
restarts=0

log() { printf '{"timestamp":"%s","level":"ERROR","message":"%s"%s}\n' "$(date -u +%FT%TZ)" "$1" "$2"; }
withdraw() { rm -f "$run/${PODS_LINK}"; }
is_busy() { grep -qs '^State:.R' /proc/$worker/task/*/status; }
tick() { echo >"$run/${ALIVE_FILE}"; sleep ${TICK_MS / 1000}; age=$((age + 1)); }

trap 'kill -KILL $worker 2>/dev/null; wait; withdraw; exit 0' TERM INT
withdraw
while :; do
  echo "0 ${STARTING_TICKS}" >"$run/${HEARTBEAT_FILE}"
  FORECADDIE_SUPERVISOR=$$ FORECADDIE_RESTARTS=$restarts "$@" &
  worker=$! age=0 silent=0 busy=0 last=
  while tick; kill -0 $worker 2>/dev/null; do
    read -r beat allowed <"$run/${HEARTBEAT_FILE}"
    if [ "$beat" != "$last" ]; then silent=0 busy=0 last=$beat
    elif [ $busy -lt ${BUSY_TICKS} ] && is_busy; then busy=$((busy + 1))
    else silent=$((silent + 1)); fi
    if [ $silent -ge "$allowed" ]; then log "The worker hangs"; kill -KILL $worker; break; fi
  done
  wait $worker 2>/dev/null
  status=$? worker= restarts=$((restarts + 1))
  withdraw
  log "The worker ended, and is replaced" ",\"status\":$status"
  while [ $age -lt ${SHORTEST_LIFE_TICKS} ]; do tick; done
done
`;
