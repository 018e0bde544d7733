import type { ObjectReference } from "../../kube/problem.ts";
import type { Options } from "../../options/options.ts";
import type { Backend, Model, Route, SecretName } from "../../routing/model.ts";
import { always, type CaddyRoute, equals, fail, redirect, subroute, when } from "./json.ts";
import { formatRow, ROW, selectRow } from "./row.ts";
import { HOST, renderLookup } from "./tables.ts";
import { proxyRoutes, upstreamAddress, upstreamKind } from "./upstream.ts";

export interface SecretUse {
  secret: SecretName;
  use: "basic-auth" | "backend-tls";
  ingress: ObjectReference;
}

export interface RenderedRoutes {
  routes: object[];
  namedRoutes: Record<string, CaddyRoute>;
  errorRoutes: CaddyRoute[];
  /** Every backend that a row refers to, once. */
  backends: Backend[];
  secretUses: SecretUse[];
}

/** The routes of one server that listens for both HTTP and HTTPS. */
export function renderRoutes(model: Model, options: Options): RenderedRoutes {
  const backends = new Map<string, Backend>();
  const rowOf = ({ source: { ingress }, target, httpsOnly }: Route): string => {
    const backend = "backend" in target ? target.backend : undefined;
    if (backend) backends.set(`${backend.namespace}/${backend.service}:${backend.port} ${backend.viaService}`, backend);
    return formatRow({
      profile: backend ? upstreamKind(backend) : "closed",
      insecure: httpsOnly ? "http" : "",
      address: backend ? upstreamAddress(backend) : "",
      namespace: ingress.namespace,
      ingress: ingress.name,
      service: backend?.service ?? "",
    });
  };
  const set = { "X-Real-Ip": ["{http.vars.client_ip}"], "X-Request-Id": ["{http.request.uuid}"] };
  const proxy = { headers: { request: { set } } };
  const port = options.publicHttpsPort === 443 ? "" : `:${options.publicHttpsPort}`;
  const routes = [
    ...renderLookup(model.hosts, rowOf),
    when(selectRow(0)),
    when(equals(ROW.insecure, "{http.request.scheme}"), redirect(308, `https://${HOST}${port}{http.request.uri}`)),
    when(equals(ROW.profile, ""), fail(404)),
    when(equals(ROW.profile, "closed"), fail(503)),
    when(
      equals(ROW.profile, "direct"),
      subroute(proxyRoutes({ kind: "direct", address: ROW.address, proxy }, options)),
    ),
    ...proxyRoutes({ kind: "pods", address: ROW.address, proxy }, options),
  ];
  const errorRoutes = [always({ handler: "static_response" })];
  return { routes, namedRoutes: {}, errorRoutes, backends: [...backends.values()], secretUses: [] };
}
