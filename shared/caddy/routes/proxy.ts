// The routes that hand a request to one of its route's backends.

import { filterOf } from "../../model/filters.ts";
import { isWildcard } from "../../model/headers.ts";
import type { Options } from "../../options/options.ts";
import { notingAnswers } from "../logs/access-log.ts";
import { clientHeaders } from "./client.ts";
import { expandLate, usableEdits } from "./header-edits.ts";
import { always, type CaddyRoute, equals, fail, requestHeaders, subroute, when } from "./json.ts";
import type { ProxyPlan, Rendering } from "./plan.ts";
import { withEdits } from "./proxied-headers.ts";
import { ROW, selectRow } from "./row.ts";
import { proxyRoutes, type Reach } from "./upstream.ts";
import { pickByWeight, SIDE, SIDES } from "./weights.ts";

/** Caddy would otherwise ask for gzip on the client's behalf, and keep too few connections for a busy pod. */
export const TRANSPORT = { protocol: "http", compression: false, keep_alive: { max_idle_conns_per_host: 256 } };

export function defaultPlan({ filters, options: { headers } }: Rendering): ProxyPlan {
  const transports: ProxyPlan["transports"] = (h2c) => [...h2cTransport(h2c, TRANSPORT), { transport: TRANSPORT }];
  const edits = filterOf(filters, "backendHeaders")?.includesInstallation ? [] : (headers?.backend ?? []);
  const inherited = { headerEdits: usableEdits(edits), hiddenHeaders: [...(headers?.hide ?? [])] };
  return { transports, setHeaders: {}, deleteHeaders: [], ...inherited, unavailable: fail(503), overrides: [] };
}

/** HTTP/2 has no upgrades, so a WebSocket goes on to the transport for HTTP/1.1, which most such ports speak too. */
export function h2cTransport(h2c: Reach["h2c"], transport: object): ReturnType<ProxyPlan["transports"]> {
  if (!h2c) return [];
  const asked = h2c === "inRow" && equals(ROW.h2c, "h2c");
  return [{ match: { ...asked, header: { Upgrade: null } }, transport: { ...transport, versions: ["h2c"] } }];
}

/** `inline` repeats the proxy's routes instead of invoking a named route: faster per request, but more memory. */
export function backendRoutes(plan: ProxyPlan, rendering: Rendering, inline: boolean): object[] {
  const { threshold = "", options, share } = rendering;
  const [first, second] = rendering.backends;
  const main = routesTo(first, plan, options);
  if (!second) return inline ? main : [always(share(main))];
  // While the second backend has no pods, its requests go to the first.
  const unavailable = subroute([when(selectRow("main")), always(share(main))]);
  const other = share(routesTo(second, { ...plan, unavailable }, options));
  return [
    ...pickByWeight(threshold),
    ...plan.overrides,
    when(equals(SIDE, SIDES[1]), subroute([when(selectRow("second")), always(other)])),
    always(share(main)),
  ];
}

function routesTo(backend: Reach | undefined, plan: ProxyPlan, options: Options): object[] {
  const { selection, unavailable, trustedProxies, retrySeconds } = plan;
  if (!backend) return [always(unavailable)];
  const client = plan.ownHeaders ?? clientHeaders(options, trustedProxies !== undefined);
  const own = { set: { ...client.set, ...plan.setHeaders }, delete: [...client.delete, ...plan.deleteHeaders] };
  const { routes: before, request } = withEdits(own, plan.headerEdits, "backend", expandLate);
  const hides = plan.hiddenHeaders.length > 0;
  const response = hides ? { ...plan.responseEdits, delete: plan.hiddenHeaders } : plan.responseEdits;
  const headers = { request, response };
  const handle_response = notingAnswers(plan.handleResponse, options);
  const proxies = plan.transports(backend.h2c).flatMap(({ match, transport }) => {
    const proxy = { transport, headers, trusted_proxies: trustedProxies, handle_response };
    const routes = proxyRoutes({ kind: backend.kind, selection, proxy, unavailable, retrySeconds }, options);
    return match ? [when(match, subroute(routes))] : routes;
  });
  return [...before, ...removalsBeside(plan), ...proxies];
}

/** What the proxy cannot remove itself: a request's headers by wildcard, and those of an interim answer or an upgrade. */
function removalsBeside({ headerEdits, hiddenHeaders }: ProxyPlan): CaddyRoute[] {
  const wildcards = headerEdits.filter(isWildcard).map(({ name }) => name);
  const interim = { handler: "headers", response: { require: { status_code: [1] }, delete: hiddenHeaders } };
  return [
    ...(wildcards.length > 0 ? [always(requestHeaders({ delete: wildcards }))] : []),
    ...(hiddenHeaders.length > 0 ? [always(interim)] : []),
  ];
}
