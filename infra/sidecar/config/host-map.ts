import type { HostEntry } from "../../../shared/protocol/hosts.ts";
import { itemOf, prefixesOf } from "../../../shared/shards/tree.ts";

export type Hosts = ReadonlyMap<string, HostEntry>;

/** All hosts, kept in their leaves. Two configs share most leaves, so a change copies and compares only its own. */
export class HostMap implements Hosts {
  readonly size: number;
  /** By prefix. A leaf holds only hosts whose hash starts with its prefix, and no prefix starts another. */
  readonly leaves: ReadonlyMap<string, Hosts>;

  constructor(leaves: ReadonlyMap<string, Hosts> = new Map()) {
    this.leaves = leaves;
    this.size = leaves.values().reduce((sum, leaf) => sum + leaf.size, 0);
  }

  get(host: string): HostEntry | undefined {
    return this.#leafOf(host)?.get(host);
  }

  has(host: string): boolean {
    return this.#leafOf(host)?.has(host) ?? false;
  }

  *entries(): MapIterator<[string, HostEntry]> {
    for (const leaf of this.leaves.values()) yield* leaf;
  }

  *keys(): MapIterator<string> {
    for (const leaf of this.leaves.values()) yield* leaf.keys();
  }

  *values(): MapIterator<HostEntry> {
    for (const leaf of this.leaves.values()) yield* leaf.values();
  }

  [Symbol.iterator](): MapIterator<[string, HostEntry]> {
    return this.entries();
  }

  forEach(visit: (entry: HostEntry, host: string, hosts: Hosts) => void): void {
    for (const [host, entry] of this) visit(entry, host, this);
  }

  #leafOf(host: string): Hosts | undefined {
    if (this.size === 0) return undefined;
    for (const prefix of prefixesOf(itemOf(host, undefined))) {
      const leaf = this.leaves.get(prefix);
      if (leaf) return leaf;
    }
    return undefined;
  }
}

/** The hosts that are added, removed, or have another object as their entry. */
export function changedHosts(before: Hosts, after: Hosts): string[] {
  const [old, current] = [unshared(before, after), unshared(after, before)];
  const written = current.keys().filter((host) => old.get(host) !== current.get(host));
  return [...written, ...old.keys().filter((host) => !current.has(host))];
}

function unshared(hosts: Hosts, other: Hosts): Hosts {
  if (!(hosts instanceof HostMap && other instanceof HostMap)) return hosts;
  const own = hosts.leaves.entries().filter(([prefix, leaf]) => other.leaves.get(prefix) !== leaf);
  return new Map(own.flatMap(([, leaf]) => leaf));
}
