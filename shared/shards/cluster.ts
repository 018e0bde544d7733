// Reads and writes sharded maps in a cluster. To change one:
//
//   const draft = await openMap(cluster, collection, root).update(changes);
//   await writeShards(cluster, draft.shards);
//
// Then store `draft.root` where `root` was read, with a precondition. Until then nothing refers to the new shards.
import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import pMap from "p-map";
import { type Cluster, readConfigMap } from "../kube/cluster.ts";
import { ignoreStatus } from "../kube/errors.ts";
import { configMaps } from "../kube/objects.ts";
import type { Collection, Shard } from "./encoding.ts";
import { ShardedMap, type ShardReader } from "./map.ts";
import { decodeShard, encodeShard, ifDamaged, readerOf, shardName } from "./stored.ts";
import { type Branch, isLeaf, type MapDraft, type Root } from "./tree.ts";

export const SHARD_CONCURRENCY = 16;
const DIRECTORY_WEIGHT = 4096;

/** Decoded leaves and directories, kept between invocations. Equal digests mean equal content, in any cluster. */
const decoded = new LRUCache<string, object>({ maxSize: 96 * 2 ** 20 });
/** The shards that this process wrote last. The next change usually reads them. */
const written = new LRUCache<string, Buffer>({ maxSize: 8 * 2 ** 20, sizeCalculation: (bytes) => bytes.length });

export function openMap<V>(cluster: Cluster, collection: Collection<V>, root: Root): ShardedMap<V> {
  return new ShardedMap(collection, root, cachingReader(cluster, collection));
}

/** The shards to write when a draft that `buildMap` made replaces the map at `root`. */
export function unwritten<V>(
  cluster: Cluster,
  collection: Collection<V>,
  root: Root,
  draft: MapDraft,
): Promise<Shard[]> {
  return openMap(cluster, collection, root).lacks(draft).catch(ifDamaged(draft.shards));
}

/** Reads shards back as they are stored, to write them again. */
export function readShards(cluster: Cluster, collection: string, digests: Iterable<string>): Promise<Shard[]> {
  const read = async (digest: string): Promise<Shard> => {
    const name = shardName(collection, digest);
    return { collection, digest, bytes: decodeShard(name, await readConfigMap(cluster, name)) };
  };
  return pMap(digests, read, { concurrency: SHARD_CONCURRENCY });
}

export function cachingReader<V>(cluster: Cluster, collection: Collection<V>): ShardReader<V> {
  const limit = pLimit(SHARD_CONCURRENCY);
  const fetch = async (name: string): Promise<Buffer> => decodeShard(name, await readConfigMap(cluster, name));
  const reader = readerOf(collection, async (name) => written.get(name) ?? limit(fetch, name));
  const cached = async <T extends object>(branch: Branch, read: (branch: Branch) => Promise<T>): Promise<T> => {
    const key = `${collection.name} ${branch.digests}`;
    const content = (decoded.get(key) as T | undefined) ?? (await read(branch));
    decoded.set(key, content, { size: isLeaf(branch) ? branch.weight : DIRECTORY_WEIGHT });
    return content;
  };
  return { leaf: (branch) => cached(branch, reader.leaf), directory: (branch) => cached(branch, reader.directory) };
}

/**
 * Writes shards, of any collections, in parallel. One that exists is written again. That mends it if it is damaged, and
 * keeps it from being collected before the root that needs it is stored.
 */
export async function writeShards({ kube, namespace }: Cluster, shards: Shard[]): Promise<void> {
  const write = async (shard: Shard): Promise<void> => {
    const object = encodeShard(shard, namespace);
    for (;;) {
      if (await kube.create(configMaps, object).catch(ignoreStatus(409))) break;
      if (await kube.replace(configMaps, object).catch(ignoreStatus(404))) break;
    }
    // The copy keeps a piece of a very large value from holding all of it in memory.
    written.set(shardName(shard.collection, shard.digest), Buffer.from(shard.bytes));
  };
  await pMap(shards, write, { concurrency: SHARD_CONCURRENCY });
}
