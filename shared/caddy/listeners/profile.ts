// The profile of a listener's route is only its proxy. Most share one; a timeout, or TLS to the backend, needs another.
import { filterOf } from "../../model/filters.ts";
import type { ListenerFilter } from "../../model/listener-routes.ts";
import type { Options } from "../../options/options.ts";
import type { PortProfile } from "../../protocol/ports.ts";
import * as balancing from "../filters/balancing.ts";
import * as compression from "../filters/compression.ts";
import * as tracing from "../filters/tracing.ts";
import { withDefaults } from "../routes/defaults.ts";
import { equals, subroute } from "../routes/json.ts";
import type { ProxyPlan, Rendering } from "../routes/plan.ts";
import { backendRoutes, defaultPlan, TRANSPORT } from "../routes/proxy.ts";
import { ROW } from "../routes/row.ts";
import { PROXY_OPERATIONS } from "./forwarding.ts";

export interface Connection {
  timeout?: Extract<ListenerFilter, { type: "timeout" }>;
  tls?: Extract<ListenerFilter, { type: "backendTls" }>;
}

/** Caddy's own limit for a dial. */
const DIAL_SECONDS = 3;

export function portProfile(connection: Connection, options: Options): PortProfile {
  const { timeout, tls } = connection;
  const filters = withDefaults([], options);
  const backends: Rendering["backends"] = [{ kind: "inRow", h2c: "inRow" }];
  const rendering: Rendering = { filters, backends, values: 0, options, share: subroute };
  const plan: ProxyPlan = { ...defaultPlan(rendering), headerEdits: [], ownHeaders: PROXY_OPERATIONS };
  if (timeout || tls) plan.transports = () => transportsOf(connection);
  plan.retrySeconds = timeout && timeout.milliseconds / 1000;
  for (const filter of filters) {
    if (filter.type === "balancing") balancing.proxy(filter, plan);
    if (filter.type === "compression") compression.proxy(filter, plan, rendering);
  }
  const traced = filterOf(filters, "tracing");
  const routes = [...(traced ? tracing.prepare(traced) : []), ...backendRoutes(plan, rendering, true)];
  return { routes, deadlineMs: timeout?.milliseconds, authorities: tls?.authorities };
}

function transportsOf({ timeout, tls }: Connection): ReturnType<ProxyPlan["transports"]> {
  const seconds = timeout && timeout.milliseconds / 1000;
  const transport = {
    ...TRANSPORT,
    versions: ["1.1"],
    tls: tls && {
      server_name: encodeURIComponent(tls.serverName.toWellFormed()),
      forecaddie_authorities: tls.authorities === undefined ? undefined : true,
      forecaddie_secret: tls.clientCertificate && { ...tls.clientCertificate, verify: false, needsPair: true },
    },
    dial_timeout: seconds && `${Math.min(seconds, DIAL_SECONDS)}s`,
    response_header_timeout: seconds && `${seconds}s`,
  };
  const bounded = seconds ? { ...transport, ...silenceLimit(seconds) } : transport;
  const plain = { header: { Upgrade: null } };
  return [
    { match: { ...plain, ...equals(ROW.h2c, "h2c") }, transport: { ...bounded, versions: [tls ? "2" : "h2c"] } },
    // A WebSocket outlasts the timeout.
    ...(seconds ? [{ match: plain, transport: bounded }] : []),
    { transport },
  ];
}

/** Ends an answer that falls silent. Caddy's read timeout also runs while a connection idles, so that time is added. */
function silenceLimit(seconds: number): object {
  const idle = Math.min(30, Math.max(1, seconds / 2));
  return { keep_alive: { ...TRANSPORT.keep_alive, idle_timeout: `${idle}s` }, read_timeout: `${seconds + idle}s` };
}
