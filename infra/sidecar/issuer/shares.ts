// The CA limits first certificates: by account, and by registered domain. All namespaces draw on the same limits.
//
// A namespace may order while it has used less than four times what is left. So on its own it gets four fifths of a
// limit, and whatever it does, a fifth stays for the others. Renewals count against neither limit.
import { getDomain } from "tldts";
import { wildcardOf } from "../../../shared/options/addresses.ts";
import { type Records, WEEK_MS } from "../acme/records.ts";
import type { Settings } from "../acme/settings.ts";

/** An order that is being prepared, and that the records may not show yet. */
export interface Reservation {
  namespace: string;
  since: number;
}

type Limits = Pick<Settings, "directory" | "orderLimit" | "domainLimit" | "onDemand" | "onDemandLimit">;

const ORDER_WINDOW_MS = 3 * 3600_000;
const GREED = 4;
const ACCOUNT = "";

export function domainOf(host: string): string {
  const name = host.replace(/^\*\./, "");
  return getDomain(name, { allowPrivateDomains: true }) ?? name;
}

/** What has been used of the limits at one moment. */
export class Shares {
  readonly #limits: Limits;
  /** For the account and for each domain: the orders of each namespace. */
  readonly #used = new Map<string, Map<string, number>>();
  /** For each wildcard: the names under it that were ordered on demand in the last week. */
  readonly #demanded = new Map<string | undefined, Set<string>>();
  readonly #records: Records;
  readonly #now: number;

  constructor(records: Records, reserved: ReadonlyMap<string, Reservation>, limits: Limits, now: number) {
    this.#limits = limits;
    this.#records = records;
    this.#now = now;
    for (const host of records.hosts()) {
      const since = reserved.get(host)?.since ?? Infinity;
      const orders = records
        .usageOf(host)
        .orders?.filter(({ at, directory }) => at < since && directory === limits.directory);
      const last = orders?.at(-1);
      if (!orders || !last || now - last.at >= WEEK_MS) continue;
      for (const { at, namespace } of orders) if (now - at < ORDER_WINDOW_MS) this.#count(ACCOUNT, namespace);
      const isIssued = records.certificates.get(host)?.directory === limits.directory || records.orders.get(host)?.open;
      if (isIssued && !reserved.has(host)) this.#count(domainOf(host), last.namespace);
      this.#noteDemand(host);
    }
    for (const [host, { namespace }] of reserved) this.take(host, namespace);
  }

  take(host: string, namespace: string): void {
    for (const scope of [ACCOUNT, domainOf(host)]) this.#count(scope, namespace);
    this.#noteDemand(host);
  }

  /** Why the namespace may not order this host's first certificate now, if it may not. */
  whyNot(host: string, namespace: string): string | undefined {
    const { orderLimit, domainLimit = Infinity } = this.#limits;
    // Each pod holds its own handshakes to this bound, and several together could pass it.
    if (this.#isNewOnDemand(host) && this.isFull(wildcardOf(host), host))
      return "its wildcard has had all its new names for this week";
    const over = (what: string, option: string): string =>
      `namespace "${namespace}" has had its share of ${what}. It is ordered as soon as there is room. If the CA allows more, raise the option ${option}`;
    if (!this.#allows(ACCOUNT, namespace, orderLimit))
      return over(`the ${orderLimit} orders in three hours`, "acmeOrderLimit");
    if (this.#allows(domainOf(host), namespace, domainLimit)) return undefined;
    return over(`the ${domainLimit} new certificates a week for ${domainOf(host)}`, "acmeDomainLimit");
  }

  /** Whether a wildcard has had all its new names for this week. `name` does not count, if it is among them. */
  isFull(wildcard: string | undefined, name = ""): boolean {
    const names = this.#demanded.get(wildcard) ?? new Set();
    return !this.#limits.onDemand?.ask && !names.has(name) && names.size >= this.#limits.onDemandLimit;
  }

  #allows(scope: string, namespace: string, limit: number): boolean {
    const used = this.#used.get(scope) ?? new Map<string, number>();
    const left = limit - used.values().reduce((sum, count) => sum + count, 0);
    // The last one is kept for a namespace that has had none.
    const own = used.get(namespace) ?? 0;
    return own < GREED * left && (left > 1 || own === 0);
  }

  #count(scope: string, namespace: string): void {
    const used = this.#used.get(scope) ?? new Map<string, number>();
    this.#used.set(scope, used.set(namespace, (used.get(namespace) ?? 0) + 1));
  }

  #isNewOnDemand(host: string): boolean {
    return this.#now - (this.#records.usageOf(host).admittedAt ?? 0) < WEEK_MS;
  }

  #noteDemand(host: string): void {
    if (!this.#isNewOnDemand(host)) return;
    this.#demanded.set(wildcardOf(host), (this.#demanded.get(wildcardOf(host)) ?? new Set()).add(host));
  }
}
