// Picks a pod for each try of a request. After a failed dial, the next try goes to another pod.
//
// Caddy's own way, passive health checks, does not fit. It keeps one record for all Services that share a proxy's
// upstream, and counts a request that a pod resets against that pod. So nothing is remembered between requests here.
// Within one, Caddy expands the address again for each try, and its placeholders then still describe the last try.
// One of them is the upstream's `max_requests`. We set that far too high to limit anything, and use it as a label.
import {
  ADDRESS_PIECES,
  avoidingLabel,
  DEFAULT_INTERNAL_ADDRESS,
  LISTED_PODS,
  NEXT_POD,
  POD_ZONE,
  SLOTS,
} from "../../protocol/pods.ts";
import { define, type Handler, type Mapping } from "./json.ts";
import { STATE } from "./pod-state.ts";

/** Format 1's sidecar does not know these placeholders, so there every try is picked afresh. */
const LAST_LABEL = "{http.reverse_proxy.upstream.max_requests}";
const LAST_HOST = "{http.reverse_proxy.upstream.host}";

const range = (length: number): number[] => Array.from({ length }, (_, index) => index);
const COUNTS = range(LISTED_PODS).map((index) => index + 1);
const SLOT_NAMES = range(SLOTS).map((slot) => `{pod.${slot}}`);

/** The address and port of one of the pods that the state lists. */
export const A_LISTED_POD = "{pod.0}";

/** A 9, and then which pod is in this slot if one is listed, if two are, and so on. */
function slotLabel(slot: number): number {
  return Number(`9${COUNTS.map((count) => slot % count).join("")}00`);
}
/** The label of every pod that came from DNS. It tells them from an authentication service that was dialled earlier. */
const DNS_LABEL = 800_000_000;

/**
 * Caddy counts open requests by an upstream's address as the config writes it. All Services share the slots, so this
 * policy needs the pods from DNS, which are counted by their own addresses.
 */
export const LEAST_CONNECTIONS = { policy: "least_conn" };

export function choicePlaceholders(format: 1 | 2): Handler[] {
  if (format === 1)
    return [
      slotTable(
        STATE,
        COUNTS.map((count) => slotMapping("", count)),
      ),
    ];
  const firstTries = COUNTS.map((count) => slotMapping("(?:[0-8]\\d*)? ", count));
  const retries = COUNTS.flatMap((count) =>
    range(count).map((last) => slotMapping(`9\\d{${count - 1}}${last}\\d* `, count, last)),
  );
  const pieces = range(ADDRESS_PIECES).map((index) => `$${index + 1}`);
  const input_regexp = `^${DNS_LABEL} ${pieces.map(() => "([\\da-f]*)").join("[.:]?")}$`;
  const avoiding: Mapping = { input_regexp, outputs: [`${avoidingLabel(pieces)}.`] };
  return [
    slotTable(`${LAST_LABEL} ${STATE}`, [...firstTries, ...retries]),
    define("{pods.avoiding}", `${LAST_LABEL} ${LAST_HOST}`, [avoiding], ""),
  ];
}

/** A proxy has a fixed number of upstreams, its slots. This fills them with the listed pods. */
function slotTable(source: string, mappings: object[]): Handler {
  return { handler: "map", source, destinations: SLOT_NAMES, mappings };
}

/** For a state that lists `count` pods. Each gets as many slots, but those of the pod `avoided` go to the next one. */
function slotMapping(start: string, count: number, avoided?: number): object {
  const podIn = (slot: number): number => (slot % count === avoided ? slot + 1 : slot) % count;
  return {
    input_regexp: `^${start}[^,]*,[^,]*,([^,]*)${",([^,]*)".repeat(count)}$`,
    outputs: range(SLOTS).map((slot) => `$${podIn(slot) + 2}:$1`),
  };
}

/** A proxy's upstreams, for a state that lists its pods. */
export function listedPods(format: 1 | 2): object {
  const labelOf = (slot: number): number | undefined => (format === 1 ? undefined : slotLabel(slot));
  return { upstreams: SLOT_NAMES.map((name, slot) => ({ dial: `tcp/${name}`, max_requests: labelOf(slot) })) };
}

/** A proxy's upstreams from the sidecar's DNS. If that fails, it dials `address`. */
export function podsInDns(address: string, selection: object | undefined, format: 1 | 2): object {
  // A dead pod has the fewest connections, so retries would go back and forth between two. They go round instead.
  const retry = `${selection === LEAST_CONNECTIONS ? `${NEXT_POD}.` : ""}{pods.avoiding}`;
  // With no `fail_duration` no failure is counted. This is only the way to give such upstreams a `max_requests`.
  const labelled = { unhealthy_request_count: DNS_LABEL, max_fails: DNS_LABEL };
  // In format 1 a cookie or a hash picks the same pod on every try, until that pod is marked as down.
  const passive = format === 2 ? labelled : selection ? { fail_duration: "1s", max_fails: 10 } : undefined;
  return {
    dynamic_upstreams: {
      source: "a",
      name: `${format === 1 ? "" : retry}{pods.label}.${POD_ZONE}`,
      port: "{pods.port}",
      refresh: "1s",
      resolver: { addresses: [`tcp/${DEFAULT_INTERNAL_ADDRESS}`] },
    },
    upstreams: [{ dial: `tcp/${address}` }],
    health_checks: passive && { passive },
  };
}
