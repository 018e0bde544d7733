// Finds the namespaces that each host's traffic depends on when ownership is not enforced, as in other controllers, and
// in this one until its chart is upgraded. An upgrade or a migration must keep those namespaces on the host.

import { filterOf } from "../../../model/filters.ts";
import { fallThrough, matchesEverything, wildcardAbove } from "../../../model/matching.ts";
import { ANY_HOST, everyRoute } from "../../../model/model.ts";
import { type Guest, type HostOwners, type HostRecord, NO_OWNERS } from "../../../model/owners.ts";
import { wildcardOf } from "../../../options/addresses.ts";
import type { Options } from "../../../options/options.ts";
import { buildModel } from "../build.ts";
import { parseIngresses } from "../parse.ts";
import type { ServedIngress } from "../selection.ts";
import { decideOwners } from "./decide.ts";

export interface HostUse {
  host: string;
  /** The namespace of the host's oldest Ingress. */
  owner: string;
  /** The other namespaces that have a rule for the host, get some of its requests, or supply its certificate. */
  guests: string[];
}

/** By host: the namespaces that have a rule for it. Canaries do not count, since they add no route. */
function namespacesByHost(served: ServedIngress[], options: Options): Map<string, Set<string>> {
  const byHost = new Map<string, Set<string>>();
  for (const { object, hosts, settings } of parseIngresses(served, options)) {
    for (const host of settings.canary ? [] : hosts)
      byHost.set(host, (byHost.get(host) ?? new Set<string>()).add(object.namespace));
  }
  return byHost;
}

function hostUses(served: ServedIngress[], options: Options): HostUse[] {
  const withoutOperators = { ...options, defaultBackend: undefined };
  const model = buildModel({ served, services: [], options: withoutOperators, owners: NO_OWNERS });
  const tables = new Map(model.hosts.map((table) => [table.host, table]));
  const certifiers = new Map(model.certificates.map(({ host, object }) => [host, object.namespace]));
  if (options.defaultCertificate) certifiers.delete(ANY_HOST);
  const ruled = namespacesByHost(served, options);
  return model.hosts.flatMap((table) => {
    const { host, owner } = table;
    if (!owner) return [];
    const routes = [...everyRoute(table), ...everyRoute(fallThrough(table, tables))];
    const certifier = [host, wildcardOf(host) ?? host, ANY_HOST].flatMap((name) => certifiers.get(name) ?? [])[0];
    // A sealed wildcard keeps the host's unmatched requests from the rules with no host.
    const wildcard = table.routes.some(matchesEverything) ? undefined : wildcardAbove(host, tables);
    const sealers = wildcard?.sealed && !table.sealed ? (ruled.get(wildcard.host) ?? []) : [];
    // A host also depends on the namespace whose route answers its `auth-url`, even if no request is routed there.
    const locations = routes.map(({ filters }) => filterOf(filters, "authentication")?.location);
    const askedFirst = locations.flatMap((it) => (it?.plainHttp && it.backend ? it.backend.namespace : []));
    const namespaces = new Set([
      ...routes.map(({ source }) => source.object.namespace),
      ...(ruled.get(host) ?? []),
      ...askedFirst,
      ...sealers,
      certifier ?? owner,
    ]);
    namespaces.delete(owner);
    return { host, owner, guests: [...namespaces].sort() };
  });
}

/** The first record of owners for a cluster that has served without one. It keeps every request's route unchanged. */
export function inheritedRecord(served: ServedIngress[], options: Options): HostRecord {
  const ruled = namespacesByHost(served, options);
  const guestOn = (host: string, namespace: string): Guest =>
    ruled.get(host)?.has(namespace) ? { namespace } : { namespace, indirect: true };
  return new Map(
    hostUses(served, options).map(({ host, owner, guests }) => [
      host,
      { namespace: owner, unconfirmed: guests.map((namespace) => guestOn(host, namespace)) },
    ]),
  );
}

/** That record, once the options and the owners' annotations have confirmed the guests that they name. */
export function firstRecord(served: ServedIngress[], options: Options): HostRecord {
  return decideOwners(inheritedRecord(served, options), parseIngresses(served, options), options, new Date()).record;
}

/** The hosts on which `owners` would shut out a namespace that is served without them. */
export function spanningHosts(served: ServedIngress[], options: Options, owners: HostOwners): HostUse[] {
  return hostUses(served, options).filter(({ host, owner, guests }) =>
    [owner, ...guests].some((namespace) => !owners.admits(host, namespace)),
  );
}

export type KeepingOptions = Partial<Pick<Options, "hostOwners" | "sharedHosts">>;

/** The options under which these hosts go on being served as they are. Their existing entries are kept. */
export function optionsKeeping(spanning: HostUse[], options: Options, owners: HostOwners): KeepingOptions {
  const reassigned = spanning.filter(({ host, owner }) => owners.ownerOf(host) !== owner);
  const shared = spanning.filter(({ guests }) => guests.length > 0);
  const withListed = ({ host, guests }: HostUse): string[] => [
    ...new Set([...(Object.hasOwn(options.sharedHosts, host) ? (options.sharedHosts[host] ?? []) : []), ...guests]),
  ];
  return {
    ...(reassigned.length > 0 && {
      hostOwners: { ...options.hostOwners, ...Object.fromEntries(reassigned.map(({ host, owner }) => [host, owner])) },
    }),
    ...(shared.length > 0 && {
      sharedHosts: { ...options.sharedHosts, ...Object.fromEntries(shared.map((use) => [use.host, withListed(use)])) },
    }),
  };
}
