// One attempt at one host's certificate.
//
// No certificate is issued twice, even if this thread ends in mid-order or another issuer still runs. The order's URL
// and key are stored before any challenge is answered, and whoever finds them carries that same order on. Every write
// has a precondition, so an issuer that has been overtaken stops at its next step.
import type { Client, Order } from "acme-client";
import { KubeError, messageOf } from "../../../shared/kube/errors.ts";
import type { ChallengeType } from "../../../shared/protocol/document.ts";
import type { AcmeHost } from "../acme/certificates.ts";
import { tokenOf } from "../acme/challenge-files.ts";
import { type CertificateRecord, certificateName, type OrderRecord, orderName, recentUsage } from "../acme/records.ts";
import { keptUntil, recordOf } from "../acme/renewal.ts";
import type { Settings } from "../acme/settings.ts";
import { dataOf, PRIVATE_KEY, pairIn, type Store, type Stored } from "../acme/store.ts";
import { type Account, AccountPaused, newKey } from "./account.ts";
import { backOff } from "./back-off.ts";
import { chooseChallenges, needsPointing } from "./choice.ts";
import type { DnsChallenges } from "./dns-01.ts";
import type { Events } from "./events.ts";
import type { Replicas } from "./http-01.ts";
import { type Pointing, pointingOf } from "./pointing.ts";
import { awaitsPointing, failureOf } from "./schedule.ts";
import { domainOf } from "./shares.ts";
import { CaError } from "./transport.ts";
import { completeOrder, OrderInvalid } from "./validation.ts";

export interface Means {
  settings: Settings;
  store: Store;
  account: Account;
  replicas: Replicas;
  dns: DnsChallenges;
  events: Events;
}

/** `postponed` means that no order was made, and that nothing stored says when to try again. */
export type Outcome = { is: "issued" | "failed" | "needless" } | { is: "postponed"; reason?: string };

/** How long sync-dns gets to take a challenge up: with HTTP-01 to fall back on, and without. */
const DNS_ANSWER_MS = { first: 15_000, last: 120_000 };
const DECLINED_MS = 60_000;
/** They take about eight minutes. */
const MISSING_TRIES = 8;

export class Attempt {
  readonly #host: string;
  readonly #wanted: AcmeHost;
  readonly #means: Means;
  #order!: Stored<OrderRecord>;
  #secret!: Stored<CertificateRecord>;
  /** The certificate that is stored, if it can be used. */
  #held: CertificateRecord | undefined;
  #pointing: Pointing = { seen: "unknown" };
  #types: ChallengeType[] = [];

  constructor(host: string, wanted: AcmeHost, means: Means) {
    this.#host = host;
    this.#wanted = wanted;
    this.#means = means;
  }

