// How the published config is stored in the ConfigMaps `forecaddie-config` and `forecaddie-loaded`. In format 1 they
// hold all of it. In format 2 they are manifests: they hold the structure, and the root of a sharded map of the hosts.
import { hash } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import { messageOf } from "../kube/errors.ts";
import { PREFIX } from "../kube/names.ts";
import type { ConfigMap } from "../kube/objects.ts";
import type { Collection } from "../shards/encoding.ts";
import { readRoot, rootKey } from "../shards/roots.ts";
import { buildMap, type MapDraft, type Root, sizeOf } from "../shards/tree.ts";
import type { Config, HostEntry } from "./hosts.ts";

/** The formats of the published document that this release writes and reads, oldest first. */
export const CONFIG_FORMATS = [1, 2];

/** Leaves room for metadata in a ConfigMap's 1 MiB. */
const PUBLISHED_LIMIT_BYTES = 1_000_000;
export const DECOMPRESSED_LIMIT_BYTES = 32 * 2 ** 20;
/** The most JSON that all hosts together may have, since every sidecar holds them in memory. */
export const HOSTS_LIMIT_BYTES = 256 * 2 ** 20;

export const HOSTS: Collection<HostEntry> = { name: "hosts", pooled: "parts" };

/** The ConfigMap holds the current config and, when there is room, the one before it, for a rollback. */
export type Slot = "config" | "previous";

/** A config as it is stored, without its shards. */
export interface Packed {
  format: number;
  /** SHA-256, in hexadecimal, of the document's JSON text and then of `hosts`, unless that is empty. */
  digest: string;
  /** The document's JSON text, in gzip and base64. */
  body: string;
  /** The root of the map `HOSTS`. It is empty in format 1. */
  hosts: Root;
}

export interface Published extends Packed {
  /** The document's JSON text, which matches the digest. */
  json: string;
}

export const ANNOTATIONS = {
  publishedAt: `${PREFIX}/published-at`,
  selection: `${PREFIX}/selection`,
  pin: `${PREFIX}/pin`,
  pinnedAt: `${PREFIX}/pinned-at`,
  probe: `${PREFIX}/probe`,
};

/** The newest format that both this release and the cluster's sidecars know. */
export function chooseFormat(accepted: number[]): number {
  const format = CONFIG_FORMATS.findLast((it) => accepted.includes(it));
  if (format !== undefined) return format;
  throw new Error(
    `The cluster's sidecars read config format ${accepted.join(", ")}, and this release writes ${CONFIG_FORMATS.join(", ")}. Upgrade whichever of the stack and the chart is older.`,
  );
}

export function digestOf(json: string, hosts: Root = []): string {
  return hash("sha256", hosts.length > 0 ? json + JSON.stringify(hosts) : json);
}

export function shortDigest(digest: string): string {
  return digest.slice(0, 12);
}

/** A whole config, ready to be published. */
export interface ConfigDraft {
  json: string;
  digest: string;
  hosts: MapDraft;
}

export function draftOf({ document, hosts }: Config): ConfigDraft {
  const [json, map] = [JSON.stringify(document), buildMap(HOSTS, hosts)];
  return { json, digest: digestOf(json, map.root), hosts: map };
}

/** Throws if the config is too large. */
export function pack(json: string, format: number, hosts: Root = []): Packed {
  const [size, { weight }] = [Buffer.byteLength(json), sizeOf(hosts)];
  if (weight > HOSTS_LIMIT_BYTES) throw tooLarge(weight, "over all hosts", HOSTS_LIMIT_BYTES);
  if (size > DECOMPRESSED_LIMIT_BYTES) throw tooLarge(size, "uncompressed", DECOMPRESSED_LIMIT_BYTES);
  const gzip = gzipSync(json, { level: 3 });
  if (gzip.length > PUBLISHED_LIMIT_BYTES) throw tooLarge(gzip.length, "compressed", PUBLISHED_LIMIT_BYTES);
  return { format, digest: digestOf(json, hosts), body: gzip.toString("base64"), hosts };
}

function tooLarge(size: number, state: string, limit: number): Error {
  return new Error(
    `The config is ${size} bytes ${state}, over the limit of ${limit}. The last published one stays. Split the Ingresses between two installations.`,
  );
}

