import { isDeepStrictEqual } from "node:util";
import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import type { KubeClient } from "../../../shared/kube/client.ts";
import { type ConfigMap, configMaps } from "../../../shared/kube/objects.ts";
import type { HostEntry } from "../../../shared/protocol/hosts.ts";
import { HOSTS, HOSTS_LIMIT_BYTES } from "../../../shared/protocol/published.ts";
import { decodeShard, readerOf } from "../../../shared/shards/stored.ts";
import { type Branch, isLeaf, type Root } from "../../../shared/shards/tree.ts";

type Hosts = ReadonlyMap<string, HostEntry>;

/** Decoded leaves and directories, by their digests. */
type Decoded = Map<string, Hosts | Branch[]>;

/** Each shard is decoded as it arrives, so this also bounds how long the event loop is held. */
const CONCURRENCY = 8;

/** Turns roots into hosts. It fetches and decodes only the shards that the root before did not have. */
export class HostsReader {
  /** Shards that a watch has delivered, and that a manifest is about to name. Each saves a request. */
  readonly #arrived = new LRUCache<string, ConfigMap>({
    maxSize: 2 ** 20,
    sizeCalculation: (shard) => JSON.stringify(shard).length,
  });
  #hosts: Hosts = new Map();
  #decoded: Decoded = new Map();
  /** What a reading that failed had decoded, so that the next attempt need not start over. */
  #salvaged: Decoded = new Map();
  /** Readings take turns, because each builds on the one before. */
  readonly #inTurn = pLimit(1);
  readonly #kube: KubeClient;
  readonly #namespace: string;

  constructor(kube: KubeClient, namespace: string) {
    this.#kube = kube;
    this.#namespace = namespace;
  }

  offer(shard: ConfigMap): void {
    this.#arrived.set(shard.metadata.name, shard);
  }

  /**
   * All the hosts. An entry that is equal to the one in the last result is the same object. A RangeError means that
   * another attempt would fail too.
   */
  read(root: Root): Promise<Hosts> {
    return this.#inTurn(async () => {
      const decoded: Decoded = new Map();
      await this.#decode(root, decoded).catch((error: unknown) => {
        this.#salvaged = error instanceof RangeError ? new Map() : decoded;
        throw error;
      });
      const hosts = new Map(this.#hosts);
      for (const leaf of leavesOnlyIn(this.#decoded, decoded)) for (const host of leaf.keys()) hosts.delete(host);
      for (const leaf of leavesOnlyIn(decoded, this.#decoded)) for (const [host, entry] of leaf) hosts.set(host, entry);
      [this.#hosts, this.#decoded, this.#salvaged] = [hosts, decoded, new Map()];
      return hosts;
    });
  }

  /** Fills `decoded` with all that `root` leads to. */
  async #decode(root: Root, decoded: Decoded): Promise<void> {
    const limit = pLimit(CONCURRENCY);
    let [bytesLeft, failure]: [number, unknown] = [HOSTS_LIMIT_BYTES, undefined];
    const fetch = async (name: string): Promise<Buffer> => {
      if (failure) throw failure;
      const bytes = await this.#fetch(name);
      bytesLeft -= bytes.length;
      if (bytesLeft < 0) throw new RangeError(`its hosts are over the limit of ${HOSTS_LIMIT_BYTES} bytes`);
      return bytes;
    };
    const reader = readerOf(HOSTS, (name) => limit(fetch, name));
    const visit = async (branch: Branch): Promise<void> => {
      const key = branch.digests.join();
      try {
        const content =
          this.#decoded.get(key) ??
          this.#salvaged.get(key) ??
          (isLeaf(branch) ? this.#reuseEntries(await reader.leaf(branch)) : await reader.directory(branch));
        if (decoded.has(key)) throw new RangeError("its manifest lists a shard twice");
        decoded.set(key, content);
        if (Array.isArray(content)) await Promise.all(content.map(visit));
      } catch (error) {
        failure ??= error;
      }
    };
    await Promise.all(root.map(visit));
    if (failure) throw failure;
  }

  async #fetch(name: string): Promise<Buffer> {
    const arrived = this.#arrived.get(name);
    this.#arrived.delete(name);
    return decodeShard(name, arrived ?? (await this.#kube.get(configMaps, { namespace: this.#namespace, name })));
  }

  #reuseEntries(leaf: Hosts): Hosts {
    const reuse = ([host, entry]: [string, HostEntry]): [string, HostEntry] => {
      const before = this.#hosts.get(host);
      return [host, before && isDeepStrictEqual(before, entry) ? before : entry];
    };
    return new Map(Array.from(leaf, reuse));
  }
}

function leavesOnlyIn(one: Decoded, other: Decoded): Hosts[] {
  return [...one].flatMap(([key, content]) => (Array.isArray(content) || other.has(key) ? [] : [content]));
}
