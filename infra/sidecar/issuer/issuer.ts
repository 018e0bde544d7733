import type { Home } from "../../../shared/kube/cluster.ts";
import { hasStatus, messageOf } from "../../../shared/kube/errors.ts";
import type { Problem } from "../../../shared/kube/problem.ts";
import { backoffMs } from "../../../shared/runtime/backoff.ts";
import { log } from "../../../shared/runtime/log.ts";
import type { AcmeHost } from "../acme/certificates.ts";
import type { Records } from "../acme/records.ts";
import type { Settings } from "../acme/settings.ts";
import type { Store } from "../acme/store.ts";
import { Account, accountDigest } from "./account.ts";
import { followAdvice } from "./advice.ts";
import { Attempt, type Means, type Outcome } from "./attempt.ts";
import { DnsChallenges } from "./dns-01.ts";
import { Events } from "./events.ts";
import { Replicas } from "./http-01.ts";
import { Jobs } from "./jobs.ts";
import { type HostState, orderEndTime, orderTime, upkeepTime } from "./schedule.ts";
import { type Reservation, Shares } from "./shares.ts";
import { endOrder, keepOrDelete } from "./upkeep.ts";
import { waiting, warningFor, wildcardFull } from "./warnings.ts";
import { watchRecords } from "./watched-records.ts";

/** From the worker. The first has every host, and later ones those that have changed or are gone. */
export interface Update {
  settings: Settings;
  /** Stored certificates are being imported, so a host that has none may be about to get one. */
  importing?: { error?: string };
  hosts: [host: string, wanted: AcmeHost | undefined][];
}

/** A pause before a host's next attempt that a new issuer need not know of, since the CA was not asked. */
interface Hold {
  until: number;
  count: number;
  reason?: string;
}

const PASS_MS = { soonest: 25, latest: 60_000 };
const HOLD_MS = { first: 2000, longest: 5 * 60_000 };

/** Compares the hosts that need certificates with the records, and starts what is due. */
export class Issuer {
  readonly #wanted = new Map<string, AcmeHost>();
  readonly #holds = new Map<string, Hold>();
  readonly #reserved = new Map<string, Reservation>();
  /** When to ask the CA about each certificate again, by its id. One that is absent has not been asked about. */
  #adviceAt = new Map<string | undefined, number>();
  readonly #jobs = new Jobs(() => this.#wake());
  readonly #parts: Pick<Means, "replicas" | "dns" | "events">;
  #records!: Records;
  #store!: Store;
  #means: Means | undefined;
  #importing: Update["importing"];
  #timer: { at: number; timeout: NodeJS.Timeout } | undefined;

