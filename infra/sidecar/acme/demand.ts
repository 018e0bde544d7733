// On-demand TLS. Caddy holds a handshake that lacks a certificate, and asks here. Any pod can be asked, so it passes the
// demand to the issuer in the order's record, and answers once its own Caddy has the result.
import http from "node:http";
import https from "node:https";
import { ignoreStatus, messageOf } from "../../../shared/kube/errors.ts";
import { wildcardOf } from "../../../shared/options/addresses.ts";
import { pause } from "../../../shared/runtime/backoff.ts";
import { log } from "../../../shared/runtime/log.ts";
import type { AcmeCertificates } from "./certificates.ts";
import { accountName, type OrderRecord, orderName, recentUsage } from "./records.ts";
import type { Store } from "./store.ts";

/** A handshake waits this long for its certificate. It then gets the default one, and the order goes on. */
const WAIT_MS = 60_000;
const POLL_MS = 50;
const ASK_MS = 10_000;
/** Caddy asks up to three times for one handshake, so an answer is remembered for a moment. */
const REMEMBER_MS = 1000;
/** With more names than this being answered, further ones get the default certificate at once. */
const MOST_NAMES = 256;

export class Demands {
  readonly #acme: AcmeCertificates;
  readonly #store: Store;
  readonly #answers = new Map<string, Promise<boolean>>();
  /** The names that this pod has let in, and whose records the watch may not have brought yet. */
  readonly #admitted = new Set<string>();

  constructor(acme: AcmeCertificates, store: Store) {
    this.#acme = acme;
    this.#store = store;
  }

  /** Resolves when the handshake should go on with the best certificate that there is, or to false if it must fail. */
  async answer(name: string): Promise<boolean> {
    const known = this.#answers.get(name);
    if (known) return known;
    if (this.#answers.size >= MOST_NAMES) return true;
    const answer = this.#answer(name).catch((error: unknown) => {
      log("WARN", "A certificate could not be asked for", { host: name, error: messageOf(error) });
      return true;
    });
    this.#answers.set(name, answer);
    void answer.then(async () => {
      await pause(REMEMBER_MS);
      for (const names of [this.#answers, this.#admitted]) names.delete(name);
    });
    return answer;
  }

  async #answer(name: string): Promise<boolean> {
    const { records, settings, named } = this.#acme;
    const mayOrder = named.has(name) ? named.get(name)?.ordered !== "never" : this.#acme.sponsorOf(name);
    if (!settings?.onDemand || !mayOrder) return true;
    if (this.#acme.isServed(name)) {
      // A renewal holds up no handshake.
      void this.#renew(name, settings.onDemand.ask).catch(() => {});
      return true;
    }
    const order = records.orders.get(name);
    if (isBackingOff(order, settings.directory)) return true;
    if (!order?.demanded && !(await this.#allows(name, settings.onDemand.ask))) return false;
    if (!settings.onDemand.ask && !named.has(name) && !this.#admit(name, settings.onDemandLimit)) return true;
    if (!this.#hasFresh(name)) await this.#demand(name);
    const deadline = Date.now() + WAIT_MS;
    const isHopeless = (): boolean =>
      isBackingOff(records.orders.get(name), settings.directory) ||
      (records.accounts.get(accountName(settings.directory))?.pause?.until ?? 0) > deadline;
    while (!this.#acme.isServed(name) && !isHopeless() && Date.now() < deadline) await pause(POLL_MS);
    return true;
  }

  async #renew(name: string, ask: string | undefined): Promise<void> {
    const order = this.#acme.records.orders.get(name);
    if (this.#hasFresh(name) || order?.demanded || isBackingOff(order, this.#acme.settings?.directory)) return;
    if (await this.#allows(name, ask)) await this.#demand(name);
  }

  #hasFresh(name: string): boolean {
    const isStored = this.#acme.records.certificates.has(name) && !this.#acme.get(name)?.unusable;
    return isStored && !this.#acme.isDue(name, Date.now());
  }

  /** Anyone can send any name under a wildcard, so only so many new ones are let in. */
  #admit(name: string, limit: number): boolean {
    const { records } = this.#acme;
    if (records.certificates.has(name) || records.orders.has(name)) return true;
    const wildcard = wildcardOf(name);
    const others = this.#acme.admittedUnder(wildcard, Date.now());
    for (const other of this.#admitted) if (wildcardOf(other) === wildcard) others.add(other);
    if (others.size < limit) this.#admitted.add(name);
    return others.size < limit;
  }

  async #allows(name: string, ask: string | undefined): Promise<boolean> {
    if (!ask) return true;
    const url = new URL(ask);
    url.searchParams.set("domain", name);
    const { get } = url.protocol === "https:" ? https : http;
    return new Promise((resolve) => {
      get(url, { signal: AbortSignal.timeout(ASK_MS) }, (response) => {
        response.destroy();
        resolve(Math.floor((response.statusCode ?? 0) / 100) === 2);
      }).on("error", (error) => {
        log("WARN", "onDemandAsk gave no answer", { host: name, error: messageOf(error) });
        resolve(false);
      });
    });
  }

  /** A conflict means that another pod has asked, or that the issuer is at work. */
  async #demand(host: string): Promise<void> {
    const stored = await this.#store.read<OrderRecord>(orderName(host));
    if (stored.record?.demanded || stored.record?.open) return;
    const now = Date.now();
    const earlier = stored.record ?? this.#acme.records.certificates.get(host);
    const usage = recentUsage(earlier ?? { admittedAt: this.#acme.named.has(host) ? undefined : now }, now);
    const record: OrderRecord = { ...stored.record, ...usage, kind: "order", host, updatedAt: now, demanded: true };
    await this.#store.write(stored, record).catch(ignoreStatus(409));
  }
}

function isBackingOff(order: OrderRecord | undefined, directory: string | undefined): boolean {
  return order?.failure !== undefined && order.failure.directory === directory && Date.now() < order.failure.retryAt;
}
