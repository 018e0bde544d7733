import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { log } from "../../../shared/runtime/log.ts";
import type { Layout } from "../flags.ts";
import { handshake } from "./handshake.ts";

interface Order {
  dueAt: number;
  failures: number;
  notAfter?: number;
}

const MINUTE = 60_000;
/** Caddy gives up an order after three minutes. */
const ORDER_MS = 3.5 * MINUTE;
const AT_ONCE = 4;
/** A slow order frees its place after this long, so that failing hosts do not hold up the others. */
const PLACE_MS = 5000;
const AGAIN_MS = 500;
const VISIT_MS = 60 * MINUTE;
const LONGEST_PAUSE_MS = 6 * 60 * MINUTE;

/**
 * Caddy obtains and renews an ACME certificate during a handshake. This makes the first one for each host, so that the
 * certificate is there before its clients, and further ones, so that an idle host's is renewed.
 */
export class AcmeOrders {
  private readonly layout: Layout;
  private readonly isFallback: (host: string, hash: string) => boolean;
  private readonly orders = new Map<string, Order>();
  private readonly limit = pLimit(AT_ONCE);
  /** No order is due before this. */
  private nextAt = Infinity;

  /** `isFallback` tells whether a certificate is the one that the host has until it gets its own. */
  constructor(layout: Layout, isFallback: (host: string, hash: string) => boolean) {
    this.layout = layout;
    this.isFallback = isFallback;
  }

  set(host: string, wanted: boolean): void {
    if (!wanted) this.orders.delete(host);
    else if (!this.orders.has(host)) this.orders.set(host, this.due({ dueAt: 0, failures: 0 }, 0));
  }

  /** The issuer has changed, so what failed may work now. */
  reset(): void {
    for (const host of this.orders.keys()) this.orders.set(host, this.due({ dueAt: 0, failures: 0 }, 0));
  }

  expiryOf(host: string): number | undefined {
    return this.orders.get(host)?.notAfter;
  }

  /** Starts the handshakes that are due. It calls `wake` if one should be repeated before the next minute. */
  start(wake: () => void): void {
    const now = Date.now();
    if (now < this.nextAt) return;
    this.nextAt = Infinity;
    for (const [host, order] of this.orders) {
      if (order.dueAt > now) this.due(order, order.dueAt);
      else {
        order.dueAt = Infinity;
        void this.limit(() =>
          Promise.race([this.visit(host, order, wake), sleep(PLACE_MS, undefined, { ref: false })]),
        );
      }
    }
  }

  private async visit(host: string, order: Order, wake: () => void): Promise<void> {
    if (this.orders.get(host) !== order) return;
    const outcome = await handshake(this.layout, host, ORDER_MS);
    const now = Date.now();
    if (typeof outcome === "object" && outcome.coversName && !this.isFallback(host, outcome.hash)) {
      Object.assign(order, { failures: 0, notAfter: outcome.notAfter });
      this.due(order, now + Math.max(MINUTE, Math.min(VISIT_MS, (outcome.notAfter - now) / 10)));
    } else if (outcome === "refused" || outcome === "silent") {
      const pause = Math.min(LONGEST_PAUSE_MS, 5 * MINUTE * 2 ** order.failures++);
      log("WARN", "No ACME certificate was obtained: see Caddy's log", { host, nextTryInMinutes: pause / MINUTE });
      this.due(order, now + pause);
    } else {
      // Nothing was ordered: Caddy is away, or gave this handshake the answer of a client's that ran at the same time.
      this.due(order, now + AGAIN_MS);
      setTimeout(wake, 2 * AGAIN_MS).unref();
    }
  }

  private due(order: Order, at: number): Order {
    order.dueAt = at;
    this.nextAt = Math.min(this.nextAt, at);
    return order;
  }
}
