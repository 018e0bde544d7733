// What routes ask of DNS: each hostname that a route has on a Gateway points to that Gateway.
import { keyOf } from "../../kube/objects.ts";
import type { ObjectReference } from "../../kube/problem.ts";
import type { HostOwners } from "../../model/owners.ts";
import { parseHost } from "../../options/addresses.ts";
import type { Attachment, GatewayResult, GatewayResults, RouteResult } from "../gateway/result.ts";
import { type DnsAnnotations, readAnnotations } from "./annotations.ts";
import { addressesOf, type DnsRequest } from "./request.ts";

export const quotedTitle = (object: ObjectReference): string => `${object.kind} "${keyOf(object)}"`;

/** One request for each route and Gateway, and one for each Gateway or ListenerSet whose hostname a route takes over. */
export function routeRequests({ gateways, listenerSets, routes }: GatewayResults, owners: HostOwners): DnsRequest[] {
  const byKey = new Map(gateways.map((gateway) => [keyOf(gateway.object), gateway]));
  const annotations = new Map(
    [...gateways, ...listenerSets, ...routes].map(({ source, object }) => [
      quotedTitle(object),
      readAnnotations(source, object),
    ]),
  );
  const annotationsOf = (object: ObjectReference): DnsAnnotations =>
    annotations.get(quotedTitle(object)) as DnsAnnotations;

  const requestsFor = (route: RouteResult, gateway: GatewayResult, attachments: Attachment[]): DnsRequest[] => {
    const [own, shared] = [annotationsOf(route.object), annotationsOf(gateway.object)];
    if (route.isSolver || own.optedOut || shared.optedOut) return [];
    const status = (gateway.source.status?.addresses ?? []).map(({ value }) => value);
    const request = (object: ObjectReference, routed: string[], further: string[]): DnsRequest => {
      const given = annotationsOf(object);
      return {
        ...given,
        ...addressesOf(status, given.targets.length > 0 ? given.targets : shared.targets),
        unclear: given.unclear || shared.unclear,
        ttl: given.ttl === undefined ? shared.ttl : given.ttl,
        alias: given.alias || shared.alias,
        problems: [...given.problems, ...shared.problems],
        object,
        since: route.source.metadata.creationTimestamp,
        attached: { gateway: gateway.object, route: route.object },
        hosts: [...new Set([...(own.useRuleHosts && !given.optedOut ? routed : []), ...further])],
        routed,
        keeps: [],
      };
    };
    const names = attachments.flatMap(({ listener, hostnames }) =>
      hostnames
        .flatMap((text) => parseHost(text) ?? [])
        .map((host) => ({ host, asker: askerOf(host, route.object, listener, owners) })),
    );
    const hostsOf = (asker: ObjectReference): string[] => [
      ...new Set(names.filter((it) => it.asker === asker).map(({ host }) => host)),
    ];
    const lenders = new Set(names.map(({ asker }) => asker).filter((asker) => asker !== route.object));
    // A mistake that detaches a route must not take its names out of resolvers' caches too.
    const keeps = own.useRuleHosts && status.length > 0 ? (route.source.spec.hostnames ?? []) : [];
    return [
      { ...request(route.object, hostsOf(route.object), attachments.length > 0 ? own.hostnames : []), keeps },
      ...[...lenders].map((lender) => request(lender, hostsOf(lender), [])),
    ];
  };

  return routes.flatMap((route) =>
    [...Map.groupBy(route.parents, ({ gateway }) => keyOf(gateway))].flatMap(([key, parents]) => {
      const gateway = byKey.get(key);
      return gateway
        ? requestsFor(
            route,
            gateway,
            parents.flatMap(({ attachments }) => attachments.filter(({ listener }) => listener.podPort)),
          )
        : [];
    }),
  );
}

/**
 * If the listener's namespace holds a name that the listener has, by itself or by its wildcard, it is the listener's
 * object that asks for it. So the name gets records, and no annotation of another namespace's route can steer them.
 */
function askerOf(
  host: string,
  route: ObjectReference,
  { spec, owner }: Attachment["listener"],
  owners: HostOwners,
): ObjectReference {
  const isLent = owner.namespace !== route.namespace && owners.ownerOf(host) === owner.namespace;
  return isLent && (spec.hostname === host || (spec.hostname && !owners.record.has(host))) ? owner : route;
}
