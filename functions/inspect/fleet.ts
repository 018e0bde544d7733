// What only AWS knows: the registry, and the state of DNS and federation. `--local` answers without it.
import { describeDns, loadFederatedIndex, namesIn } from "../../shared/dns/report/describe.ts";
import { stackZoneIds } from "../../shared/dns/stack.ts";
import { describeFederation, type FederationView } from "../../shared/federation/describe.ts";
import { listClusters, ownRegistry } from "../../shared/fleet/registry.ts";
import { type Explanation, explainUrl } from "../../shared/inspect/explain.ts";
import type { RequestDetails } from "../../shared/inspect/explain-gateways.ts";
import { type ClusterStatus, survey } from "../../shared/inspect/status.ts";
import type { Cluster } from "../../shared/kube/cluster.ts";
import { hostnamesCovering } from "../../shared/model/listeners.ts";
import { plainHost } from "../../shared/options/addresses.ts";

export interface Fleet {
  clusters: string[];
  /** The stack has hosted zones. */
  hasDns?: boolean;
  federation?: FederationView;
}

export async function isAwaited({ name }: Cluster, signal: AbortSignal): Promise<boolean> {
  return (await ownRegistry().members(signal)).some((member) => member.name === name && member.awaitsChart);
}

export async function explainWithDns(
  cluster: Cluster,
  asked: RequestDetails & { url: string },
  signal: AbortSignal,
): Promise<Explanation> {
  const url = new URL(asked.url);
  const explanation = await explainUrl(cluster, url, asked);
  const [own, federated] = await Promise.all([describeDns(cluster.name, signal), loadFederatedIndex(signal)]);
  const matches = hostnamesCovering(plainHost(url.hostname)).flatMap((name) =>
    [federated ? namesIn(federated) : [], own.names].map((names) => names.filter(({ host }) => host === name)),
  );
  return { ...explanation, dns: matches.find((names) => names.length > 0) ?? [] };
}

export async function statusWithDns(cluster: Cluster, signal: AbortSignal): Promise<ClusterStatus> {
  const { status, routing } = await survey(cluster);
  const { names, faults } = await describeDns(cluster.name, signal, routing?.options);
  // Faults in DynamoDB have more detail than their Events, but only Events exist if sync-dns cannot write to DynamoDB.
  const announced = status.dnsFaults?.filter(({ reason }) => !faults.some((fault) => fault.reason === reason)) ?? [];
  return { ...status, dns: names, dnsFaults: stackZoneIds().length > 0 ? [...announced, ...faults] : [] };
}

export async function describeFleet(signal: AbortSignal): Promise<Fleet> {
  const clusters = await listClusters(signal);
  return { clusters, hasDns: stackZoneIds().length > 0, federation: await describeFederation(clusters, signal) };
}
