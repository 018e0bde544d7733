import { generateKeyPairSync, hash } from "node:crypto";
import acme, { type Client } from "acme-client";
import { ignoreStatus, messageOf } from "../../../shared/kube/errors.ts";
import { log } from "../../../shared/runtime/log.ts";
import { type AccountRecord, accountName, newAccountRecord, type Records } from "../acme/records.ts";
import type { Settings } from "../acme/settings.ts";
import { PRIVATE_KEY, type Store, type Stored } from "../acme/store.ts";
import { pauseMs } from "./back-off.ts";
import { CaError, useTransport } from "./transport.ts";

/** The account cannot be used now. That is no fault of the host whose order found it out. */
export class AccountPaused extends Error {}

const DIRECTORY_MS = 3600_000;

export function newKey(): string {
  return generateKeyPairSync("ec", { namedCurve: "P-256" })
    .privateKey.export({ type: "pkcs8", format: "pem" })
    .toString();
}

/** Differs for settings under which the CA may answer differently. */
export function accountDigest({ directory, email, trustedRoots, binding }: Settings): string {
  return hash("sha256", JSON.stringify([directory, email, trustedRoots, binding])).slice(0, 16);
}

/** The installation's account at one CA. Nothing is made or sent until an order needs it. */
export class Account {
  readonly digest: string;
  readonly #settings: Settings;
  readonly #store: Store;
  readonly #records: Records;
  readonly #name: string;
  #client: Promise<Client> | undefined;
  #directory: { renewalInfo?: string; at: number } | undefined;

  constructor(settings: Settings, store: Store, records: Records) {
    this.digest = accountDigest(settings);
    this.#settings = settings;
    this.#store = store;
    this.#records = records;
    this.#name = accountName(settings.directory);
    useTransport(settings.trustedRoots);
  }

  /** Set while nothing may be sent to the CA. */
  get paused(): AccountRecord["pause"] {
    const { pause } = this.#records.accounts.get(this.#name) ?? {};
    return pause?.settings === this.digest && Date.now() < pause.until ? pause : undefined;
  }

  /** The token that every pod of this installation answers. */
  async probe(): Promise<string> {
    return (this.#records.accounts.get(this.#name) ?? (await this.#stored()).record).probe;
  }

  client(): Promise<Client> {
    this.#client ??= this.#register().catch(async (error: unknown) => {
      if (error instanceof CaError) await this.pause(error).catch(() => {});
      this.forget();
      throw error instanceof CaError ? new AccountPaused(error.message) : error;
    });
    return this.#client;
  }

  /** The next order registers again, since the CA may have lost the account. */
  forget(): void {
    this.#client = undefined;
  }

  /** Where the CA offers renewal information, if it does. */
  async renewalInfoUrl(): Promise<string | undefined> {
    if (!this.#directory || Date.now() - this.#directory.at > DIRECTORY_MS) {
      const { renewalInfo } = Object((await acme.axios.get(this.#settings.directory)).data);
      this.#directory = { renewalInfo: typeof renewalInfo === "string" ? renewalInfo : undefined, at: Date.now() };
    }
    return this.#directory.renewalInfo;
  }

  async pause(error: CaError): Promise<void> {
    const stored = await this.#stored();
    const { pause } = stored.record;
    const now = Date.now();
    const last = pause?.settings === this.digest ? pause : undefined;
    // Orders that fail together pause once.
    if (last && last.until >= now + (error.retryAfterMs ?? 0)) return;
    const count = last && now - last.until < pauseMs(last.count) + 60_000 ? last.count + 1 : 1;
    const until = now + pauseMs(count, error.retryAfterMs);
    log("WARN", "Nothing is sent to the CA for a while", { until: new Date(until), error: messageOf(error) });
    const record = { ...stored.record, pause: { until, count, reason: error.message, settings: this.digest } };
    await this.#store.write(stored, record).catch(ignoreStatus(409));
  }

  /** The key is stored before the CA sees it, so that no account is made twice. */
  async #stored(): Promise<Required<Stored<AccountRecord>>> {
    for (;;) {
      const stored = await this.#store.read<AccountRecord>(this.#name);
      const { record, data } = stored;
      if (record && data[PRIVATE_KEY]) return { ...stored, record };
      const made = this.#store.write(stored, newAccountRecord(), { [PRIVATE_KEY]: data[PRIVATE_KEY] || newKey() });
      const written = await made.catch(ignoreStatus(409));
      if (written) return written;
    }
  }

  /** An existing account is looked up first, because a CA may accept a binding's key only once. */
  async #register(): Promise<Client> {
    const { directory: directoryUrl, email, binding: externalAccountBinding } = this.#settings;
    const accountKey = (await this.#stored()).data[PRIVATE_KEY] ?? "";
    const client = new acme.Client({ directoryUrl, accountKey, externalAccountBinding });
    const contact = email ? [`mailto:${email}`] : [];
    await client.createAccount({ onlyReturnExisting: true, contact }).catch((error: unknown) => {
      if (!(error instanceof CaError) || error.type !== "accountDoesNotExist") throw error;
      return client.createAccount({ termsOfServiceAgreed: true, contact });
    });
    return client;
  }
}
