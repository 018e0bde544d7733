// Compares the shards in a cluster with the roots that refer to them.
import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import { type Cluster, readConfigMap } from "../kube/cluster.ts";
import { messageOf } from "../kube/errors.ts";
import { type ConfigMap, configMaps, type KubeObject, versionOf } from "../kube/objects.ts";
import { cachingReader, SHARD_CONCURRENCY, writeShards } from "./cluster.ts";
import type { Shard } from "./encoding.ts";
import { decodeShard, ifDamaged, SHARD_LABEL, shardName } from "./stored.ts";
import { type Branch, isLeaf, type Root } from "./tree.ts";

export interface Audit {
  /** The names of the shards that the roots lead to. What lies below a lost directory cannot be known. */
  needed: Set<string>;
  /** What is still wrong with a needed shard, by name. */
  faults: Map<string, string>;
  /** What was wrong with each shard that has been written again. */
  repairs: string[];
}

/** The versions of ConfigMaps whose content has been checked, so that a calm cluster's shards are not read again. */
const sound = new LRUCache<string, true>({ max: 50_000 });
/** The checked shards, by name. They mend what no listing can give again: owners, and pinned or earlier configs. */
const copies = new LRUCache<string, ConfigMap>({
  maxSize: 64 * 2 ** 20,
  sizeCalculation: (stored) => JSON.stringify(stored).length,
});

/** The metadata of every shard. */
export function listShards({ kube, namespace }: Cluster): Promise<KubeObject[]> {
  return kube.list(configMaps, { namespace, labelSelector: SHARD_LABEL, metadataOnly: true });
}

/**
 * Checks every shard that the roots need. With `spares` it also repairs: a shard that is missing or damaged is written
 * again if it is among them, or if this process has seen it whole.
 */
export async function auditShards(
  cluster: Cluster,
  listed: KubeObject[],
  roots: { collection: string; root: Root }[],
  spares?: Shard[],
): Promise<Audit> {
  const audit: Audit = { needed: new Set(), faults: new Map(), repairs: [] };
  const versions = new Map(listed.map(({ metadata }) => [metadata.name, versionOf(metadata)]));
  const sparesByName = new Map(spares?.map((shard) => [shardName(shard.collection, shard.digest), shard]));
  const limit = pLimit(SHARD_CONCURRENCY);

  const check = async (collection: string, digest: string): Promise<void> => {
    const name = shardName(collection, digest);
    // Reading the copy also keeps it in the cache for longer than those of shards that are no longer needed.
    const copy = copies.get(name);
    const fault = sound.has(`${name} ${versions.get(name)}`) ? undefined : await faultOf(cluster, name);
    if (!fault) return;
    const spare = sparesByName.get(name) ?? (spares && copy && { collection, digest, bytes: decodeShard(name, copy) });
    if (!spare) return void audit.faults.set(name, fault);
    await writeShards(cluster, [spare]);
    audit.repairs.push(fault);
  };
  const visit = async (collection: string, branch: Branch): Promise<void> => {
    const unseen = branch.digests.filter((digest) => !audit.needed.has(shardName(collection, digest)));
    if (unseen.length === 0) return;
    for (const digest of unseen) audit.needed.add(shardName(collection, digest));
    await limit.map(unseen, (digest) => check(collection, digest));
    if (isLeaf(branch)) return;
    const below = await cachingReader(cluster, { name: collection }).directory(branch).catch(ifDamaged([]));
    await Promise.all(below.map((it) => visit(collection, it)));
  };
  await Promise.all(roots.flatMap(({ collection, root }) => root.map((branch) => visit(collection, branch))));
  return audit;
}

async function faultOf(cluster: Cluster, name: string): Promise<string | undefined> {
  const stored = await readConfigMap(cluster, name);
  try {
    decodeShard(name, stored);
  } catch (error) {
    return messageOf(error);
  }
  if (stored) sound.set(`${name} ${versionOf(stored.metadata)}`, true);
  copies.set(name, stored);
  return undefined;
}
