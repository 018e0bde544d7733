// Where an `auth-url` leads, and how far it can be trusted.
import { isIP } from "node:net";
import type { ObjectKey } from "../../kube/objects.ts";
import type { Backend } from "../../model/backend.ts";
import { type AuthService, type Filter, filterOf, isGuard } from "../../model/filters.ts";
import { editsHeader } from "../../model/headers.ts";
import { matchesPath } from "../../model/matching.ts";
import { ANY_HOST, type HostRoutes, type HostTables } from "../../model/model.ts";
import { plainPath } from "../../model/paths.ts";
import { mainBackend, type Route } from "../../model/route.ts";
import { isLocal } from "../../options/addresses.ts";
import { awaitsUpgrade } from "../../options/upgrade.ts";
import { NGINX } from "./annotations/table.ts";
import type { BuildContext } from "./context.ts";
import { setFilter } from "./filters/index.ts";
import { forgedHeader } from "./vouched-headers.ts";

type AuthUrl = AuthService["url"];
type Location = Filter<"authentication">["location"];

const SERVICE_NAME = /^([^.]+)\.([^.]+)\.svc(\.cluster\.local)?$/;
/** `service.namespace`, which cluster DNS tries as a Service first. Over https it is treated as an outside name. */
const SHORT_SERVICE_NAME = /^([^.]+)\.([^.]+)$/;
const EDITS_HEADERS = /\/auth-(snippet|(proxy-)?set-headers)$/;

/** Finds an authentication service in the cluster, which saves a DNS look-up or a trip through the load balancer. */
export function locateAuthService(route: Route, tables: HostTables, context: BuildContext): void {
  const filter = filterOf(route.filters, "authentication");
  if (!filter?.service) return;
  const found = locate(route, filter.service.url, tables, context);
  if (typeof found === "string") context.close(route, found, `${NGINX}auth-url`);
  else {
    setFilter(route, { ...filter, location: found });
    if (!isOwnService(route, filter.service.url, found)) closeIfForged(route, filter.service, context);
  }
}

function isOwnService({ source }: Route, { host = "" }: AuthUrl, location: Location): boolean {
  const named = location?.inCluster ? serviceIn(host) : undefined;
  return (location?.backend ?? named)?.namespace === source.object.namespace;
}

/** Only an Ingress's own annotations are held to the truth. The operator may say anything in `globalAuth`. */
function closeIfForged(route: Route, { headers = [] }: AuthService, context: BuildContext): void {
  const name = forgedHeader(headers, route.host);
  const cause =
    name && context.ingressOf(route).settings.findings.find(({ annotation }) => EDITS_HEADERS.test(annotation));
  if (!cause) return;
  const why = `the authentication service is not the namespace's own, so ${name} may only be set to its true value`;
  context.close(route, why, cause.annotation);
}

/** The service's location, or the reason to close the route. */
function locate(route: Route, url: AuthUrl, tables: HostTables, context: BuildContext): Location | string {
  const host = url.host ?? route.host;
  if (host === ANY_HOST) return "the client would choose the $host in auth-url, since no rule names one";
  const location = { inCluster: isInCluster(host, context), backend: serviceNamed(url, context) };
  if (location.backend || SERVICE_NAME.test(host)) return location;
  const served = servingRoute(url, tables.get(host), context);
  if (served && filterOf(served.filters, "authentication")?.service) {
    return "auth-url leads to a route that needs external authentication itself";
  }
  const backend = served && passesUnchanged(served) && isTrusted(served, route, url) ? mainBackend(served) : undefined;
  if (backend) return { ...location, backend, plainHttp: true };
  if (!isLocal(host) || context.mayDialLocal(host) || awaitsUpgrade(context.options)) return location;
  return `auth-url names "${host}", a local address, which needs the option allowLocalBackends`;
}

/** The Service that the host of an `auth-url` may stand for. */
export function serviceIn(host: string): Required<ObjectKey> | undefined {
  const [, name, namespace] = SERVICE_NAME.exec(host) ?? SHORT_SERVICE_NAME.exec(host) ?? [];
  return name && namespace ? { namespace, name } : undefined;
}

/** The Service that the URL names, if that has a ClusterIP and this port. */
function serviceNamed({ scheme, host = "", port }: AuthUrl, context: BuildContext): Backend | undefined {
  const { name, namespace } = serviceIn(host) ?? {};
  if (!name || !namespace || !scheme || (scheme !== "http" && !SERVICE_NAME.test(host))) return undefined;
  const number = port ?? (scheme === "https" ? 443 : 80);
  const backend = context.findBackend(namespace, { service: { name, port: { number } } }, true);
  return "why" in backend || backend.type !== "clusterIP" ? undefined : backend;
}

function isInCluster(host: string, context: BuildContext): boolean {
  if (isIP(host)) return context.isClusterIp(host);
  const [, name, namespace] = SERVICE_NAME.exec(host) ?? [];
  // A Service in a namespace that is not watched is known by its name alone.
  return Boolean(name && namespace && context.service(namespace, name)?.spec?.type !== "ExternalName");
}

/**
 * Anyone can write an Ingress for a host whose DNS points elsewhere, so `served` must not answer another namespace's
 * authentication requests, unless the URL names the request's own host.
 */
function isTrusted(served: Route, route: Route, url: AuthUrl): boolean {
  return url.host === undefined || served.source.object.namespace === route.source.object.namespace;
}

/** Our own route that would get a request for the URL. */
function servingRoute(url: AuthUrl, table: HostRoutes | undefined, { options }: BuildContext): Route | undefined {
  const { port, path = [] } = url;
  const ours = port === undefined || port === options.publicHttpPort || port === options.publicHttpsPort;
  if (!ours || !path.every((part) => typeof part === "string")) return undefined;
  return table?.routes.find(({ match }) => matchesPath(match, plainPath(path.join(""))));
}

/** Whether the route hands every request to one backend as it came, so that the backend can be asked directly. */
function passesUnchanged({ filters, backends }: Route): boolean {
  const rewrites =
    filterOf(filters, "rewrite") ?? filterOf(filters, "rewriteRules") ?? filterOf(filters, "stripPrefix");
  const adapts =
    filterOf(filters, "transport")?.protocol ?? editsHeader(filterOf(filters, "backendHeaders")?.edits, "Host");
  // A rate limit is for clients. Through the load balancer, all of a pod's checks would count as one client's.
  const guarded = filters.some((filter) => isGuard(filter) && filter.type !== "rateLimit");
  return backends.length === 1 && !guarded && !rewrites && !adapts;
}
