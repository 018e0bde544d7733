// On a Gateway, `allowedRoutes` decides who may serve a host. DNS records and automatic certificates reach beyond one
// Gateway, so they follow the record of hosts' owners, in which routes take part as Ingresses do.
import type { Problem } from "../../kube/problem.ts";
import { ANY_HOST } from "../../model/model.ts";
import type { HostOwners } from "../../model/owners.ts";
import { LIMITS } from "../ingress/limits.ts";
import type { Claim } from "../ingress/ownership/decide.ts";
import { readHostnames } from "../ingress/ownership/hostnames.ts";
import { readSharing } from "../ingress/ownership/sharing.ts";
import { isChallenge } from "../ingress/rules.ts";
import { type AttachedRoute, placesOf } from "./attach.ts";
import type { ListenerResult } from "./result.ts";

/**
 * A route asks to hold its own hostnames. One that it only takes from its listener is asked for by the listener's
 * namespace, or the first route to attach would take it from all the others.
 */
export function claimsOf(route: AttachedRoute, problems: Problem[] = []): Claim[] {
  const { source, object } = route;
  const places = placesOf(route).filter(({ listener }) => listener.podPort);
  if (places.length === 0 || isSolver(route)) return [];
  const { creationTimestamp } = source.metadata;
  const sharesWith = readSharing(source, object, problems);
  const named = places.filter(({ host }) => host !== ANY_HOST);
  const asked = [...named.filter(({ isOwn }) => isOwn).map(({ host }) => host), ...annotatedNames(route)];
  const inherited = named.filter(({ isOwn }) => !isOwn);
  return [
    { namespace: object.namespace, names: [...new Set(asked)], sharesWith, creationTimestamp },
    ...inherited.map(({ host, listener: { owner } }) => ({
      namespace: owner.namespace,
      names: [host],
      sharesWith: owner.namespace === object.namespace ? sharesWith : [],
      creationTimestamp,
    })),
  ];
}

/** The names in its `hostname` annotation. */
export function annotatedNames({ source, keeps }: AttachedRoute): string[] {
  const { names } = readHostnames(source);
  return names.length > LIMITS.hosts ? [] : names.filter((name) => keeps?.(name) ?? true);
}

/** cert-manager's route for one challenge. It only adds to a host that another route serves. */
export function isSolver({ rules }: Pick<AttachedRoute, "rules">): boolean {
  const matches = rules.flatMap((rule) => rule.matches);
  return matches.length > 0 && matches.every(({ match }) => isChallenge(match.path.value));
}

/**
 * Whether a route's namespace may have an automatic certificate for a host on a listener. A listener that
 * has a hostname shares what its own namespace holds with the routes that it allows.
 */
export function mayCertify(
  host: string,
  namespace: string,
  { spec, owner }: Pick<ListenerResult, "spec" | "owner">,
  owners: HostOwners,
): boolean {
  const namespaces = spec.hostname ? [namespace, owner.namespace] : [namespace];
  return host !== ANY_HOST && namespaces.some((it) => owners.admitsRules(host, it));
}
