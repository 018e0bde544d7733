// Builds only what a change touches. The result is what a build of everything would give, if the objects that it does
// not read are as they were when they were indexed.
import type { Problem } from "../../kube/problem.ts";
import { type Holding, HostOwners, type HostRecord } from "../../model/owners.ts";
import type { ConfigDocument } from "../../protocol/document.ts";
import type { HostEntry } from "../../protocol/hosts.ts";
import type { Admission } from "../budget/admit.ts";
import { ownersAfter } from "../owners.ts";
import { affectedBy } from "./affected.ts";
import { CATCH_ALL, CLUSTER, type Index, indexKey, isKind, LAST_RESORT, linkedTo, namesOf } from "./index-entry.ts";
import { buildIndexed } from "./indexed-build.ts";
import { Scope, type Sources } from "./scope.ts";

/** All that was read, as it was stored and as it should be. */
export interface Rebuilt {
  document: ConfigDocument;
  /** The hosts that may have changed. Undefined for one that has no entry any more. */
  hosts: Map<string, HostEntry | undefined>;
  index: { before: Index; after: Index };
  owners: { before: HostRecord; after: HostRecord };
  ledger: Admission["changes"];
  /** The problems of every Ingress in `index.after`. */
  problems: Problem[];
}

/**
 * Whether all that came before this state of an Ingress on its hosts is known to be in the build. Both fields are absent
 * if the Ingress is gone.
 */
export type IsAnnounced = (key: string, state: { resourceVersion?: string; digest?: string }) => boolean;

/** `seeds` are keys in the index. Returns undefined if everything must be built. */
export async function rebuild(
  seeds: ReadonlySet<string> | string[],
  sources: Sources,
  now: Date,
  isAnnounced: IsAnnounced,
): Promise<Rebuilt | undefined> {
  const { options } = sources;
  const scope = new Scope(sources);
  const users = await usersOfMaps([...seeds], sources);
  if (!users) return undefined;
  let wanted = new Set([...seeds, ...users, CLUSTER, CATCH_ALL, ...(options.defaultBackend ? [LAST_RESORT] : [])]);
  while (await scope.add(wanted)) {
    const { served, gateway, changes: ledger, needsWhole } = scope.admission;
    if (scope.hasNewFrame) return undefined;
    const owners = ownersIn(scope, sources, now);
    wanted = lendersTo(owners, scope.index);
    if (!wanted.isSubsetOf(scope.keys)) continue;

    const inputs = { served, gateway, services: [...scope.services.values()], options, owners };
    const { document, hosts, index, problems, lacksList } = buildIndexed(inputs, scope.index);
    const affected = affectedBy(scope.index, index);
    if (!affected || lacksList || hasNewAddress(scope.index, index)) return undefined;
    if (losesGuardEarly(scope, index, isAnnounced)) return undefined;
    wanted = affected;
    if (!wanted.isSubsetOf(scope.keys)) continue;
    if (needsWhole.length > 0 || missesGuest(scope.holdings, owners.record)) return undefined;
    return {
      document,
      hosts: new Map(
        [...namesOf("host", affected), ...namesOf("table", affected)].map((host) => [host, hosts.get(host)]),
      ),
      index: { before: scope.index, after: index },
      owners: { before: scope.holdings, after: owners.record },
      ledger,
      problems,
    };
  }
  return undefined;
}

/** A ConfigMap counts as a part of each Ingress that names it. Undefined if those are too many to be listed. */
async function usersOfMaps(seeds: string[], { index }: Sources): Promise<string[] | undefined> {
  const keys = seeds.filter((key) => isKind("configMap", key));
  const users = keys.length > 0 ? [...(await index(keys)).values()].map((entry) => linkedTo(entry, "uses")) : [];
  return users.includes(undefined) ? undefined : users.flatMap((some) => some ?? []);
}

/** A host can fall through to the default backend of any namespace that is admitted to it. */
function lendersTo(owners: HostOwners, index: Index): Set<string> {
  const hosts = index.get(CLUSTER)?.chosen ? [...owners.record.keys()] : [];
  return new Set(hosts.flatMap((host) => owners.admittedTo(host) ?? []).map((it) => indexKey("namespace", it)));
}

function ownersIn({ holdings, admission, keys }: Scope, { options }: Sources, now: Date): HostOwners {
  const { record } = ownersAfter(holdings, admission, options, now);
  // The option `hostOwners` also names hosts whose Ingresses have not been read.
  const inScope = [...record].filter(([host]) => keys.has(indexKey("host", host)));
  return new HostOwners(new Map(inScope), options.sharedHosts);
}

/**
 * An Ingress that is read for another's sake may have given up a guard whose event is yet to come. The guard may have
 * moved to a new Ingress, which only a listing finds.
 */
function losesGuardEarly({ index: before, versions }: Scope, after: Index, isAnnounced: IsAnnounced): boolean {
  return [...before].some(([key, { guarded }]) => {
    const { guarded: now, digest } = after.get(key) ?? {};
    return guarded && guarded !== now && !isAnnounced(key, { resourceVersion: versions.get(key), digest });
  });
}

/** Only a listing tells which Service has an address, unless it is one that was read anyway. */
function hasNewAddress(before: Index, after: Index): boolean {
  return [...after].some(([key, { links }]) => isKind("address", key) && !before.has(key) && !links?.uses);
}

/** Whether an unconfirmed guest seems to have left. It may use the host by way of an Ingress that was not read. */
function missesGuest(before: HostRecord, after: HostRecord): boolean {
  const guestsOf = (holding: Holding | undefined): string[] =>
    (holding?.unconfirmed ?? []).map(({ namespace, absentSince }) => `${namespace} ${absentSince}`);
  return [...after].some(([host, holding]) => guestsOf(holding).join() !== guestsOf(before.get(host)).join());
}
