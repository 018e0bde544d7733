import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import { log } from "../../../shared/runtime/log.ts";
import type { Layout } from "../flags.ts";
import { order } from "./acme-decoy.ts";
import { handshake } from "./handshake.ts";

interface Visits {
  dueAt: number;
  failures: number;
  notAfter?: number;
}

const MINUTE = 60_000;
const AT_ONCE = 4;
/** A slow order frees its place after this long, so that failing hosts do not hold up the others. */
const PLACE_MS = 5000;
/** Caddy renews an expired certificate during the handshake, for this long at most. */
const HANDSHAKE_MS = 100_000;
const AGAIN_MS = 500;
const VISIT_MS = 60 * MINUTE;
const PAUSE_MS = { first: 5 * MINUTE, longest: 6 * 60 * MINUTE };

/**
 * Orders each ACME host's first certificate, so that it is there before its clients. Caddy renews a certificate only
 * during a handshake, so this also makes one now and then, for the sake of idle hosts.
 */
export class AcmeOrders {
  /** The hosts whose order is under way. */
  readonly ordering = new Set<string>();
  private readonly layout: Layout;
  private readonly isFallback: (host: string, hash: string) => boolean;
  private readonly hosts = new Map<string, Visits>();
  private readonly limit = pLimit(AT_ONCE);
  /** No visit is due before this. */
  private nextAt = Infinity;

  /** `isFallback` tells whether a certificate is the one that the host has until it gets its own. */
  constructor(layout: Layout, isFallback: (host: string, hash: string) => boolean) {
    this.layout = layout;
    this.isFallback = isFallback;
  }

  set(host: string, wanted: boolean): void {
    if (!wanted) this.hosts.delete(host);
    else if (!this.hosts.has(host)) this.begin(host);
  }

  /** The issuer has changed, so what failed may work now. */
  reset(): void {
    for (const host of this.hosts.keys()) this.begin(host);
  }

  expiryOf(host: string): number | undefined {
    return this.hosts.get(host)?.notAfter;
  }

  /** Starts the visits that are due. It calls `wake` if one should be repeated before the next minute. */
  start(wake: () => void): void {
    const now = Date.now();
    if (now < this.nextAt) return;
    this.nextAt = Infinity;
    for (const [host, visits] of this.hosts) {
      if (visits.dueAt > now) this.schedule(visits, visits.dueAt);
      else {
        visits.dueAt = Infinity;
        void this.limit(() => Promise.race([this.visit(host, visits, wake), sleep(PLACE_MS, 0, { ref: false })]));
      }
    }
  }

  private begin(host: string): void {
    this.hosts.set(host, { dueAt: 0, failures: 0 });
    this.nextAt = 0;
  }

  private async visit(host: string, visits: Visits, wake: () => void): Promise<void> {
    const isWanted = (): boolean => this.hosts.get(host) === visits;
    if (!isWanted()) return;
    let notAfter = await this.servedUntil(host);
    let ordered = false;
    if (!notAfter && isWanted()) {
      this.ordering.add(host);
      ordered = await order(this.layout, host);
      this.ordering.delete(host);
      if (ordered && isWanted()) notAfter = await this.servedUntil(host);
    }
    if (!isWanted()) return;
    const now = Date.now();
    if (notAfter) {
      Object.assign(visits, { failures: 0, notAfter });
      this.schedule(visits, now + Math.max(MINUTE, Math.min(VISIT_MS, (notAfter - now) / 10)));
    } else if (ordered) {
      const pause = Math.min(PAUSE_MS.longest, PAUSE_MS.first * 2 ** visits.failures++);
      log("WARN", "No ACME certificate was obtained: see Caddy's log", { host, nextTryInMinutes: pause / MINUTE });
      this.schedule(visits, now + pause);
    } else {
      // Caddy is away or not ready. Waiting here keeps the place, so that the other hosts do not all try meanwhile.
      await sleep(AGAIN_MS, 0, { ref: false });
      this.schedule(visits, now);
      wake();
    }
  }

  /** When the host's ACME certificate expires, if Caddy serves one. */
  private async servedUntil(host: string): Promise<number | undefined> {
    const seen = await handshake(this.layout, host, HANDSHAKE_MS);
    return typeof seen === "object" && seen.coversName && !this.isFallback(host, seen.hash) ? seen.notAfter : undefined;
  }

  private schedule(visits: Visits, at: number): void {
    visits.dueAt = at;
    this.nextAt = Math.min(this.nextAt, at);
  }
}
