// The sidecars' inventory of certificates: what any client sees in a handshake, and no key. It is split by a hash of
// the host over a fixed number of ConfigMaps, so that a change rewrites a small part of it.
import { hash } from "node:crypto";
import { crc32, gunzipSync, gzipSync } from "node:zlib";
import { PREFIX } from "../kube/names.ts";
import { type ConfigMap, compareText } from "../kube/objects.ts";

/**
 * A host's own certificate. With no `issuer` it has none that can be used, and gets the default one. A listener with
 * Secrets has an entry too, under the `scopedKey` of its hostname.
 */
export interface InventoryEntry {
  source: "secret" | "acme" | "default";
  /** `namespace/name` */
  secret?: string;
  issuer?: string;
  notAfter?: number;
}

/** Stands for a host: the certificate of the option `defaultCertificate`. The host "" is an Ingress's default one. */
export const OPTION = "(option)";
/** Its value is the digest of the part. */
export const INVENTORY_LABEL = `${PREFIX}/certificates`;
export const PARTS = 16;
const VERSION = 1;
const KEY = "certificates.json.gz";
const PLAIN_LIMIT = 32 * 2 ** 20;

export function partOf(host: string): number {
  return crc32(host) % PARTS;
}

export function inventoryName(part: number): string {
  return `forecaddie-certificates-${part.toString(16)}`;
}

export function encodePart(entries: [string, InventoryEntry][]): Pick<ConfigMap, "binaryData"> & { digest: string } {
  const json = JSON.stringify({ version: VERSION, hosts: entries.toSorted(([a], [b]) => compareText(a, b)) });
  return { digest: hash("sha256", json).slice(0, 32), binaryData: { [KEY]: gzipSync(json).toString("base64") } };
}

/** A part that is damaged, or of a later version, counts as empty. */
export function decodePart({ binaryData }: ConfigMap): [string, InventoryEntry][] {
  try {
    const bytes = gunzipSync(Buffer.from(binaryData?.[KEY] ?? "", "base64"), { maxOutputLength: PLAIN_LIMIT });
    const { version, hosts } = JSON.parse(bytes.toString());
    return version === VERSION ? [...new Map<string, InventoryEntry>(hosts)] : [];
  } catch {
    return [];
  }
}
