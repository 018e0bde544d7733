import { isDeepStrictEqual } from "node:util";
import type { KubeClient } from "../../../shared/kube/client.ts";
import { messageOf } from "../../../shared/kube/errors.ts";
import { CONFIG_NAME, LOADED_NAME } from "../../../shared/kube/names.ts";
import { type ConfigMap, configMaps } from "../../../shared/kube/objects.ts";
import { watch, watchChanges } from "../../../shared/kube/watch.ts";
import type { ConfigDocument } from "../../../shared/protocol/document.ts";
import type { Config } from "../../../shared/protocol/hosts.ts";
import type { Packed, Slot } from "../../../shared/protocol/published.ts";
import {
  ANNOTATIONS,
  decodePublished,
  HOSTS,
  publishedAtOf,
  shortDigest,
  storedEntries,
} from "../../../shared/protocol/published.ts";
import { log } from "../../../shared/runtime/log.ts";
import { SHARD_LABEL } from "../../../shared/shards/stored.ts";
import { onDemand } from "../worker/on-demand.ts";
import { parseDocument } from "./assemble.ts";
import { HostsReader } from "./hosts-reader.ts";

/**
 * A whole config that matches its digest, and that may still be refused. The hosts' entries are JSON that nobody has
 * checked. They and the document are the same objects as in the candidate before, unless they changed.
 */
export interface Candidate extends Config {
  format: number;
  digest: string;
  publishedAt: string | undefined;
  packed: Packed;
}

/** The published config. `error` says why it cannot be read, or later why Caddy does not run it. */
export interface Published {
  candidate?: Candidate;
  digest?: string;
  error?: string;
}

export interface SourceListener {
  /** The manifest has changed, and is about to be decoded. `bytes` is its document's size, compressed. */
  arrived(bytes: number): void;
  /** `published` or `probe` may have changed. */
  decoded(): void;
}

const RETRY_MS = 2000;

/** The shards of a sound manifest cannot be had. Unlike a fault in the manifest, that may pass. */
class Incomplete extends Error {}

/** Follows the published config, and reads the fallbacks. */
export class ConfigSource {
  published: Published = {};
  probe: string | undefined;
  #manifest: ConfigMap | undefined;
  /** The entries from which `published` was made. Absent if it must be made again. */
  #decodedEntries: object | undefined;
  #last: Candidate | undefined;
  #retry: NodeJS.Timeout | undefined;
  readonly #hosts: HostsReader;
  readonly #kube: KubeClient;
  readonly #namespace: string;

  constructor(kube: KubeClient, namespace: string) {
    this.#kube = kube;
    this.#namespace = namespace;
    this.#hosts = new HostsReader(kube, namespace);
  }

  /** Watches until the client's signal aborts. Resolves once `published` is first known. */
  follow(listener: SourceListener): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    // It runs apart from the loads, so that a slow API server keeps no config from a Caddy that has restarted.
    const refresh = onDemand("Reading the config", RETRY_MS, async () => {
      clearTimeout(this.#retry);
      const manifest = this.#manifest;
      await this.#decodeIfChanged(manifest);
      this.probe = manifest?.metadata.annotations?.[ANNOTATIONS.probe];
      if (!this.#decodedEntries && !this.#kube.signal?.aborted) this.#retry = setTimeout(refresh, RETRY_MS);
      if (this.published.candidate || this.published.error) resolve();
      listener.decoded();
    });
    void this.#followManifest(listener, refresh);
    void this.#followShards(refresh);
    return promise;
  }

  /** The last good config, and then the one before the published one. With a `digest`, only configs that have it. */
  async *fallbacks(digest?: string): AsyncGenerator<Candidate> {
    const loaded = await this.#kube.get(configMaps, { namespace: this.#namespace, name: LOADED_NAME });
    for (const [holder, slot] of [
      [loaded, "config"],
      [this.#manifest, "previous"],
    ] as const) {
      if (!holder || (digest && digest !== storedEntries(holder, slot).digest)) continue;
      const candidate = await this.#decode(holder, slot).catch(() => undefined);
      if (candidate) yield candidate;
    }
  }

  async #followManifest(listener: SourceListener, refresh: () => void): Promise<void> {
    const scope = { namespace: this.#namespace, fieldSelector: `metadata.name=${CONFIG_NAME}` };
    for await (const event of watch(this.#kube, configMaps, scope)) {
      if (event.type === "failed") {
        log("WARN", "Watching configmaps failed", { error: messageOf(event.error) });
        continue;
      }
      if (event.type !== "synced") {
        this.#manifest = event.type === "changed" ? event.object : undefined;
        listener.arrived(storedEntries(this.#manifest).body?.length ?? 0);
      }
      refresh();
    }
  }

  /** This only saves time: a shard that the watch misses is fetched by name. */
  async #followShards(refresh: () => void): Promise<void> {
    const scope = { namespace: this.#namespace, labelSelector: `${SHARD_LABEL}=${HOSTS.name}` };
    for await (const shard of watchChanges(this.#kube, configMaps, scope)) {
      this.#hosts.offer(shard);
      if (this.published.error && !this.#decodedEntries) refresh();
    }
  }

  /** Does nothing if only the manifest's annotations, or its other roots, have changed. */
  async #decodeIfChanged(manifest: ConfigMap | undefined): Promise<void> {
    const entries = { ...storedEntries(manifest), exists: manifest !== undefined };
    if (isDeepStrictEqual(entries, this.#decodedEntries)) return;
    try {
      if (!manifest) throw new Error(`ConfigMap "${CONFIG_NAME}" does not exist`);
      this.published = { digest: entries.digest, candidate: await this.#decode(manifest, "config") };
      this.#decodedEntries = entries;
    } catch (cause) {
      // A manifest that has been replaced may have lost its shards. The new one is decoded next.
      if (manifest !== this.#manifest) return;
      const error = messageOf(cause);
      if (error !== this.published.error) log("ERROR", error);
      this.published = { digest: entries.digest, error };
      this.#decodedEntries = cause instanceof Incomplete ? undefined : entries;
    }
  }

  async #decode(holder: ConfigMap, slot: Slot): Promise<Candidate> {
    const { json, ...packed } = decodePublished(holder, slot);
    const { format, digest } = packed;
    let document: ConfigDocument;
    try {
      const last = this.#last;
      document = last?.format === format && last.packed.body === packed.body ? last.document : parseDocument(json);
    } catch (error) {
      throw new Error(refusedMessage(packed, error));
    }
    const hosts = await this.#hosts.read(packed.hosts).catch((error: unknown) => {
      if (error instanceof RangeError) throw new Error(refusedMessage(packed, error));
      throw new Incomplete(`Config ${shortDigest(digest)} is incomplete: ${messageOf(error)}`);
    });
    this.#last = { format, digest, publishedAt: publishedAtOf(holder), packed, document, hosts };
    return this.#last;
  }
}

export function refusedMessage({ digest }: { digest: string }, error: unknown): string {
  return `Config ${shortDigest(digest)} was refused: ${messageOf(error)}`;
}
