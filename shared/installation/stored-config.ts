// Reads the shards that a published config refers to.
import { type Cluster, readPublished } from "../kube/cluster.ts";
import type { ConfigDocument } from "../protocol/document.ts";
import type { Config, HostEntry } from "../protocol/hosts.ts";
import { HOSTS, type Published, tryDecodePublished } from "../protocol/published.ts";
import { auditShards, listShards } from "../shards/audit.ts";
import { openMap } from "../shards/cluster.ts";
import type { Root } from "../shards/tree.ts";

export function readHosts(cluster: Cluster, { hosts }: Published): Promise<Config["hosts"]> {
  return openMap(cluster, HOSTS, hosts).all();
}

export async function readConfig(cluster: Cluster, published: Published): Promise<Config> {
  return { document: JSON.parse(published.json), hosts: await readHosts(cluster, published) };
}

/** Where the published config says that these hosts' certificates come from. */
export async function readCertificateSources(
  cluster: Cluster,
  hosts: string[],
): Promise<Map<string, HostEntry["certificate"]>> {
  const published = tryDecodePublished(await readPublished(cluster));
  if (!published) return new Map();
  const listed = (JSON.parse(published.json) as ConfigDocument).tls.certificates;
  const entries = await openMap(cluster, HOSTS, published.hosts).get(hosts);
  return new Map(hosts.map((host) => [host, entries.get(host)?.certificate ?? listed.find((it) => it.host === host)]));
}

/** Why a new pod could not read these hosts. Unlike `readHosts`, it is not fooled by what this process has cached. */
export async function findShardFault(cluster: Cluster, root: Root): Promise<string | undefined> {
  if (root.length === 0) return undefined;
  const { faults } = await auditShards(cluster, await listShards(cluster), [{ collection: HOSTS.name, root }]);
  const [first, ...others] = [...faults.values()].sort();
  if (others.length === 0) return first;
  return `${first}, and ${others.length} more ${others.length === 1 ? "is" : "are"} missing or damaged`;
}
