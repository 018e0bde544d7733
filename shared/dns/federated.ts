import { compareText } from "../kube/objects.ts";
import type { Problem } from "../kube/problem.ts";
import type { Outcome, Run } from "../lambda/run.ts";
import type { View } from "./agenda.ts";
import { type Backend, clusterOwner, federationOwner, stackBackend } from "./backend.ts";
import type { FederatedHost } from "./contract.ts";
import { converge, type Keeper } from "./converge.ts";
import type { Owner } from "./marks.ts";
import { byKey, entryKey, type NameIndex } from "./name-index.ts";
import { zonesFor } from "./names.ts";
import { isBlocked, loadNeighbours, maybeFreed, type Neighbours } from "./neighbours.ts";
import { DELETE_LIMIT_PERCENT, LISTING_SECONDS } from "./options.ts";
import { DNS_IS_OFF, outcomeOf, throwFailures } from "./outcome.ts";
import type { Task } from "./plan.ts";
import { type Demand, resourceOf, statusAddresses } from "./source.ts";
import type { Rights } from "./steps.ts";
import { FEDERATION_KEY } from "./table.ts";
import type { Wish } from "./wish.ts";

/**
 * Makes each host resolve to its clusters, by weight. `read` gives every federated host, afresh on each call, or
 * nothing if nothing may change. Only federation moves a name between owners: it takes a listed host from a cluster,
 * and hands one that is no longer listed to a cluster that asks for it, each in one atomic batch.
 */
export async function syncFederatedHosts(
  read: () => Promise<FederatedHost[] | undefined>,
  run: Run,
  backend: Backend | undefined = stackBackend(),
): Promise<Outcome> {
  if (!backend) return DNS_IS_OFF;
  const neighbours = (): Promise<Neighbours> => loadNeighbours(backend, FEDERATION_KEY, run.signal);
  const keeper: Keeper<View & Demand> = {
    key: FEDERATION_KEY,
    look: async () => {
      const hosts = await read();
      return hosts && viewOf(backend, hosts);
    },
    rights: async () => rightsOver(backend, await backend.listClusters(run.signal), await neighbours()),
    suspects: async (index) => [
      // A name that waits for its heir is tried until it has one.
      ...index.entries.filter(({ state, wish }) => state === "waiting" && !wish),
      ...(index.entries.some(isBlocked) ? maybeFreed(index, await neighbours()) : []),
    ],
  };
  const converged = await converge(backend, keeper, run);
  const outcome = outcomeOf(converged, run);
  throwFailures(converged);
  return { ...outcome, problems: [...outcome.problems, ...withoutZone(converged.view, converged.index)] };
}

function viewOf(backend: Backend, hosts: FederatedHost[]): View & Demand {
  return {
    setup: { owner: federationOwner(backend), policy: "sync", domains: [] },
    zoneIds: backend.zoneIds,
    deleteLimitPercent: DELETE_LIMIT_PERCENT,
    listingSeconds: LISTING_SECONDS,
    wishes: new Map(hosts.map((host) => [host.host, wishOf(host)])),
    askers: new Map(hosts.map(({ host, object }) => [host, [object]])),
    problems: [],
  };
}

function wishOf({ object, ttl, targets }: FederatedHost): Wish {
  const sets = targets
    .map(({ cluster, weight, addresses }) => ({ setId: cluster, weight, addresses: statusAddresses(addresses) }))
    .filter(({ addresses }) => addresses.length > 0)
    .sort((a, b) => compareText(a.setId, b.setId));
  return { resource: resourceOf(object), ttl, sets };
}

function rightsOver(backend: Backend, fleet: string[], indexes: Neighbours): Rights {
  const entries = new Map([...indexes].map(([cluster, index]) => [cluster, byKey(index.entries)]));
  const ownerOf = (cluster: string): Owner => indexes.get(cluster)?.setup?.owner ?? clusterOwner(backend, cluster);
  // A cluster that has left the fleet may still have its name on a host.
  const peers = [...new Set([...fleet, ...indexes.keys()])].map(ownerOf);

  return (zoneId, host) => {
    const heir: Task["heir"] = (records) => {
      const isTarget = (cluster: string): boolean => records.some(({ setId, weight }) => setId === cluster && weight);
      const candidates = fleet.flatMap((cluster) => {
        const { wish, state } = entries.get(cluster)?.get(entryKey({ host, zoneId })) ?? {};
        // One that carries traffic now, before one that is drained or down; then the one that had the name before.
        const rank = (wish?.sets.length ? 4 : 0) + (isTarget(cluster) ? 2 : 0) + (state === "synced" ? 1 : 0);
        return wish ? [{ owner: ownerOf(cluster), wish, rank }] : [];
      });
      const isUnknown = fleet.some((cluster) => isTarget(cluster) && !indexes.get(cluster)?.setup);
      return candidates.sort((a, b) => b.rank - a.rank)[0] ?? (isUnknown ? "undecided" : undefined);
    };
    return { peers, heir };
  };
}

function withoutZone(view: (View & Demand) | undefined, { zones }: NameIndex): Problem[] {
  return [...(view?.askers ?? [])]
    .filter(([host]) => zonesFor(host, zones).length === 0)
    .flatMap(([host, objects]) =>
      objects.map((object) => ({
        object,
        reason: "NoDnsZone",
        message: `Host "${host}" is in none of the stack's hosted zones. Add its zone to dnsZones.`,
      })),
    );
}
