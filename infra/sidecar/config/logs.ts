import type { ConfigDocument } from "../../../shared/protocol/document.ts";
import { formatAddress, type Layout } from "../flags.ts";
import type { Json } from "./allowed-modules.ts";

const ACCESS_LOG = "http.log.access";
/** If this logger has any output, Caddy encodes every request for it, at any level. Failures are logged elsewhere. */
const PROXY_LOG = "http.handlers.reverse_proxy";

/** The keys of an entry in the access log, apart from those that are appended for chosen fields. */
const USUAL_KEYS = [
  ...["request", "resp_headers", "user_id", "bytes_read", "size", "status", "duration", "write_error"],
  ...["uuid", "traceID", "spanID", "namespace", "ingress", "kind", "route", "service", "upstream"],
];
const METRICS_KEYS = Object.fromEntries(
  ["namespace", "ingress", "kind", "route", "status", "duration"].map((key) => [key, key]),
);

/** Caddy's loggers. */
export function logsOf({ debug, access, metrics, fields }: ConfigDocument["logs"], layout: Layout): Json {
  const keys = [...USUAL_KEYS, ...Object.keys(fields ?? {})];
  const encoder = fields ? encoderOf(fields, keys) : { format: "json" };
  // Over UDP, a sidecar that is away or slow loses counts and never holds up a request.
  const toSidecar = { output: "net", address: `udp/${formatAddress(layout.internal)}`, soft_start: true };
  return {
    default: { level: debug ? "DEBUG" : "INFO", exclude: [ACCESS_LOG, "admin.api", ...(debug ? [] : [PROXY_LOG])] },
    access: access ? { include: [ACCESS_LOG], writer: { output: "stdout" }, encoder } : undefined,
    metrics: metrics ? { include: [ACCESS_LOG], writer: toSidecar, encoder: encoderOf(METRICS_KEYS, keys) } : undefined,
  };
}

/** Writes the keys that have a name in `names`, and drops the other `keys`. The key `ts` is the time. */
function encoderOf(names: Record<string, string>, keys: string[]): Json {
  const time = { time_key: names.ts ?? "", time_format: "2006-01-02T15:04:05-07:00" };
  const filterOf = (name: string | undefined): Json => (name ? { filter: "rename", name } : { filter: "delete" });
  return {
    format: "filter",
    wrap: { format: "json", ...time, level_key: "", name_key: "", message_key: "" },
    fields: Object.fromEntries(keys.map((key) => [key, filterOf(names[key])])),
  };
}
