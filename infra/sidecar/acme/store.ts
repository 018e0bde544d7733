import type { Home } from "../../../shared/kube/cluster.ts";
import { type Secret, secrets } from "../../../shared/kube/objects.ts";
import { textOf } from "../secrets/secret.ts";
import { covers, type KeyPair, parseKeyPair } from "../tls/pem.ts";
import { type AcmeRecord, decodeRecord, encodeRecord } from "./records.ts";

/** A Secret as it was read, or the place for one. */
export interface Stored<Record extends AcmeRecord> {
  /** Has a `resourceVersion` if the Secret exists. */
  metadata: Secret["metadata"];
  record?: Record;
  /** In plain text. */
  data: { [key: string]: string };
}

/** The key in an order's or an account's Secret. */
export const PRIVATE_KEY = "key";

/** Reads and writes the Secrets of records.ts. Every write fails with 409 if another came after its read. */
export class Store {
  readonly #home: Home;
  readonly #written: (name: string, resourceVersion?: string) => Promise<void>;

  /** `written` is awaited after each write. It gets no version for a deletion. */
  constructor(home: Home, written: (name: string, resourceVersion?: string) => Promise<void> = async () => {}) {
    this.#home = home;
    this.#written = written;
  }

  async read<Record extends AcmeRecord>(name: string): Promise<Stored<Record>> {
    const key = { namespace: this.#home.namespace, name };
    const secret = await this.#home.kube.get(secrets, key);
    if (!secret) return { metadata: key, data: {} };
    const { metadata, data = {} } = secret;
    const texts = Object.keys(data).map((field) => [field, textOf({ data }, field)]);
    return { metadata, record: decodeRecord(secret) as Record | undefined, data: Object.fromEntries(texts) };
  }

  async write<Record extends AcmeRecord>(
    before: Stored<Record>,
    record: Record,
    data = before.data,
  ): Promise<Required<Stored<Record>>> {
    const { kube } = this.#home;
    const secret = encodeRecord(before.metadata, record, data);
    const { metadata } = await (before.metadata.resourceVersion
      ? kube.replace(secrets, secret)
      : kube.create(secrets, secret));
    await this.#written(metadata.name, metadata.resourceVersion);
    return { metadata, record, data };
  }

  async delete({ metadata }: Stored<AcmeRecord>): Promise<void> {
    if (!metadata.resourceVersion) return;
    await this.#home.kube.delete(secrets, metadata, { resourceVersion: metadata.resourceVersion });
    await this.#written(metadata.name);
  }
}

export function dataOf({ certificate, key }: KeyPair): Stored<AcmeRecord>["data"] {
  return { "tls.crt": certificate, "tls.key": key };
}

/** Undefined unless the Secret holds a key and its certificate, for this host. */
export function pairIn({ data }: Pick<Stored<AcmeRecord>, "data">, host: string): KeyPair | undefined {
  try {
    const pair = parseKeyPair(data["tls.crt"] ?? "", data["tls.key"] ?? "");
    return covers(pair.leaf, host) ? pair : undefined;
  } catch {
    return undefined;
  }
}
