// The guards that hold for a whole host, such as client certificates: the TLS handshake comes before the path is known.
import { isDeepStrictEqual } from "node:util";
import { keyOf } from "../../kube/objects.ts";
import { type Filter, filterOf } from "../../model/filters.ts";
import { ANY_HOST, type ClientAuth, everyRoute, type HostRoutes } from "../../model/model.ts";
import type { HostOwners } from "../../model/owners.ts";
import type { Route } from "../../model/route.ts";
import { closes } from "../../model/verdict.ts";
import { wildcardOf } from "../../options/addresses.ts";
import { annotationTable, NGINX } from "./annotations/table.ts";
import type { BuildContext } from "./context.ts";
import { setFilter, withoutFilter } from "./filters/index.ts";
import { isChallenge, type ParsedIngress } from "./rules.ts";

const CLIENT_CA = `${NGINX}auth-tls-secret`;

/** Only the Ingresses of the host's owner may set these guards. */
export function guardHost(table: HostRoutes, members: ParsedIngress[], context: BuildContext): void {
  if (!members.some((it) => certificateOf(it.settings) || hasBrokenHostGuard(it)) && !table.fallback) return;
  const owned = members.filter(({ object }) => object.namespace === table.owner);
  const broken = owned.find(hasBrokenHostGuard);
  const asker = owned.find(({ settings }) => certificateOf(settings));
  for (const route of everyRoute(table)) {
    if (isChallenge(route.source.path)) continue;
    if (broken && broken.object !== route.source.object) {
      const why = `Ingress "${keyOf(broken.object)}" has a guard for the whole host that cannot be honoured`;
      context.close(route, why, CLIENT_CA);
    } else if (asker || certificateOf(route)) requireCertificate(route, asker, context);
  }
  // Seal the host, or a certificate from its CA would be accepted on the wildcard's routes, which may need another CA.
  if (asker) table.sealed = true;
}

function certificateOf({ filters }: Pick<Route, "filters">): Filter<"clientCertificate"> | undefined {
  return filterOf(filters, "clientCertificate");
}

function hasBrokenHostGuard({ settings }: ParsedIngress): boolean {
  return settings.findings.some((finding) => closes(finding) && annotationTable.get(finding.annotation)?.hostWide);
}

/** `asker` is the owner's oldest Ingress that asks for client certificates. Its authority is the host's. */
function requireCertificate(route: Route, asker: ParsedIngress | undefined, context: BuildContext): void {
  const close = (why: string): void => context.close(route, why, CLIENT_CA);
  const shared = asker && certificateOf(asker.settings);
  if (!asker || !shared) {
    route.filters = withoutFilter(route.filters, "clientCertificate");
    if (route.host === ANY_HOST) close("client certificates need a rule that names a host");
    else close("only the namespace that holds the host can ask for client certificates");
    return;
  }
  const secret = { name: shared.secret.name, namespace: shared.secret.namespace ?? asker.object.namespace };
  const own = certificateOf(route);
  const wanted = own && { name: own.secret.name, namespace: own.secret.namespace ?? route.source.object.namespace };
  setFilter(route, { ...(own ?? shared), secret });
  if (wanted && !isDeepStrictEqual(wanted, secret)) {
    close(`a host has one authority for client certificates, and Ingress "${keyOf(asker.object)}" names another`);
  }
  if (context.options.tlsOffload) {
    const remedy = "Serve the host from an installation that ends TLS itself";
    close(`the load balancer ends TLS (the option tlsOffload), so no client certificate reaches Caddy. ${remedy}`);
  }
}

export function clientAuthOf(table: HostRoutes): ClientAuth[] {
  const routes = everyRoute(table);
  const first = routes.find(certificateOf);
  const { namespace, name } = (first && certificateOf(first)?.secret) ?? {};
  if (!first || !namespace || !name) return [];
  const { object } = (routes.find(({ source }) => source.object.namespace === table.owner) ?? first).source;
  // A handshake has one limit on the chain's depth, so use the smallest that the owner's routes ask for.
  const owned = routes.filter(({ source }) => source.object.namespace === object.namespace);
  const depths = owned.flatMap((route) => certificateOf(route)?.depth ?? []);
  const depth = depths.length > 0 ? Math.min(...depths) : undefined;
  return [{ host: table.host, object, secret: { namespace, name }, depth }];
}

/** The hosts that must not inherit client authentication from their wildcard, because another namespace has it. */
export function exemptFromClientAuth(hosts: HostRoutes[], clientAuth: ClientAuth[], owners: HostOwners): string[] {
  const askers = new Map(clientAuth.map(({ host, object }) => [host, object.namespace]));
  return hosts.flatMap(({ host }) => {
    const asker = askers.get(wildcardOf(host) ?? host);
    return asker && !askers.has(host) && !owners.admits(host, asker) ? host : [];
  });
}
