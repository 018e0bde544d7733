import { keyOf } from "../kube/objects.ts";
import { hostnamesCovering } from "../model/listeners.ts";
import { ANY_HOST } from "../model/model.ts";
import { plainHost, wildcardOf } from "../options/addresses.ts";
import type { RouteDraft } from "./route-drafts.ts";
import type { RouteFilter } from "./route-entry.ts";

/** Tests all of a filter but `unwell`, which depends on the pods. */
export function matcherFor(filter: RouteFilter): (route: RouteDraft) => boolean {
  const [host, namespace, kind, service, search] = (["host", "namespace", "kind", "service", "search"] as const).map(
    (part) => filter[part]?.trim().toLowerCase(),
  );
  const words = search?.split(/\s+/) ?? [];
  return (route) => {
    const { object } = route.source;
    const services = route.backends.map(({ backend }) => backend.service);
    const text = (): string =>
      [route.host + route.path, object.kind, keyOf(object), ...services].join(" ").toLowerCase();
    return (
      (!host || isForHost(route, plainHost(host))) &&
      (!namespace || object.namespace === namespace) &&
      (!kind || object.kind.toLowerCase() === kind) &&
      (!service || services.includes(service)) &&
      words.every((word) => text().includes(word))
    );
  };
}

/** An Ingress's wildcard stands for one label, and a listener's for one or many. */
function isForHost({ host, listener }: RouteDraft, wanted: string): boolean {
  if (wanted.startsWith("*.")) return host.endsWith(wanted.slice(1));
  return host !== ANY_HOST && (listener ? hostnamesCovering(wanted) : [wanted, wildcardOf(wanted)]).includes(host);
}
