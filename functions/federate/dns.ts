// Federation as a source of desired records.
import { createHash } from "node:crypto";
import pMap from "p-map";
import { DEFAULT_NAMING } from "../../shared/dns/ownership/marks.ts";
import { isBlocked, loadOtherIndexes, maybeFreed, type OtherIndexes } from "../../shared/dns/ownership/other-owners.ts";
import { allowsChange, clusterOwner, dnsSettingsOf } from "../../shared/dns/settings.ts";
import type { Source, TransferRules, View } from "../../shared/dns/source.ts";
import type { DnsStack } from "../../shared/dns/stack.ts";
import { FEDERATION_KEY } from "../../shared/dns/store/name-index.ts";
import { type SyncResult, syncRecords } from "../../shared/dns/sync/sync.ts";
import { zoneProblems } from "../../shared/federation/faults.ts";
import type { FederatedTarget } from "../../shared/federation/placement.ts";
import type { FederatedHost, FederatedView } from "../../shared/federation/plan.ts";
import { compareText } from "../../shared/kube/objects.ts";
import type { Run } from "../../shared/lambda/run.ts";
import { type DesiredRecords, normaliseAddresses, resourceOf } from "../../shared/model/dns.ts";
import { DELETION_DEFAULTS, LISTING_SECONDS } from "../../shared/options/dns.ts";
import { translateDns } from "../../shared/translate/dns/desired.ts";
import type { ClusterInputs } from "../../shared/translate/dns/requests.ts";
import { type AskedCluster, chooseDisposal } from "./disposal.ts";

/** What federation's DNS sync reads. */
export interface Federation {
  /** Reads the stored state afresh. Undefined means that no record may change. */
  read(): Promise<FederatedView | undefined>;
  /** A cluster's current options and Ingresses, or undefined if it cannot be read. */
  ask(cluster: string): Promise<ClusterInputs | undefined>;
}

export type FederatedNames = View & FederatedView;

const CONCURRENCY = 10;

/**
 * Makes each federated host resolve to its clusters, by weight. Only federation moves a name between owners: it takes a
 * listed host from the clusters, and hands back one that is no longer listed. Each move is one atomic batch.
 */
export async function syncFederatedHosts(
  stack: DnsStack,
  federation: Federation,
  run: Run,
): Promise<SyncResult<FederatedNames>> {
  const others = (): Promise<OtherIndexes> => loadOtherIndexes(stack, FEDERATION_KEY, run.signal);
  const source: Source<FederatedNames> = {
    key: FEDERATION_KEY,
    read: () => federation.read().then((hosts) => hosts && viewOf(stack, hosts)),
    async prepare(view) {
      const fleet = await stack.listClusters(run.signal);
      const ask = async (cluster: string): Promise<AskedCluster> => {
        const inputs = await federation.ask(cluster);
        const reply = inputs && { ...dnsSettingsOf(stack.name, cluster, inputs.options), dns: translateDns(inputs) };
        return { cluster, takesTraffic: view.clusters.get(cluster)?.takesTraffic ?? false, reply };
      };
      let replies: Promise<AskedCluster[]> | undefined;
      return {
        peers: peersOf(stack, view, fleet, await others()),
        async disposals() {
          replies ??= pMap(fleet, ask, { concurrency: CONCURRENCY });
          const all = await replies;
          return (...facts) => chooseDisposal(all, ...facts);
        },
      };
    },
    recheck: async (index) => [
      // A name that waits for a cluster to take it back is tried on every pass.
      ...index.entries.filter(({ state, wish }) => state === "waiting" && !wish),
      ...(index.entries.some(isBlocked) ? maybeFreed(index, await others()) : []),
    ],
  };
  const result = await syncRecords(stack, source, run);
  const { view, index } = result;
  return { ...result, view: view && { ...view, problems: view.hosts.flatMap((host) => zoneProblems(host, index)) } };
}

function viewOf(stack: DnsStack, federated: FederatedView): FederatedNames {
  const { hosts, clusters, hub } = federated;
  // The digest is in the setup so that blocked and kept names are planned again when any cluster's options change.
  const options = JSON.stringify([...clusters].map(([name, { settings }]) => [name, settings]));
  const digest = createHash("sha256").update(options).digest("hex").slice(0, 16);
  const owner = { id: `federation:${stack.name}`, ...DEFAULT_NAMING, weighted: true };
  const desiredIn = (zoneId: string): Map<string, DesiredRecords> =>
    new Map(
      hosts.flatMap((host) => {
        const targets = host.targets.get(zoneId);
        return targets ? [[host.host, desiredFor(host, targets)] as const] : [];
      }),
    );
  return {
    ...federated,
    setup: { owner, policy: "sync", domains: [], excluded: [], terms: digest },
    zoneIds: stack.zoneIds,
    isTakenOver: false,
    deletion: clusters.get(hub)?.settings?.deletion ?? DELETION_DEFAULTS,
    listingSeconds: LISTING_SECONDS,
    desiredIn,
    requesters: new Map(hosts.map(({ host, object }) => [host, [object]])),
    problems: [],
  };
}

function desiredFor({ object, ttl }: FederatedHost, targets: FederatedTarget[]): DesiredRecords {
  const sets = targets
    .map(({ cluster, addresses, ...rest }) => ({ ...rest, setId: cluster, addresses: normaliseAddresses(addresses) }))
    .sort((a, b) => compareText(a.setId, b.setId));
  const isFrozen = sets.every(({ keeps }) => keeps);
  return { resource: resourceOf(object), ttl, ...(isFrozen && { keepsTtl: true }), sets };
}

/** The owners whose records federation may replace: clusters whose options allow it, and those that left the fleet. */
function peersOf(stack: DnsStack, view: FederatedView, fleet: string[], indexes: OtherIndexes): TransferRules["peers"] {
  const left = [...indexes].filter(([name]) => !fleet.includes(name));
  const former = left.map(([name, { setup }]) => setup?.owner ?? clusterOwner(stack.name, name));
  const settings = fleet.flatMap((name) => view.clusters.get(name)?.settings ?? []);
  return (zoneId, host) => [
    ...settings.filter((it) => allowsChange(it, host, zoneId)).map(({ owner }) => owner),
    ...former,
  ];
}
