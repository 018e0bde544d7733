import type { Filter } from "../../model/filters.ts";
import { mainBackend, type Route } from "../../model/route.ts";
import { clientHeaders } from "../routes/client.ts";
import { always, type CaddyRoute, equals, fail, type Handler, PASS_ERROR_ON, subroute, when } from "../routes/json.ts";
import type { ProxyPlan, Rendering } from "../routes/plan.ts";
import { h2cTransport, TRANSPORT } from "../routes/proxy.ts";
import { ROW, selectRow } from "../routes/row.ts";
import type { RowData } from "../routes/row-data.ts";
import { KEEP_DIAL_ADDRESSES } from "../routes/second-proxy.ts";
import { proxyRoutes, type Reach, reachOf } from "../routes/upstream.ts";

/** `port` stands for the port of the route's own backend. The error backend gets it in `X-Service-Port`. */
type Errors = Filter<"errorBackend"> & { reach?: Reach; port?: string };

export function split({ backend, ...settings }: Errors, row: RowData, route: Route): Errors {
  row.errorBackend = backend;
  if (!backend) return settings;
  return { ...settings, reach: reachOf(backend, row), port: row.value(String(mainBackend(route)?.port ?? "")) };
}

export function wrap({ reach, port, statuses }: Errors, routes: object[], rendering: Rendering): object[] {
  if (!reach || !statuses) return routes;
  const status = "{http.error.status_code}";
  const render = when(equals(status, ...statuses.map(String)), askErrorBackend(reach, port, status, rendering));
  return [always(subroute(routes, [render, always(PASS_ERROR_ON)]))];
}

export function proxy(
  { reach, port, statuses, keepBackendErrors }: Errors,
  plan: ProxyPlan,
  rendering: Rendering,
): void {
  if (reach && !statuses?.includes(503)) plan.unavailable = askErrorBackend(reach, port, undefined, rendering);
  if (!statuses || keepBackendErrors) return;
  const raise = always(fail("{http.reverse_proxy.status_code}"));
  plan.handleResponse = [{ match: { status_code: statuses }, routes: [raise] }];
}

/** With a `status`, asks the error backend for that error's page. Without one, sends it the original request. */
function askErrorBackend(
  { kind, h2c }: Reach,
  port: string | undefined,
  status: string | undefined,
  { options, share }: Rendering,
): Handler {
  const client = clientHeaders(options);
  const set = {
    ...client.set,
    "X-Code": [status ?? "503"],
    "X-Format": ["{http.request.header.Accept}"],
    "X-Original-Uri": ["{http.request.orig_uri}"],
    "X-Namespace": [ROW.namespace],
    "X-Ingress-Name": [ROW.ingress],
    "X-Service-Name": [ROW.service],
    "X-Service-Port": [port ?? ""],
  };
  const dropped = status ? [...client.delete, "Content-Length", "Expect", "Upgrade", "Connection"] : client.delete;
  const rewrite = status && { method: "GET", uri: "/?" };
  const settings = { rewrite, headers: { request: { set, delete: dropped } } };
  const over = (transport: object): CaddyRoute[] => proxyRoutes({ kind, proxy: { transport, ...settings } }, options);
  const routes = [
    ...h2cTransport(h2c, TRANSPORT).map(({ match = {}, transport }) => when(match, subroute(over(transport)))),
    ...over(TRANSPORT),
  ];
  return share([when(selectRow("error")), always(KEEP_DIAL_ADDRESSES), ...routes]);
}
