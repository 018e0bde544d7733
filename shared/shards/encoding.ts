// How a map's entries become the bytes of shards.
import { hash } from "node:crypto";
import { compareText } from "../kube/objects.ts";

/** One kind of sharded map. Its values are JSON, and whoever gets or gives one must not edit it afterwards. */
export interface Collection<V> {
  /** Goes into its shards' names and label. */
  name: string;
  /** A field of the values that holds a record. What several values have in it is stored once in a leaf. */
  pooled?: keyof V & string;
}

/** The content of one ConfigMap. It never changes, because it is named by its digest. */
export interface Shard {
  collection: string;
  digest: string;
  bytes: Buffer;
}

/** Fits in a ConfigMap's 1 MiB even if it does not compress. */
export const SHARD_LIMIT_BYTES = 900_000;
/** What an entry weighs beyond its text. It keeps a leaf of tiny entries from having thousands. */
const ENTRY_WEIGHT = 200;
/** Pooled text counts for less, because most of it is shared. */
const POOLED_DISCOUNT = 8;

/** The JSON of pooled objects, which recur in many entries. */
const pooledTexts = new WeakMap<object, string>();

export function shardDigest(bytes: Buffer): string {
  return hash("sha256", bytes).slice(0, 40);
}

export function toShards(collection: string, text: string): Shard[] {
  const whole = Buffer.from(text);
  return Array.from({ length: Math.ceil(whole.length / SHARD_LIMIT_BYTES) }, (_, index) => {
    const bytes = whole.subarray(index * SHARD_LIMIT_BYTES, (index + 1) * SHARD_LIMIT_BYTES);
    return { collection, digest: shardDigest(bytes), bytes };
  });
}

export function weigh<V>(collection: Collection<V>, key: string, value: V): number {
  let pooled = 0;
  const rest = mapPooled(collection, value, (member) => {
    pooled += textOf(member).length;
    return 0;
  });
  return ENTRY_WEIGHT + key.length + JSON.stringify(rest).length + Math.ceil(pooled / POOLED_DISCOUNT);
}

/** `{ entries: [[key, value], ...], pool: [...] }`. In a value, each pooled member is replaced by its index. */
export function encodeLeaf<V>(collection: Collection<V>, items: { key: string; value: V }[]): string {
  const pool = new Map<string, number>();
  const indexOf = (member: unknown): unknown => {
    const text = textOf(member);
    if (!pool.has(text)) pool.set(text, pool.size);
    return pool.get(text);
  };
  const sorted = items.toSorted((a, b) => compareText(a.key, b.key));
  const entries = JSON.stringify(sorted.map(({ key, value }) => [key, mapPooled(collection, value, indexOf)]));
  return `{"entries":${entries},"pool":[${[...pool.keys()].join()}]}`;
}

export function decodeLeaf<V>(collection: Collection<V>, text: string): Map<string, V> {
  const { entries, pool } = JSON.parse(text) as { entries: [string, V][]; pool: unknown[] };
  if (!entries.every(([key]) => typeof key === "string")) throw new Error("it has a key that is not text");
  return new Map(entries.map(([key, value]) => [key, mapPooled(collection, value, (index) => pool[Number(index)])]));
}

function mapPooled<V>({ pooled }: Collection<V>, value: V, convert: (member: unknown) => unknown): V {
  const record = pooled && value?.[pooled];
  if (!pooled || !record) return value;
  return { ...value, [pooled]: Object.fromEntries(Object.entries(record).map(([id, it]) => [id, convert(it)])) };
}

function textOf(member: unknown): string {
  if (typeof member !== "object" || member === null) return JSON.stringify(member);
  const text = pooledTexts.get(member) ?? JSON.stringify(member);
  pooledTexts.set(member, text);
  return text;
}
