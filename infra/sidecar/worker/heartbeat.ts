import { constants, openSync, writeSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../../shared/kube/errors.ts";
import { log } from "../../../shared/runtime/log.ts";
import { renewLinks } from "../pods/expiring-links.ts";
import { HEARTBEAT_FILE, HUNG_TICKS, TICK_MS } from "../supervisor.ts";

const RENEWAL_MS = 500;
/** Every beat is this long, so that it overwrites the whole of the last. */
const BEAT_BYTES = 32;

/**
 * Keeps telling the supervisor and Caddy that the worker is alive. Calls `orphaned` if the supervisor ends. Returns a
 * function that sets how much longer than usual the worker may be silent.
 */
export function startHeartbeat(runDirectory: string, orphaned: () => void): (allowanceMs: number) => void {
  const file = openSync(join(runDirectory, HEARTBEAT_FILE), constants.O_WRONLY | constants.O_CREAT);
  const supervisor = Number(process.env.FORECADDIE_SUPERVISOR ?? process.ppid);
  let [beats, ticks] = [0, HUNG_TICKS];
  const beat = (): void => {
    if (process.ppid !== supervisor) orphaned();
    writeSync(file, `${`${++beats} ${ticks}`.padEnd(BEAT_BYTES)}\n`, 0);
  };
  setInterval(beat, TICK_MS);
  keepRenewingLinks(runDirectory);
  return (allowanceMs) => {
    ticks = HUNG_TICKS + Math.round(allowanceMs / TICK_MS);
    beat();
  };
}

function keepRenewingLinks(runDirectory: string): void {
  try {
    renewLinks(runDirectory, Date.now());
  } catch (error) {
    log("ERROR", "The pods' addresses cannot be kept in use", { error: messageOf(error) });
  }
  setTimeout(keepRenewingLinks, RENEWAL_MS, runDirectory);
}
