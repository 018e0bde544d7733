import { isDeepStrictEqual } from "node:util";
import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import type { KubeClient } from "../../../shared/kube/client.ts";
import { type ConfigMap, configMaps } from "../../../shared/kube/objects.ts";
import type { HostEntry } from "../../../shared/protocol/hosts.ts";
import { HOSTS, HOSTS_LIMIT_BYTES } from "../../../shared/protocol/published.ts";
import { decodeShard, readerOf } from "../../../shared/shards/stored.ts";
import { type Branch, isLeaf, isUnder, itemOf, type Root } from "../../../shared/shards/tree.ts";
import { HostMap, type Hosts } from "./host-map.ts";

/** A decoded leaf, or a directory with all that lies below it. */
interface Node {
  digests: string;
  /** By prefix. */
  leaves: [string, Hosts][];
  below: Nodes;
}

/** By prefix. */
type Nodes = Map<string, Node>;

/** Each shard is decoded as it arrives, so this also bounds how long the event loop is held. */
const CONCURRENCY = 8;

/** Turns roots into hosts. It fetches and decodes only the shards that the root before did not have. */
export class HostsReader {
  /** Shards that a watch has delivered, and that a manifest is about to name. Each saves a request. */
  readonly #arrived = new LRUCache<string, ConfigMap>({
    maxSize: 2 ** 20,
    sizeCalculation: (shard) => JSON.stringify(shard).length,
  });
  #hosts = new HostMap();
  #top: Nodes = new Map();
  /** The leaves that a reading decoded before it failed, so that the next attempt need not start over. */
  #salvaged: Nodes = new Map();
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
      this.#top = await this.#decode(root);
      this.#hosts = new HostMap(new Map(leavesOf(this.#top)));
      return this.#hosts;
    });
  }

  async #decode(root: Root): Promise<Nodes> {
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
    const fresh: Nodes = new Map();
    const decode = async (branch: Branch, before: Node | undefined): Promise<Node> => {
      const [{ prefix }, digests] = [branch, branch.digests.join()];
      if (before?.digests === digests) return before;
      if (!isLeaf(branch)) {
        const below = await decodeAll(await reader.directory(branch), before?.below);
        return { digests, leaves: leavesOf(below), below };
      }
      let node = this.#salvaged.get(prefix);
      if (node?.digests !== digests) {
        node = { digests, leaves: [[prefix, this.#adopt(await reader.leaf(branch), prefix)]], below: new Map() };
      }
      fresh.set(prefix, node);
      return node;
    };
    // It waits for every branch even after a failure, so that no request outlives the reading.
    const decodeAll = async (branches: Branch[], before?: Nodes): Promise<Nodes> => {
      const noteFailure = (error: unknown): undefined => {
        failure ??= error;
      };
      const nodes = await Promise.all(branches.map((it) => decode(it, before?.get(it.prefix)).catch(noteFailure)));
      if (failure) throw failure;
      return new Map(branches.map(({ prefix }, index) => [prefix, nodes[index] as Node]));
    };
    return decodeAll(root, this.#top).finally(() => {
      this.#salvaged = failure && !(failure instanceof RangeError) ? fresh : new Map();
    });
  }

  async #fetch(name: string): Promise<Buffer> {
    const arrived = this.#arrived.get(name);
    this.#arrived.delete(name);
    return decodeShard(name, arrived ?? (await this.#kube.get(configMaps, { namespace: this.#namespace, name })));
  }

  /** Checks that each host is in its own leaf, and keeps the entries that have not changed. */
  #adopt(leaf: Hosts, prefix: string): Hosts {
    const adopt = ([host, entry]: [string, HostEntry]): [string, HostEntry] => {
      if (!isUnder(itemOf(host, entry), prefix))
        throw new RangeError(`host "${host.slice(0, 253)}" is in the wrong shard`);
      const before = this.#hosts.get(host);
      return [host, before && isDeepStrictEqual(before, entry) ? before : entry];
    };
    return new Map(Array.from(leaf, adopt));
  }
}

function leavesOf(nodes: Nodes): Node["leaves"] {
  return [...nodes.values()].flatMap(({ leaves }) => leaves);
}