/** The `data` and `binaryData` of a ConfigMap that holds these documents. */
export function encodePublished(config: Packed, previous?: Packed): Pick<ConfigMap, "data" | "binaryData"> {
  const data: Record<string, string> = {};
  const binaryData: Record<string, string> = {};
  const fits = Buffer.byteLength(config.body + (previous?.body ?? ""), "base64") <= PUBLISHED_LIMIT_BYTES;
  for (const [slot, packed] of [
    ["config", config],
    ["previous", fits ? previous : undefined],
  ] as const) {
    if (!packed) continue;
    data[`${slot}.format`] = String(packed.format);
    data[`${slot}.digest`] = packed.digest;
    if (packed.hosts.length > 0) data[hostsKey(slot)] = JSON.stringify(packed.hosts);
    binaryData[`${slot}.json.gz`] = packed.body;
  }
  return { data, binaryData };
}

function hostsKey(slot: Slot): string {
  return `${slot}.${rootKey(HOSTS.name)}`;
}

/** A slot's entries as they are stored, unchecked. This is cheap, because nothing is decompressed. */
export function storedEntries(
  configMap?: Pick<ConfigMap, "data" | "binaryData">,
  slot: Slot = "config",
): Partial<Record<keyof Packed, string>> {
  const { data, binaryData } = configMap ?? {};
  const [format, digest] = [data?.[`${slot}.format`], data?.[`${slot}.digest`]];
  return { format, digest, body: binaryData?.[`${slot}.json.gz`], hosts: data?.[hostsKey(slot)] };
}

/** Decompresses and checks a slot, but not its shards. Throws if it is damaged, or in a format that this release cannot read. */
export function decodePublished(configMap: ConfigMap, slot: Slot = "config"): Published {
  const refuse = (cause: string): Error => new Error(`ConfigMap "${configMap.metadata.name}" cannot be read: ${cause}`);
  const { format, digest, body } = storedEntries(configMap, slot);
  if (format && !CONFIG_FORMATS.includes(Number(format))) {
    throw refuse(`it is in format ${format.slice(0, 20)}, and this release reads format ${CONFIG_FORMATS.join(", ")}`);
  }
  if (!format || !digest || !body) throw refuse(`${slot}.format, ${slot}.digest or ${slot}.json.gz is missing`);
  let json: string;
  try {
    json = gunzipSync(Buffer.from(body, "base64"), { maxOutputLength: DECOMPRESSED_LIMIT_BYTES }).toString();
  } catch (error) {
    const limit = `it is over the limit of ${DECOMPRESSED_LIMIT_BYTES} bytes uncompressed`;
    throw refuse(error instanceof RangeError ? limit : `its gzip is damaged (${messageOf(error)})`);
  }
  const hosts = (Number(format) > 1 && readRoot(configMap, hostsKey(slot))) || [];
  if (digestOf(json, hosts) !== digest) throw refuse("its content does not match its digest");
  if (sizeOf(hosts).weight > HOSTS_LIMIT_BYTES)
    throw refuse(`its hosts are over the limit of ${HOSTS_LIMIT_BYTES} bytes`);
  return { format: Number(format), digest, body, hosts, json };
}

/** Like `decodePublished`, but returns undefined for a missing or damaged document. */
export function tryDecodePublished(configMap: ConfigMap | undefined, slot?: Slot): Published | undefined {
  try {
    return configMap && decodePublished(configMap, slot);
  } catch {
    return undefined;
  }
}

/** Set by `forecaddie pause` or `rollback`. While the config is pinned, no new one is published. */
export interface Pin {
  by: "pause" | "rollback";
  since?: string;
}

export function publishedAtOf(configMap: ConfigMap | undefined): string | undefined {
  return configMap?.metadata.annotations?.[ANNOTATIONS.publishedAt];
}

export function pinOf(configMap: ConfigMap | undefined): Pin | undefined {
  const annotations = configMap?.metadata.annotations ?? {};
  const by = annotations[ANNOTATIONS.pin];
  return by ? { by: by === "rollback" ? by : "pause", since: annotations[ANNOTATIONS.pinnedAt] } : undefined;
}
