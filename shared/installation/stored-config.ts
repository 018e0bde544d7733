// Reads the shards that a published config refers to.
import type { Cluster } from "../kube/cluster.ts";
import type { Config } from "../protocol/hosts.ts";
import { HOSTS, type Published } from "../protocol/published.ts";
import { auditShards, listShards } from "../shards/audit.ts";
import { openMap } from "../shards/cluster.ts";
import type { Root } from "../shards/tree.ts";

export function readHosts(cluster: Cluster, { hosts }: Published): Promise<Config["hosts"]> {
  return openMap(cluster, HOSTS, hosts).all();
}

export async function readConfig(cluster: Cluster, published: Published): Promise<Config> {
  return { document: JSON.parse(published.json), hosts: await readHosts(cluster, published) };
}

/** Why a new pod could not read these hosts. Unlike `readHosts`, it is not fooled by what this process has cached. */
export async function findShardFault(cluster: Cluster, root: Root): Promise<string | undefined> {
  if (root.length === 0) return undefined;
  const { faults } = await auditShards(cluster, await listShards(cluster), [{ collection: HOSTS.name, root }]);
  const [first, ...others] = [...faults.values()].sort();
  if (others.length === 0) return first;
  return `${first}, and ${others.length} more ${others.length === 1 ? "is" : "are"} missing or damaged`;
}
