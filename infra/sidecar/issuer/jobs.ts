import { hasStatus, messageOf } from "../../../shared/kube/errors.ts";
import { log } from "../../../shared/runtime/log.ts";
import type { AcmeHost } from "../acme/certificates.ts";

/** Orders mostly wait, and for a minute under DNS-01. A namespace whose orders hang leaves room for the others. */
const MOST_ORDERS = { inAll: 40, ofNamespace: 32 };
const MOST_CHORES = 8;
const AFTER_ERROR_MS = 5000;

/** What the issuer is doing. A host has one job at a time. */
export class Jobs {
  /** By host, the namespace of each order. */
  readonly #orders = new Map<string, string>();
  readonly #chores = new Set<string>();
  readonly #restingUntil = new Map<string, number>();
  readonly #ended: () => void;

  constructor(ended: () => void) {
    this.#ended = ended;
  }

  /** When the host can have its next job. Infinity while it has one. */
  freeAt(host: string): number {
    return this.#orders.has(host) || this.#chores.has(host) ? Infinity : (this.#restingUntil.get(host) ?? 0);
  }

  /** Each namespace's first host, then each one's second, and so on. Its running orders count as its first. */
  inTurns(hosts: [string, AcmeHost][]): [string, AcmeHost][] {
    const ranked = Map.groupBy(hosts, ([, { object }]) => object.namespace)
      .entries()
      .flatMap(([namespace, own]) => {
        const running = this.#countOf(namespace);
        return own.map((item, index) => ({ item, turn: running + index }));
      });
    return [...ranked].sort((a, b) => a.turn - b.turn).map(({ item }) => item);
  }

  /** Returns false if there is no room. */
  startOrder(host: string, namespace: string, work: () => Promise<unknown>): boolean {
    if (this.#orders.size >= MOST_ORDERS.inAll || this.#countOf(namespace) >= MOST_ORDERS.ofNamespace) return false;
    this.#orders.set(host, namespace);
    void this.#run(host, work);
    return true;
  }

  /** Does nothing if there is no room. */
  startChore(host: string, work: () => Promise<unknown>): void {
    if (this.#chores.size >= MOST_CHORES) return;
    this.#chores.add(host);
    void this.#run(host, work);
  }

  #countOf(namespace: string): number {
    return [...this.#orders.values()].filter((other) => other === namespace).length;
  }

  async #run(host: string, work: () => Promise<unknown>): Promise<void> {
    this.#restingUntil.delete(host);
    try {
      await work();
    } catch (error) {
      // A conflict only means that another pod has written first.
      const isConflict = hasStatus(error, 409);
      if (!isConflict)
        log("WARN", "A certificate's Secret cannot be read or written", { host, error: messageOf(error) });
      this.#restingUntil.set(host, Date.now() + (isConflict ? 100 : AFTER_ERROR_MS));
    }
    for (const jobs of [this.#orders, this.#chores]) jobs.delete(host);
    this.#ended();
  }
}
