// All that automatic HTTPS remembers is in Secrets in the installation's namespace. Each has its keys in `data`, and a
// record in an annotation. Records hold nothing secret, so a watch of metadata tells every sidecar what there is.
import { hash, randomBytes } from "node:crypto";
import { PREFIX } from "../../../shared/kube/names.ts";
import type { KubeObject, Secret } from "../../../shared/kube/objects.ts";
import type { ChallengeType } from "../../../shared/protocol/document.ts";

/** What a host has used of the CA's limits. It passes from an order's record to the certificate's. */
export interface Usage {
  /** The last week's orders for a first certificate, each with the namespace that caused it. Renewals are free. */
  orders?: { at: number; namespace: string; directory: string }[];
  /** When a handshake first asked for a name that no Ingress has. */
  admittedAt?: number;
}

export interface CertificateRecord extends Usage {
  kind: "certificate";
  host: string;
  /** Of the CA that issued it. */
  directory: string;
  notBefore: number;
  notAfter: number;
  renewAt: number;
  /** The CA's name for it, in renewal information. */
  renewalId?: string;
  /** It is not renewed before this, whatever the CA advises. */
  keptUntil?: number;
  /** Since when no host has needed it. */
  unusedSince?: number;
}

/** An order that is asked for, under way or has failed. It is deleted once the certificate is stored. */
export interface OrderRecord extends Usage {
  kind: "order";
  host: string;
  /** When the record was last written. */
  updatedAt: number;
  /** A handshake has asked for the certificate, and the issuer has not given its verdict yet. */
  demanded?: true;
  /** The order that is open at the CA. The next issuer carries it on, with the key in this Secret. */
  open?: { directory: string; url: string };
  /** For HTTP-01 the key authorization, which starts with the token. For DNS-01 the TXT record's value. */
  challenge?: { type: ChallengeType; value: string };
  failure?: Failure;
}

export interface Failure {
  directory: string;
  at: number;
  retryAt: number;
  reason: string;
  /** How many orders in a row the CA has turned down. */
  refusals: number;
  /** How many tries in a row have ended without the CA's verdict. */
  interruptions: number;
  /** The challenge that the CA found wrong, and whether the host was then seen to point here. */
  challenge?: ChallengeType;
  pointedHere?: boolean;
}

export interface AccountRecord {
  kind: "account";
  /** A token that every pod answers, by which the issuer tells whether a host points to this installation. */
  probe: string;
  /** Nothing is sent to the CA until then, unless the settings get another digest. */
  pause?: { until: number; reason: string; count: number; settings: string };
}

export type AcmeRecord = CertificateRecord | OrderRecord | AccountRecord;

/** The name of both the label that holds the record's kind, and the annotation that holds its JSON. */
export const RECORD_KEY = `${PREFIX}/acme`;
export const WEEK_MS = 7 * 86_400_000;
const RECORD_VERSION = 1;
/** The chart's admission policy lets a sidecar write no Secret with another name. */
const NAME_PREFIX = "forecaddie-acme-";
const LONGEST_NAME = 253;

export const certificateName = (host: string): string => nameOf("tls", host);
export const orderName = (host: string): string => nameOf("order", host);
export const accountName = (directory: string): string => `${NAME_PREFIX}account-${digestOf(directory)}`;

function nameOf(kind: string, host: string): string {
  const name = NAME_PREFIX + kind + (host.startsWith("*.") ? `-wildcard${host.slice(1)}` : `.${host}`);
  return name.length <= LONGEST_NAME ? name : `${NAME_PREFIX}${kind}-${digestOf(host)}`;
}

function digestOf(text: string): string {
  return hash("sha256", text).slice(0, 24);
}

export function newAccountRecord(): AccountRecord {
  return { kind: "account", probe: `forecaddie-${randomBytes(16).toString("hex")}` };
}

/** `data` is plain text. */
export function encodeRecord(key: Secret["metadata"], record: AcmeRecord, data: Record<string, string>): Secret {
  const labels = { ...key.labels, [RECORD_KEY]: record.kind };
  const annotations = { ...key.annotations, [RECORD_KEY]: JSON.stringify({ version: RECORD_VERSION, ...record }) };
  return {
    metadata: { ...key, labels, annotations },
    type: record.kind === "certificate" ? "kubernetes.io/tls" : "Opaque",
    data: Object.fromEntries(Object.entries(data).map(([name, text]) => [name, Buffer.from(text).toString("base64")])),
  };
}

/** Undefined for any other Secret, and for a record that is damaged or of a later version. */
export function decodeRecord({ metadata }: KubeObject): AcmeRecord | undefined {
  if (!metadata.name.startsWith(NAME_PREFIX)) return undefined;
  try {
    const { version, ...record } = JSON.parse(metadata.annotations?.[RECORD_KEY] ?? "");
    const name = record.kind === "order" ? orderName : certificateName;
    return version === RECORD_VERSION && (record.kind === "account" || name(record.host) === metadata.name)
      ? record
      : undefined;
  } catch {
    return undefined;
  }
}

/** The records of one namespace, as a watch reports them. */
export class Records {
  /** By host. */
  readonly certificates = new Map<string, CertificateRecord>();
  readonly orders = new Map<string, OrderRecord>();
  /** By the Secret's name. */
  readonly accounts = new Map<string, AccountRecord>();
  readonly #byName = new Map<string, AcmeRecord>();

  /** Returns the record that has come or gone, if the Secret has or had one. */
  take(secret: KubeObject, deleted: boolean): AcmeRecord | undefined {
    const { name } = secret.metadata;
    const [before, now] = [this.#byName.get(name), deleted ? undefined : decodeRecord(secret)];
    if (before) this.#mapOf(before).delete(before.kind === "account" ? name : before.host);
    if (now) this.#mapOf(now).set(now.kind === "account" ? name : now.host, now);
    if (now) this.#byName.set(name, now);
    else this.#byName.delete(name);
    return now ?? before;
  }

  /** Every host that has a certificate or an order. */
  hosts(): Set<string> {
    return new Set([...this.certificates.keys(), ...this.orders.keys()]);
  }

  /** An order's record starts as a copy of the certificate's usage, so it has the later one. */
  usageOf(host: string): Usage {
    return this.orders.get(host) ?? this.certificates.get(host) ?? {};
  }

  #mapOf({ kind }: AcmeRecord): Map<string, AcmeRecord> {
    return { certificate: this.certificates, order: this.orders, account: this.accounts }[kind];
  }
}

/** What of this usage still counts. */
export function recentUsage({ orders, admittedAt }: Usage, now: number): Usage {
  const recent = orders?.filter(({ at }) => now - at < WEEK_MS);
  return { orders: recent?.length ? recent : undefined, admittedAt };
}
