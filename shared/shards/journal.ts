// A sharded map whose latest changes are stored beside its root. Most small changes then write no shard at all.

import * as z from "zod";
import type { Cluster } from "../kube/cluster.ts";
import { type ConfigMap, compareText } from "../kube/objects.ts";
import { openMap } from "./cluster.ts";
import type { Collection, Shard } from "./encoding.ts";
import type { ShardedMap } from "./map.ts";
import { readRoot, rootKey } from "./roots.ts";
import { type Branch, isLeaf, type Root } from "./tree.ts";

interface Journal<V> {
  root: Root;
  /** These override the shards. Null deletes a key. */
  recent: [string, V | null][];
}

/** By key: the new value, or undefined for none. */
export type Changes<V> = Map<string, V | undefined>;

/** With more characters than this, the recent changes move into shards. */
const RECENT_LIMIT = 12_000;

const pairList = z.array(z.tuple([z.string(), z.unknown()]));

export class JournaledMap<V> {
  readonly journal: Journal<V>;
  readonly sharded: ShardedMap<V>;
  readonly #recent: Map<string, V | null>;
  readonly #cluster: Cluster;
  readonly #collection: Collection<V>;

  constructor(cluster: Cluster, collection: Collection<V>, journal: Journal<V> = { root: [], recent: [] }) {
    this.journal = journal;
    this.sharded = openMap(cluster, collection, journal.root);
    this.#recent = new Map(journal.recent);
    this.#cluster = cluster;
    this.#collection = collection;
  }

  /** What to store in the ConfigMap that holds the map. */
  get data(): Record<string, string> {
    const [{ name }, { root, recent }] = [this.#collection, this.journal];
    return { [rootKey(name)]: JSON.stringify(root), [recentKey(name)]: JSON.stringify(recent) };
  }

  emptied(): JournaledMap<V> {
    return new JournaledMap(this.#cluster, this.#collection);
  }

  /** The entries for those of `keys` that the map has. */
  async get(keys: string[]): Promise<Map<string, V>> {
    const recent = keys.filter((key) => this.#recent.has(key));
    return this.#override(await this.sharded.get(keys.filter((key) => !this.#recent.has(key))), recent);
  }

  async all(): Promise<Map<string, V>> {
    return this.#override(await this.sharded.all(), this.#recent.keys());
  }

  /** The map after `changes`. Write the shards before the map is read or its `data` is stored. */
  async update(changes: ReadonlyMap<string, V | undefined>): Promise<{ map: JournaledMap<V>; shards: Shard[] }> {
    const open = (journal: Journal<V>): JournaledMap<V> => new JournaledMap(this.#cluster, this.#collection, journal);
    const merged = [...new Map([...this.#recent, ...changes])];
    const needed = merged.filter(([, value]) => value || this.sharded.size > 0);
    if (needed.length < RECENT_LIMIT && JSON.stringify(needed).length <= RECENT_LIMIT) {
      const recent = needed.map(([key, value]): [string, V | null] => [key, value ?? null]);
      return {
        map: open({ root: this.journal.root, recent: recent.sort(([a], [b]) => compareText(a, b)) }),
        shards: [],
      };
    }
    const { root, shards } = await this.sharded.update(new Map(needed.map(([key, it]) => [key, it ?? undefined])));
    return { map: open({ root, recent: [] }), shards };
  }

  /** What turns this map into `later`. It reads only the leaves that the two do not share. */
  async changesTo(later: JournaledMap<V>): Promise<Changes<V>> {
    const keys = [...this.#recent.keys(), ...later.#recent.keys()];
    const isSameRoot = JSON.stringify(this.journal.root) === JSON.stringify(later.journal.root);
    const unshared = isSameRoot ? [] : await Promise.all([this.#keysNotIn(later), later.#keysNotIn(this)]);
    const all = [...new Set([...keys, ...unshared.flat()])];
    return changesBetween(...(await Promise.all([this.get(all), later.get(all)])));
  }

  async #keysNotIn(other: JournaledMap<V>): Promise<string[]> {
    const [own, shared] = await Promise.all([this.sharded.branches(), other.sharded.digests()]);
    const isUnshared = (branch: Branch): boolean => isLeaf(branch) && !branch.digests.every((it) => shared.has(it));
    return [...(await openMap(this.#cluster, this.#collection, own.filter(isUnshared)).all()).keys()];
  }

  #override(entries: Map<string, V>, keys: Iterable<string>): Map<string, V> {
    for (const key of keys) {
      const value = this.#recent.get(key);
      if (value) entries.set(key, value);
      else entries.delete(key);
    }
    return entries;
  }
}

/** Values are compared as JSON, so equal ones must have their fields in the same order. */
export function changesBetween<V>(before: ReadonlyMap<string, V>, after: ReadonlyMap<string, V>): Changes<V> {
  const changes: Changes<V> = new Map();
  for (const key of before.keys()) if (!after.has(key)) changes.set(key, undefined);
  for (const [key, value] of after) {
    const old = before.get(key);
    if (old !== value && JSON.stringify(old) !== JSON.stringify(value)) changes.set(key, value);
  }
  return changes;
}

/**
 * Opens the map whose `data` a ConfigMap holds. Returns undefined if it holds none, and throws if that is damaged.
 * `parseValue` throws for a bad value.
 */
export function openJournal<V>(
  cluster: Cluster,
  collection: Collection<V>,
  holder: ConfigMap | undefined,
  parseValue: (value: unknown) => V,
): JournaledMap<V> | undefined {
  const root = readRoot(holder, rootKey(collection.name));
  if (!root) return undefined;
  const key = recentKey(collection.name);
  try {
    const pairs = pairList.parse(JSON.parse(holder?.data?.[key] ?? ""));
    const recent = pairs.map(([name, value]): [string, V | null] => [name, value === null ? null : parseValue(value)]);
    return new JournaledMap(cluster, collection, { root, recent });
  } catch (cause) {
    throw new Error(`ConfigMap "${holder?.metadata.name}" cannot be read: ${key} is missing or damaged`, { cause });
  }
}

function recentKey(collection: string): string {
  return `${collection}.recent`;
}