  /** `obstacle` says why no order may be made. A handshake that waits for one is then told so. */
  async run(obstacle?: string): Promise<Outcome> {
    const { store, settings } = this.#means;
    this.#order = await store.read(orderName(this.#host));
    if (!(await this.#isDue())) {
      await store.delete(this.#order);
      return { is: "needless" };
    }
    const choice = obstacle ?? (await this.#choose());
    if (typeof choice === "string" && (obstacle || !this.#open)) return this.#decline(choice);
    // An open order may be validated already, and then needs no challenge.
    this.#types = typeof choice === "string" ? [] : choice;
    const failure = failureOf(this.#order.record, settings.directory);
    if (failure && Date.now() < failure.retryAt && !(awaitsPointing(failure) && this.#pointsHere))
      return { is: "postponed" };
    try {
      return await this.#obtain();
    } catch (error) {
      if (error instanceof KubeError) throw error;
      return error instanceof AccountPaused ? this.#decline(error.message) : this.#fail(error);
    }
  }

  get #open(): string | undefined {
    const open = this.#order.record?.open;
    return open?.directory === this.#means.settings.directory && this.#order.data[PRIVATE_KEY] ? open.url : undefined;
  }

  get #pointsHere(): boolean {
    return this.#pointing.seen === "here" || this.#pointing.seen === "inside";
  }

  get #isRenewal(): boolean {
    return this.#secret.record?.directory === this.#means.settings.directory;
  }

  /** Goes by the Secret itself, since what the issuer planned from may be behind. */
  async #isDue(): Promise<boolean> {
    const { store, settings } = this.#means;
    this.#secret = await store.read(certificateName(this.#host));
    const pair = pairIn(this.#secret, this.#host);
    // Someone may have put another key pair there.
    if (pair && this.#secret.record?.notAfter !== pair.leaf.notAfter)
      this.#secret = await store.write(this.#secret, recordOf(this.#host, settings.directory, pair));
    this.#held = pair && this.#secret.record;
    return !this.#held || !this.#isRenewal || Date.now() >= this.#held.renewAt;
  }

  async #choose(): Promise<ChallengeType[] | string> {
    const { settings, account, replicas, dns } = this.#means;
    // sync-dns writes no challenge for a name that is not in the published config.
    const isNamed = this.#wanted.ordered !== "use";
    const [host, forced] = [this.#host, isNamed ? settings.challenge : "http-01"];
    if (needsPointing(host, forced)) {
      const token = await account.probe();
      await replicas.answer(token);
      const pointing = await pointingOf(host, token, settings);
      // A proxy on the way out can look like another server. An operator who has chosen HTTP-01 keeps the renewals.
      if (pointing.seen !== "elsewhere" || !this.#held || settings.challenge !== "http-01") this.#pointing = pointing;
    }
    const failed = failureOf(this.#order.record, settings.directory)?.challenge;
    return chooseChallenges({
      host,
      forced,
      failed,
      hasZone: dns.hasZone(host),
      isShared: dns.isShared(host),
      pointing: this.#pointing,
    });
  }

  async #obtain(): Promise<Outcome> {
    const { store, settings, account, events } = this.#means;
    const client = await account.client();
    const url = this.#open;
    const order = url ? await client.getOrder({ url } as Order) : await this.#place(client);
    if (!order) return { is: "needless" };
    const key = this.#order.data[PRIVATE_KEY] ?? "";
    const present = this.#present.bind(this);
    const chain = await completeOrder(client, order, this.#host, key, { types: this.#types, present });
    const pair = pairIn({ data: { "tls.crt": chain, "tls.key": key } }, this.#host);
    if (!pair) throw new OrderInvalid("The CA has sent a certificate that is not for this host and key");
    const [now, issued] = [Date.now(), recordOf(this.#host, settings.directory, pair)];
    const kept = this.#held && this.#isRenewal ? keptUntil(this.#held, issued, now) : undefined;
    const record = { ...issued, ...recentUsage(this.#order.record ?? {}, now), keptUntil: kept };
    await store.write(this.#secret, record, dataOf(pair));
    await store.delete(this.#order);
    events.issued(this.#host, this.#wanted.object, pair.leaf);
    return { is: "issued" };
  }

  /** Returns nothing if another issuer has stored the certificate since it was read. */
  async #place(client: Client): Promise<Order | undefined> {
    const { store, settings, account, events } = this.#means;
    const { directory } = settings;
    await this.#save({ open: undefined, challenge: undefined }, { [PRIVATE_KEY]: newKey() });
    if (!(await this.#isDue())) return void (await store.delete(this.#order));
    const request = { identifiers: [{ type: "dns", value: this.#host }] };
    const replaces = this.#isRenewal && (await account.renewalInfoUrl()) ? this.#held?.renewalId : undefined;
    const order = await client.createOrder({ ...request, ...{ replaces } }).catch((error: unknown) => {
      // The CA may know another order as the successor, or the certificate as another account's.
      if (!replaces || !(error instanceof CaError) || !isRefusal(error)) throw error;
      return client.createOrder(request);
    });
    const spent = this.#isRenewal ? [] : [{ at: Date.now(), namespace: this.#wanted.object.namespace, directory }];
    await this.#save({
      open: { directory, url: order.url },
      orders: [...(this.#order.record?.orders ?? []), ...spent],
    });
    events.ordering(this.#host, this.#wanted.object, this.#isRenewal, this.#types);
    return order;
  }

  async #present(type: ChallengeType, value: string, isLast: boolean): Promise<string | undefined> {
    const { replicas, dns } = this.#means;
    if (this.#order.record?.challenge?.value !== value) await this.#save({ challenge: { type, value } });
    if (type === "dns-01") return dns.whyAbsent(value, isLast ? DNS_ANSWER_MS.last : DNS_ANSWER_MS.first);
    return void (await replicas.answer(tokenOf(value)));
  }

  async #decline(reason: string): Promise<Outcome> {
    const { directory } = this.#means.settings;
    if (!this.#order.record?.demanded) return { is: "postponed", reason };
    const [at, before] = [Date.now(), failureOf(this.#order.record, directory)];
    const failure = { refusals: 0, interruptions: 0, ...before, directory, at, retryAt: at + DECLINED_MS, reason };
    await this.#save({ demanded: undefined, failure });
    return { is: "failed" };
  }

  async #fail(error: unknown): Promise<Outcome> {
    const { settings, account } = this.#means;
    const { directory } = settings;
    const fromCa = error instanceof CaError ? error : undefined;
    const [at, before] = [Date.now(), failureOf(this.#order.record, directory)];
    // Let's Encrypt may answer 404 for what it has just made, so an order is given up only if that lasts.
    const isMissing = this.#open !== undefined && fromCa?.status === 404;
    const hasLasted = before?.reason === messageOf(error) && before.interruptions >= MISSING_TRIES;
    const isLost = fromCa?.type === "accountDoesNotExist" || (isMissing && hasLasted);
    if (isLost) account.forget();
    if (fromCa && concernsAccount(fromCa, this.#host)) await account.pause(fromCa);
    const refused =
      error instanceof OrderInvalid || (fromCa !== undefined && isRefusal(fromCa) && !isLost && !isMissing);
    const challenge = error instanceof OrderInvalid ? error.challenge : undefined;
    const hasAlternative = challenge !== undefined && this.#types.length > 1;
    const retryAfterMs = fromCa?.retryAfterMs ?? (fromCa?.status === 429 ? DECLINED_MS : undefined);
    const counts = backOff(
      before,
      { refused, hasAlternative, retryAfterMs, notAfter: this.#held?.notAfter },
      at,
      Math.random(),
    );
    // An interruption says nothing about challenges, so the next try chooses as this one did.
    const verdict = refused
      ? { challenge, pointedHere: this.#pointsHere }
      : { challenge: before?.challenge, pointedHere: true };
    const failure = { directory, at, reason: messageOf(error), ...counts, ...verdict };
    await this.#save({
      demanded: undefined,
      failure,
      ...((refused || isLost) && { open: undefined, challenge: undefined }),
    });
    return { is: "failed" };
  }

  async #save(changes: Partial<OrderRecord>, data = this.#order.data): Promise<void> {
    const [updatedAt, before] = [Date.now(), this.#order.record];
    const usage = recentUsage(before ?? this.#secret.record ?? {}, updatedAt);
    const record: OrderRecord = { ...before, ...usage, kind: "order", host: this.#host, updatedAt, ...changes };
    this.#order = await this.#means.store.write(this.#order, record, data);
  }
}

function isRefusal({ status = 500, type }: CaError): boolean {
  return status < 500 && status !== 429 && !["rateLimited", "orderNotReady"].includes(type);
}

/** A limit on the host's names or domain holds up that host alone, or one tenant could stop the orders of all. */
function concernsAccount({ status, type, message }: CaError, host: string): boolean {
  const isThrottled = status === 429 || status === 503 || type === "rateLimited";
  const isHosts = message.toLowerCase().includes(domainOf(host)) || /certificates|identifier|authoriz/i.test(message);
  return status === undefined || (isThrottled && !isHosts);
}
