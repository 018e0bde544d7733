// When a certificate is renewed.
import { hash, X509Certificate } from "node:crypto";
import { elementsOf, itemsOf, TAG } from "../tls/der.ts";
import type { KeyPair } from "../tls/pem.ts";
import type { CertificateRecord } from "./records.ts";

type Dated = Pick<CertificateRecord, "host" | "notBefore" | "notAfter">;

export interface Window {
  start: number;
  end: number;
}

/** Let's Encrypt allows the same certificate five times a week, or once in this long. */
const DUPLICATE_MS = 34 * 3600_000;
const AUTHORITY_KEY_ID = Buffer.from("551d23", "hex");
const KEY_IDENTIFIER = 0x80;

export function recordOf(host: string, directory: string, { leaf, certificate }: KeyPair): CertificateRecord {
  const dated = { host, notBefore: leaf.notBefore, notAfter: leaf.notAfter };
  const renewAt = timeIn({ start: partOfLife(dated, 3 / 5), end: partOfLife(dated, 2 / 3) }, dated);
  return { kind: "certificate", ...dated, directory, renewAt, renewalId: renewalIdOf(certificate) };
}

/** The time of renewal under the CA's advice. It leaves a tenth of the certificate's life for retries. */
export function advisedTime(window: Window, record: CertificateRecord): number {
  return Math.max(record.keptUntil ?? 0, Math.min(timeIn(window, record), partOfLife(record, 9 / 10)));
}

/**
 * For the successor of `former`. A CA may call for renewal at once, as before a revocation. If it goes on doing so for
 * each new certificate, this keeps the renewals within its limits.
 */
export function keptUntil(former: Dated, next: Dated, now: number): number | undefined {
  if (now >= partOfLife(former, 1 / 2)) return undefined;
  return now + Math.min(DUPLICATE_MS, Math.round((next.notAfter - now) / 3));
}

/** The time at which this much of the certificate's life has passed. */
export function partOfLife({ notBefore, notAfter }: Dated, part: number): number {
  return Math.round(notBefore + (notAfter - notBefore) * part);
}

/** Spreads certificates evenly over a window. Every pod picks the same time for a certificate, on every occasion. */
function timeIn({ start, end }: Window, { host, notAfter }: Dated): number {
  return Math.round(start + ((end - start) * hash("sha256", `${host} ${notAfter}`, "buffer").readUInt32BE()) / 2 ** 32);
}

/** As in RFC 9773: the authority's key identifier, and the serial number's bytes. */
function renewalIdOf(chain: string): string | undefined {
  const fields = itemsOf(itemsOf(elementsOf(new X509Certificate(chain).raw)[0])[0]);
  const serial = fields.find(({ tag }) => tag === TAG.integer);
  const held = fields.find(({ tag }) => tag === TAG.extensions);
  const extensions = held ? itemsOf(elementsOf(held.content)[0]).map(itemsOf) : [];
  const value = extensions.find(([id]) => id?.content.equals(AUTHORITY_KEY_ID))?.at(-1);
  const keyId = value && itemsOf(elementsOf(value.content)[0]).find(({ tag }) => tag === KEY_IDENTIFIER);
  return keyId && [keyId, serial].map((part) => part?.content.toString("base64url")).join(".");
}
