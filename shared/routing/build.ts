import { compareText, ingresses, keyOf, type Service } from "../kube/objects.ts";
import { type Problem, referenceTo } from "../kube/problem.ts";
import type { Options } from "../options/options.ts";
import { resolveBackend } from "./backends.ts";
import { PLAIN } from "./behaviour.ts";
import { ANY_HOST, type HostRoutes, type Model, type PathMatch, type Route, type RouteSource } from "./model.ts";
import { plainPath, withoutTrailingSlash } from "./paths.ts";
import type { ServedIngress } from "./selection.ts";
import { planTls } from "./tls.ts";

export interface ModelInputs {
  served: ServedIngress[];
  services: Service[];
  options: Options;
}

export function buildModel({ served, services, options }: ModelInputs): { model: Model; problems: Problem[] } {
  const known = new Map(services.map((service) => [keyOf(service.metadata), service]));
  const oldestFirst = served
    .map(({ ingress }) => ingress)
    .sort(
      ({ metadata: a }, { metadata: b }) =>
        compareText(a.creationTimestamp ?? "", b.creationTimestamp ?? "") || compareText(keyOf(a), keyOf(b)),
    );
  const claims = oldestFirst.map((ingress) => ({
    ingress,
    hosts: (ingress.spec?.rules ?? []).flatMap((r) => r.host ?? []),
  }));
  const { tls, problems, secured } = planTls(claims, options);
  const hosts = new Map<string, HostRoutes>();
  const tableOf = (host: string): HostRoutes =>
    hosts.get(host) ?? (hosts.set(host, { host, routes: [], shadowed: [] }).get(host) as HostRoutes);
  const rules = { viaService: options.serviceUpstream, allowLocal: options.allowLocalBackends };
  for (const ingress of oldestFirst) {
    const object = referenceTo(ingresses, ingress);
    const routeOf = (
      host: string,
      source: RouteSource,
      match: PathMatch,
      wanted: Parameters<typeof resolveBackend>[0],
    ): Route => {
      const backend = resolveBackend(wanted, known.get(`${object.namespace}/${wanted?.service?.name}`), rules);
      if ("why" in backend)
        problems.push({ object, reason: backend.reason, message: backend.why, field: source.field });
      const target = "why" in backend ? { status: 503 as const, why: backend.why } : { backend };
      return { source, match, target, behaviour: PLAIN, httpsOnly: options.sslRedirect && secured(host) };
    };
    for (const [r, rule] of (ingress.spec?.rules ?? []).entries()) {
      const table = tableOf(rule.host ?? ANY_HOST);
      for (const [p, { path = "/", pathType, backend }] of (rule.http?.paths ?? []).entries()) {
        const match: PathMatch =
          pathType === "Exact"
            ? { type: "exact", path: plainPath(path) }
            : { type: "prefix", path: withoutTrailingSlash(plainPath(path)) };
        const source = { ingress: object, field: ["spec", "rules", r, "http", "paths", p], path, pathType };
        const taken = table.routes.some((route) => route.match.type === match.type && route.match.path === match.path);
        (taken ? table.shadowed : table.routes).push(routeOf(table.host, source, match, backend));
      }
    }
    if (!ingress.spec?.defaultBackend) continue;
    const source = { ingress: object, field: ["spec", "defaultBackend"], path: "/", pathType: "defaultBackend" };
    tableOf(ANY_HOST).fallback ??= routeOf(
      ANY_HOST,
      source,
      { type: "prefix", path: "/" },
      ingress.spec.defaultBackend,
    );
  }
  return {
    model: { hosts: [...hosts.values()].sort((a, b) => compareText(a.host, b.host)), tls, clientAuth: [] },
    problems,
  };
}
