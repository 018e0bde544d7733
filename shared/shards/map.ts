import type { Collection, Shard } from "./encoding.ts";
import type { Branch, Item, MapDraft, Root, Subtree } from "./tree.ts";
import { grow, halve, isLeaf, isUnder, itemOf, seal, sizeOf } from "./tree.ts";

/** Where a map's shards come from. Both methods throw a `ShardError` if one is missing or damaged. */
export interface ShardReader<V> {
  leaf(branch: Branch): Promise<ReadonlyMap<string, V>>;
  directory(branch: Branch): Promise<Branch[]>;
}

/** One state of a map from strings to JSON values. It never changes, and reads only the shards that a call needs. */
export class ShardedMap<V> {
  readonly root: Root;
  readonly #collection: Collection<V>;
  readonly #reader: ShardReader<V>;

  constructor(collection: Collection<V>, root: Root, reader: ShardReader<V>) {
    this.root = root;
    this.#collection = collection;
    this.#reader = reader;
  }

  get size(): number {
    return sizeOf(this.root).count;
  }

  /** The entries for those of `keys` that the map has. */
  async get(keys: Iterable<string>): Promise<Map<string, V>> {
    const search = async (branches: Branch[], wanted: Item<undefined>[]): Promise<[string, V][]> => {
      const found = branches.map(async (branch): Promise<[string, V][]> => {
        const here = wanted.filter((item) => isUnder(item, branch.prefix));
        if (here.length === 0) return [];
        if (!isLeaf(branch)) return search(await this.#reader.directory(branch), here);
        const leaf = await this.#reader.leaf(branch);
        return here.flatMap(({ key }) => (leaf.has(key) ? [[key, leaf.get(key) as V]] : []));
      });
      return (await Promise.all(found)).flat();
    };
    const wanted = Array.from(keys, (key) => itemOf(key, undefined));
    return new Map(await search(this.root, wanted));
  }

  /** Every entry, in no useful order. */
  async all(): Promise<Map<string, V>> {
    const leaves = (await this.branches()).filter(isLeaf).map((branch) => this.#reader.leaf(branch));
    return new Map((await Promise.all(leaves)).flatMap((leaf) => [...leaf]));
  }

  /** Every leaf and directory. Only the directories are read. */
  async branches(from: Branch[] = this.root): Promise<Branch[]> {
    const below = from.filter((it) => !isLeaf(it)).map(async (it) => this.branches(await this.#reader.directory(it)));
    return [...from, ...(await Promise.all(below)).flat()];
  }

  /** The digests of all the map's shards. */
  async digests(): Promise<Set<string>> {
    return new Set((await this.branches()).flatMap(({ digests }) => digests));
  }

  /** Those of a draft's shards that this map does not refer to. It does not check that the others still exist. */
  async lacks({ shards }: MapDraft): Promise<Shard[]> {
    const own = await this.digests();
    return shards.filter(({ digest }) => !own.has(digest));
  }

  /** The map after `changes`, in which undefined deletes a key. If they change nothing, the draft has no shards. */
  async update(changes: ReadonlyMap<string, V | undefined>): Promise<MapDraft> {
    const items = Array.from(changes, ([key, value]) => itemOf(key, value));
    const seen = new Set<string>();
    const { root, shards } = seal(this.#collection, await this.#change("", this.root, items, seen));
    return { root, shards: shards.filter(({ digest }) => !seen.has(digest)) };
  }

  /** `listed` is the directory that covers `prefix`. The digests of the shards that are replaced go into `seen`. */
  async #change(
    prefix: string,
    listed: Branch[],
    changes: Item<V | undefined>[],
    seen: Set<string>,
  ): Promise<Subtree<V>> {
    const within = listed.filter((branch) => branch.prefix.startsWith(prefix));
    const stored = within.find((branch) => branch.prefix === prefix);
    if (stored && changes.length === 0) return { ...sizeOf([stored]), stored };
    for (const digest of stored?.digests ?? []) seen.add(digest);
    if (stored ? isLeaf(stored) : within.length === 0) {
      const changed = new Set(changes.map(({ key }) => key));
      const kept = stored ? (await this.#itemsIn(stored)).filter(({ key }) => !changed.has(key)) : [];
      const added = changes.filter((item): item is Item<V> => item.value !== undefined);
      return grow(this.#collection, [...kept, ...added], prefix.length);
    }
    const below = stored ? await this.#reader.directory(stored) : within;
    const halves = await Promise.all(
      halve(changes, prefix.length).map((half, bit) => this.#change(prefix + bit, below, half, seen)),
    );
    const size = sizeOf(halves);
    if (!isLeaf(size)) return { ...size, halves };
    // The halves have become small enough to be one leaf, so each of them is a leaf too.
    const items = halves.map((half) =>
      "stored" in half ? this.#itemsIn(half.stored) : "items" in half ? half.items : [],
    );
    return { ...size, items: (await Promise.all(items)).flat() };
  }

  async #itemsIn(leaf: Branch): Promise<Item<V>[]> {
    return Array.from(await this.#reader.leaf(leaf), ([key, value]) => itemOf(key, value));
  }
}