  static async start(home: Home, namespaces: string[]): Promise<Issuer> {
    const issuer = new Issuer(home, namespaces);
    const [{ records, store }] = await Promise.all([
      watchRecords(home, () => issuer.#wake()),
      issuer.#parts.dns.follow(() => issuer.#reconsider()),
    ]);
    [issuer.#records, issuer.#store] = [records, store];
    return issuer;
  }

  private constructor(home: Home, namespaces: string[]) {
    this.#parts = { replicas: new Replicas(home), dns: new DnsChallenges(home), events: new Events(home, namespaces) };
  }

  update({ settings, importing, hosts }: Update): void {
    for (const [host, wanted] of hosts) {
      if (wanted) this.#wanted.set(host, wanted);
      else this.#wanted.delete(host);
      if (!wanted?.unusable) this.#holds.delete(host);
    }
    const before = this.#means;
    const isSame = before?.account.digest === accountDigest(settings);
    const account = before && isSame ? before.account : new Account(settings, this.#store, this.#records);
    this.#means = { ...this.#parts, settings, account, store: this.#store };
    this.#importing = importing;
    if (JSON.stringify(before?.settings) === JSON.stringify(settings)) this.#wake();
    else this.#reconsider();
  }

  /** What held hosts back may no longer be so. */
  #reconsider(): void {
    for (const hold of this.#holds.values()) Object.assign(hold, { until: 0, count: 0 });
    this.#wake();
  }

  #wake(at = 0): void {
    const now = Date.now();
    // A pass looks at every host, so with many hosts the passes are further apart.
    const soonest = now + PASS_MS.soonest + this.#wanted.size / 20;
    const due = Math.min(Math.max(at, soonest), now + PASS_MS.latest);
    if (this.#timer && this.#timer.at <= due) return;
    clearTimeout(this.#timer?.timeout);
    this.#timer = { at: due, timeout: setTimeout(() => this.#pass(), due - now) };
  }

  #pass(): void {
    this.#timer = undefined;
    const [means, now] = [this.#means, Date.now()];
    if (!means) return;
    let next = Infinity;
    const isDue = (at: number): boolean => {
      if (at > now) next = Math.min(next, at);
      return at <= now;
    };
    const [problems, due]: [Problem[], [string, AcmeHost][]] = [[], []];
    const { paused } = means.account;
    const adviceAt = new Map<string | undefined, number>();
    for (const host of new Set([...this.#wanted.keys(), ...this.#records.hosts()])) {
      const state = this.#stateOf(host);
      const id = state.certificate?.renewalId;
      if (this.#adviceAt.has(id)) adviceAt.set(id, this.#adviceAt.get(id) ?? 0);
      const needsOrder = isDue(orderTime(state, means.settings.directory));
      const isFree = isDue(this.#jobs.freeAt(host)) && !this.#tend(host, state, means, isDue);
      if (!state.wanted) continue;
      const obstacles = { postponed: this.#holds.get(host)?.reason, paused: needsOrder ? paused : undefined };
      const problem = warningFor(host, state, obstacles, means.settings);
      if (problem) problems.push(problem);
      if (needsOrder && isFree && isDue(Math.max(paused?.until ?? 0, this.#holds.get(host)?.until ?? 0)))
        due.push([host, state.wanted]);
    }
    this.#adviceAt = adviceAt;
    means.events.warn([...problems, ...this.#startOrders(due, means, now)]);
    means.dns.request([...this.#records.orders.values()].filter(({ host }) => this.#wanted.has(host)));
    this.#wake(next);
  }

  #stateOf(host: string): HostState {
    const { certificates, orders } = this.#records;
    return { wanted: this.#wanted.get(host), certificate: certificates.get(host), order: orders.get(host) };
  }

  /** Starts what must come before any order for the host. Returns false if there is nothing. */
  #tend(host: string, state: HostState, means: Means, isDue: (at: number) => boolean): boolean {
    const { store, settings, account } = means;
    const { wanted, certificate, order } = state;
    const id = wanted && certificate?.directory === settings.directory && !account.paused && certificate.renewalId;
    let chore: (() => Promise<unknown>) | undefined;
    if (order && isDue(orderEndTime(state, settings.directory, Date.now()))) chore = () => endOrder(store, order);
    else if (isDue(upkeepTime(state, settings.keepSeconds)))
      chore = () => keepOrDelete(store, host, () => this.#wanted.has(host), settings.keepSeconds);
    else if (
      id &&
      certificate &&
      !order?.open &&
      Date.now() < certificate.renewAt &&
      isDue(this.#adviceAt.get(id) ?? 0)
    )
      chore = async () => {
        const waitMs = await followAdvice(certificate, means);
        this.#adviceAt.set(id, Date.now() + waitMs);
      };
    if (chore) this.#jobs.startChore(host, chore);
    return chore !== undefined;
  }

  /** Returns the Warnings for the orders that the limits hold back. */
  #startOrders(due: [string, AcmeHost][], means: Means, now: number): Problem[] {
    const { settings } = means;
    if (due.length === 0 && !settings.onDemand) return [];
    const shares = new Shares(this.#records, this.#reserved, settings, now);
    const problems = this.#jobs.inTurns(due).flatMap(([host, wanted]) => this.#startOrder(host, wanted, means, shares));
    for (const [host, { object }] of settings.onDemand ? this.#wanted : [])
      if (host.startsWith("*") && !this.#records.certificates.has(host) && shares.isFull(host))
        problems.push(wildcardFull(host, object, settings));
    return problems;
  }

  #startOrder(host: string, wanted: AcmeHost, means: Means, shares: Shares): Problem[] {
    const { certificate, order } = this.#stateOf(host);
    const { namespace } = wanted.object;
    const isFirst = ![certificate?.directory, order?.open?.directory].includes(means.settings.directory);
    if (isFirst && this.#importing) {
      const { error } = this.#importing;
      const reason = `stored certificates cannot be imported: ${error}. Mend that, or remove the option acmeImportFrom`;
      return error ? [waiting(host, wanted.object, reason)] : [];
    }
    const obstacle = isFirst ? shares.whyNot(host, namespace) : undefined;
    if (obstacle && !order?.demanded) return [waiting(host, wanted.object, obstacle)];
    const since = Date.now();
    const hasStarted = this.#jobs.startOrder(host, namespace, () => this.#attempt(host, wanted, means, obstacle));
    if (hasStarted && isFirst && !obstacle) {
      shares.take(host, namespace);
      this.#reserved.set(host, { namespace, since });
    }
    return [];
  }

  async #attempt(host: string, wanted: AcmeHost, means: Means, obstacle: string | undefined): Promise<void> {
    const postpone = (error: unknown): Outcome => {
      if (hasStatus(error, 409)) throw error;
      return { is: "postponed", reason: `its Secrets cannot be read or written: ${messageOf(error)}` };
    };
    const attempt = new Attempt(host, wanted, means).run(obstacle);
    const outcome = await attempt.catch(postpone).finally(() => this.#reserved.delete(host));
    const count = this.#holds.get(host)?.count ?? 0;
    const reason = outcome.is === "postponed" ? outcome.reason : undefined;
    // After a success, the worker may still say for a moment that the Secret is unusable.
    if (outcome.is === "failed") this.#holds.delete(host);
    else
      this.#holds.set(host, {
        until: Date.now() + backoffMs(count, HOLD_MS.first, HOLD_MS.longest),
        count: count + 1,
        reason,
      });
    if (outcome.is === "failed")
      log("WARN", "No certificate was obtained", { host, error: this.#records.orders.get(host)?.failure?.reason });
  }
}
