// What passes between Caddy and the limiter: one HTTP request on a unix socket for each limited request.
import { check } from "../../../shared/caddy/routes/check.ts";
import { always, define, fail, type Handler, setVars, subroute } from "../../../shared/caddy/routes/json.ts";
import { ROW } from "../../../shared/caddy/routes/row.ts";
import { NO_IDLE_CONNECTIONS } from "../../../shared/caddy/routes/second-proxy.ts";
import {
  EXCEEDED_VARIABLE,
  type Exceeded,
  type LimiterMarker,
  type Limits,
  parseLimits,
  QUEUE,
} from "../../../shared/protocol/limits.ts";

export interface Question {
  namespace: string;
  ingress: string;
  client: string;
  limits: Limits;
}

/** With `counted`, the answer's body never ends. Caddy closes the connection when its own request is over. */
export const STATUSES = { admitted: 204, counted: 200, rate: 429, connections: 409 };

const HEADER = /\r\nQuestion: ([-\w.]*) ([-\w.]*) (?:::ffff:(?=\d+\.))?(\S*) ((?:\d+ ){3}\d+[ ./:\da-f]*)\r\n/;

/** Reads the head of Caddy's request. An IPv4-mapped address becomes the IPv4 one, which is the same client. */
export function parseQuestion(head: string): Question | undefined {
  const [, namespace = "", ingress = "", client = "", limits] = HEADER.exec(head) ?? [];
  return limits ? { namespace, ingress, client, limits: parseLimits(limits) } : undefined;
}

/** Not on the allowed list, so a published config cannot define it first, and have Caddy dial another socket. */
const CHECKED_QUEUE = "{sidecar.queue}";

/**
 * Long enough for the worker to be replaced. After that the request gets 503: letting it in would lift the limit. The
 * tries are few, since each takes CPU time from other routes.
 */
const UNTIL_LIMITER_RETURNS = { try_duration: "4s", try_interval: "500ms" };

/** The handler that replaces the marker. `directory` has a socket for each queue. */
export function askLimiter({ queue, limits }: LimiterMarker, directory: string): Handler {
  const question = `${ROW.namespace} ${ROW.ingress} {http.vars.client_ip} ${limits}`;
  const proxy = {
    handler: "reverse_proxy",
    upstreams: [{ dial: `unix/${directory}/${CHECKED_QUEUE}` }],
    transport: { protocol: "http", ...NO_IDLE_CONNECTIONS, compression: false, response_header_timeout: "2s" },
    // Caddy keeps the body for the backend only if this changes the request. No client can guess its own UUID.
    rewrite: { method: "GET", uri: "/{http.request.uuid}?" },
    headers: { request: { delete: ["*"], set: { Host: ["limiter"], Question: [question] } } },
    load_balancing: UNTIL_LIMITER_RETURNS,
  };
  const exceeded = (["rate", "connections"] satisfies Exceeded[]).map((what) => ({
    status: STATUSES[what],
    routes: [always(setVars({ [EXCEEDED_VARIABLE]: what }))],
  }));
  const reactions = [{ status: 2, routes: [] }, ...exceeded, { routes: [always(fail(503))] }];
  const checkQueue = define(CHECKED_QUEUE, queue, [{ input_regexp: QUEUE.source, outputs: ["$0"] }], "");
  return subroute([always(checkQueue, check(proxy, reactions, 503, "limiter_answered"))]);
}
