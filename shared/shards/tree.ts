// The shape of a sharded map. Keys are divided by the bits of their SHA-256, one bit at a time, until each group is
// small. A group is stored as a leaf. A directory lists what lies up to five bits below it: leaves, or further
// directories. So a change rewrites one leaf and a short list or two, however large the map is and however alike its
// keys hash. The shape follows from the content alone, and never from the order of the changes.
import { hash } from "node:crypto";
import { type Collection, encodeLeaf, type Shard, toShards, weigh } from "./encoding.ts";

/** The top directory. Whoever owns the map stores it, as JSON. An empty map has an empty root. */
export type Root = Branch[];

/** The keys whose hash starts with `prefix`, a string of 0s and 1s. */
export interface Branch extends Size {
  prefix: string;
  /** The shards that hold the leaf or the directory. Only a very large value needs more than one. */
  digests: string[];
}

interface Size {
  count: number;
  /** About the bytes of JSON. */
  weight: number;
}

/** A new state of a map. Write its shards, and then store its root. */
export interface MapDraft {
  root: Root;
  shards: Shard[];
}

export interface Item<V> {
  key: string;
  value: V;
  /** The key's hash. */
  bits: Buffer;
}

/** Part of a map that is being changed. */
export type Subtree<V> = Size & ({ stored: Branch } | { items: Item<V>[] } | { halves: Subtree<V>[] });

const LEAF_WEIGHT = 64 * 1024;
const DIRECTORY_BITS = 5;

export function isLeaf({ count, weight }: Size): boolean {
  return count <= 1 || weight <= LEAF_WEIGHT;
}

export function itemOf<V>(key: string, value: V): Item<V> {
  return { key, value, bits: hash("sha256", key, "buffer") };
}

export function isUnder({ bits }: Item<unknown>, prefix: string): boolean {
  return [...prefix].every((bit, index) => Number(bit) === bitAt(bits, index));
}

/** Every prefix that the item is under, shortest first. */
export function* prefixesOf({ bits }: Item<unknown>): Generator<string> {
  for (let prefix = ""; prefix.length <= bits.length * 8; prefix += bitAt(bits, prefix.length)) yield prefix;
}

/** The items whose hash has a 0 at `index`, and those that have a 1. */
export function halve<T extends { bits: Buffer }>(items: T[], index: number): T[][] {
  return [0, 1].map((bit) => items.filter(({ bits }) => bitAt(bits, index) === bit));
}

function bitAt(bits: Buffer, index: number): number {
  return ((bits[index >> 3] ?? 0) >> (7 - (index & 7))) & 1;
}

export function sizeOf(parts: Size[]): Size {
  const total = (field: keyof Size): number => parts.reduce((sum, part) => sum + part[field], 0);
  return { count: total("count"), weight: total("weight") };
}

/** Divides items, whose hashes agree in their first `depth` bits, into leaves. */
export function grow<V>(collection: Collection<V>, items: Item<V>[], depth: number): Subtree<V> {
  const divide = (group: (Item<V> & Size)[], index: number): Subtree<V> => {
    const size = sizeOf(group);
    if (isLeaf(size)) return { ...size, items: group };
    return { ...size, halves: halve(group, index).map((half) => divide(half, index + 1)) };
  };
  const weighed = items.map((item) => ({ ...item, count: 1, weight: weigh(collection, item.key, item.value) }));
  return divide(weighed, depth);
}

/** Encodes the parts of a whole map that are not stored yet. */
export function seal<V>(collection: Collection<V>, whole: Subtree<V>): MapDraft {
  const shards: Shard[] = [];
  const list = (tree: Subtree<V>, prefix: string, bitsLeft: number): Branch[] => {
    if (tree.count === 0) return [];
    if ("stored" in tree) return [tree.stored];
    const below = (halves: Subtree<V>[], bits: number): Branch[] =>
      halves.flatMap((half, bit) => list(half, prefix + bit, bits - 1));
    if ("halves" in tree && bitsLeft > 0) return below(tree.halves, bitsLeft);
    const text =
      "items" in tree ? encodeLeaf(collection, tree.items) : JSON.stringify(below(tree.halves, DIRECTORY_BITS));
    const pieces = toShards(collection.name, text);
    shards.push(...pieces);
    return [{ prefix, count: tree.count, weight: tree.weight, digests: pieces.map(({ digest }) => digest) }];
  };
  return { root: list(whole, "", DIRECTORY_BITS), shards };
}

/** A whole map, with all of its shards. `ShardedMap.lacks` tells which of them a stored map does not have. */
export function buildMap<V>(collection: Collection<V>, entries: Iterable<readonly [string, V]>): MapDraft {
  const items = Array.from(entries, ([key, value]) => itemOf(key, value));
  return seal(collection, grow(collection, items, 0));
}

/** Checks a root, or the directory at `parent`, that was read from a cluster. */
export function parseRoot(value: unknown, parent?: Branch): Root {
  const isBranch = (branch: Partial<Branch> | null): boolean =>
    typeof branch?.prefix === "string" &&
    /^[01]{0,256}$/.test(branch.prefix) &&
    (!parent || (branch.prefix.startsWith(parent.prefix) && branch.prefix !== parent.prefix)) &&
    [branch.count, branch.weight].every((number) => Number.isSafeInteger(number) && Number(number) > 0) &&
    Array.isArray(branch.digests) &&
    branch.digests.every((digest) => typeof digest === "string" && /^[0-9a-f]{40}$/.test(digest));
  const isList = Array.isArray(value) && value.length <= 2 ** DIRECTORY_BITS && value.every(isBranch);
  const follows = ({ prefix }: Branch, before?: Branch): boolean =>
    !before || (before.prefix < prefix && !prefix.startsWith(before.prefix));
  if (isList && value.every((branch, index) => follows(branch, value[index - 1]))) return value;
  throw new Error("its list of shards is malformed");
}
