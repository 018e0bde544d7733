import { backoffMs, pause } from "../kube/backoff.ts";
import type { Run } from "../lambda/run.ts";
import { agendaOf, isSetUpFor, setUp, type View, type ZoneWork } from "./agenda.ts";
import type { Backend } from "./backend.ts";
import { begin, decide, finish, worthKeeping } from "./entries.ts";
import { Lease, Superseded } from "./lease.ts";
import { type Entry, entryKey, type ListedZone, type Name, type NameIndex } from "./name-index.ts";
import { Route53 } from "./route53.ts";
import { applySteps, planZone, type Report, type Result, type Rights, type Step } from "./steps.ts";
import { loadIndex, type StoredIndex } from "./table.ts";

/** One owner of names: a cluster, or federation. */
export interface Keeper<V extends View> {
  /** Of its index. */
  key: string;
  /** Reads the inputs afresh. Nothing means that nothing may be changed. */
  look(): Promise<V | undefined>;
  /** Asked only when there is something to plan. */
  rights(view: V): Promise<Rights>;
  /** The names to read again whatever the index says, such as those that others have written. */
  suspects(index: NameIndex, view: V): Promise<Name[]>;
  /** Returns those of the entries just planned that need amending, amended. */
  amend?(entries: Entry[]): Promise<Entry[]>;
}

export interface Converged<V extends View> {
  view?: V;
  index: NameIndex;
  /** The steps that were applied or, in a dry run, would be. */
  applied: Step[];
  /** What kept part of the work from being done. */
  failures: unknown[];
  /** Time ran out, at work or waiting for another invocation. */
  isCutShort: boolean;
}

/** Kept back from the deadline, to save progress and report problems. */
const RESERVE_MS = 3000;
/** How long after its sender's deadline a request may still be on its way. */
const LANDING_MS = 10_000;
/** Lambda's longest timeout. */
const LONGEST_MS = 900_000;
const STALE_ROUNDS = 5;

/**
 * Makes Route 53 agree with what the keeper sees. The index is read before the inputs and written before Route 53 is,
 * so an invocation with an older view either fails to write, or leaves a note that has its names read again.
 */
export function converge<V extends View>(backend: Backend, keeper: Keeper<V>, run: Run): Promise<Converged<V>> {
  return new Convergence(backend, keeper, run).complete();
}

class Convergence<V extends View> {
  readonly #backend: Backend;
  readonly #keeper: Keeper<V>;
  readonly #run: Run;
  readonly #signal: AbortSignal;
  readonly #listedSince: number;
  readonly #applied: Step[] = [];
  readonly #failures: unknown[] = [];
  /** Our own writes that were answered, and so cannot land later. */
  readonly #answered = new Set<number>();
  /** What we may have written without getting the result into the index, which may since have been rebuilt. */
  #suspects: Step[] = [];
  #hasStale = false;
  #view: V | undefined;

  constructor(backend: Backend, keeper: Keeper<V>, run: Run) {
    this.#backend = backend;
    this.#keeper = keeper;
    this.#run = run;
    const budgetMs = Math.max(run.remainingMs() - RESERVE_MS, run.remainingMs() / 2, 0);
    this.#signal = AbortSignal.any([run.signal, AbortSignal.timeout(Math.min(Math.floor(budgetMs), LONGEST_MS))]);
    // Someone who invokes by hand wants the truth, not the index.
    this.#listedSince = run.trigger.cause === "manual" ? Date.now() : 0;
  }

  async complete(): Promise<Converged<V>> {
    for (let staleRounds = 0; ; ) {
      this.#hasStale = false;
      const index = await this.#round().catch(ignoreSuperseded);
      if (!index) continue;
      if (this.#hasStale && this.#failures.length === 0) {
        if (++staleRounds < STALE_ROUNDS) continue;
        this.#failures.push(new Error("The DNS records kept changing between reading and writing them"));
      }
      const isCutShort = this.#signal.aborted;
      return { view: this.#view, index, applied: this.#applied, failures: this.#failures, isCutShort };
    }
  }

  async #round(): Promise<NameIndex> {
    const stored = await this.#awaitTurn();
    if (this.#signal.aborted) return stored.index;
    if (this.#run.trigger.dryRun) return this.#work(stored.index);
    // A lease that has run out is taken even if all is calm: its holder may be frozen with an older view.
    if (stored.leasedUntil === 0 && (await this.#isCalm(stored.index))) return stored.index;
    const lease = await Lease.take(this.#backend.table, this.#keeper.key, stored, this.#backend.leaseMs);
    const index = await this.#work(stored.index, lease).catch(async (error: unknown) => {
      await lease.release().catch(() => {});
      throw lease.lost.reason ?? error;
    });
    await lease.release(index);
    this.#suspects = [];
    return index;
  }

  async #awaitTurn(): Promise<StoredIndex> {
    const { table, leaseMs } = this.#backend;
    for (let attempt = 0; ; attempt++) {
      const stored = await loadIndex(table, this.#keeper.key, this.#run.signal);
      const leftMs = stored.leasedUntil - Date.now();
      const isLeased = leftMs > 0 && leftMs <= 2 * leaseMs;
      if (!isLeased || this.#run.trigger.dryRun || this.#signal.aborted) return stored;
      await pause(backoffMs(attempt, 100, leaseMs / 4), this.#signal);
    }
  }

  async #isCalm(index: NameIndex): Promise<boolean> {
    const view = await this.#look();
    return !view || (isSetUpFor(index, view) && (await this.#agenda(index, view)).length === 0);
  }

  async #look(): Promise<V | undefined> {
    this.#view = await this.#keeper.look();
    return this.#view;
  }

  async #agenda(index: NameIndex, view: V): Promise<ZoneWork[]> {
    const suspects = [...this.#suspects, ...(await this.#keeper.suspects(index, view))];
    const { force } = this.#run.trigger;
    return agendaOf(index, view, { now: Date.now(), listedSince: this.#listedSince, force, suspects });
  }

  /** Without a lease it only plans. */
  async #work(stored: NameIndex, lease?: Lease): Promise<NameIndex> {
    const route53 = new Route53(this.#backend.route53, AbortSignal.any([this.#signal, ...(lease ? [lease.lost] : [])]));
    const view = await this.#look();
    if (!view) return stored;
    const index = isSetUpFor(stored, view) ? stored : await setUpZones(route53, stored, view);
    const readAt = Date.now();
    const { zones, steps } = await this.#plan(route53, index, view);
    const canLand = (write: number): boolean => write > readAt && !this.#answered.has(write);
    const { entries, writes, heldOf } = decide(index, steps, { view, force: this.#run.trigger.force, canLand });
    const planned = steps.flatMap((step) => entries.get(entryKey(step)) ?? []);
    for (const entry of (await this.#keeper.amend?.(planned)) ?? []) entries.set(entryKey(entry), entry);
    const followedAt = this.#failures.length > 0 || this.#signal.aborted ? index.followedAt : readAt;
    const current = (): NameIndex => ({ ...index, zones, followedAt, heldOf, entries: worthKeeping(entries) });
    if (writes.length === 0) return current();

    // The fraction tells apart invocations that share a deadline.
    const write = Date.now() + Math.min(this.#run.remainingMs(), LONGEST_MS) + LANDING_MS + Math.random();
    const report = (step: Step, result: Result): void => {
      finish(entries, step, write, result);
      if (result.is === "applied") this.#applied.push(step);
      if (result.is === "stale") this.#hasStale = true;
    };
    if (lease) {
      for (const step of writes) begin(entries, step, write);
      await lease.save(current());
      if (await this.#apply(route53, zones, writes, report)) this.#answered.add(write);
    } else for (const step of writes) report(step, { is: "applied" });
    return current();
  }

  /** One zone's failure leaves the others to go on. */
  async #plan(route53: Route53, index: NameIndex, view: V): Promise<{ zones: ListedZone[]; steps: Step[] }> {
    const agenda = await this.#agenda(index, view);
    const rights = agenda.length > 0 ? await this.#keeper.rights(view) : () => ({});
    const planned = [];
    for (const work of agenda) {
      planned.push(await planZone(route53, work, view, rights).catch((error: unknown) => this.#fail(error)));
    }
    const listed = new Map(planned.map((one) => [one?.zone.id, one?.zone]));
    return {
      zones: index.zones.map((zone) => listed.get(zone.id) ?? zone),
      steps: planned.flatMap((one) => one?.steps ?? []),
    };
  }

  /** Returns whether every request was answered. */
  async #apply(route53: Route53, zones: ListedZone[], writes: Step[], report: Report): Promise<boolean> {
    this.#suspects = [...this.#suspects, ...writes];
    let isAnswered = true;
    for (const zone of zones.toSorted(longestFirst)) {
      const steps = writes.filter(({ zoneId }) => zoneId === zone.id);
      await applySteps(route53, zone, steps, report).catch((error: unknown) => {
        isAnswered = false;
        this.#fail(error);
      });
    }
    return isAnswered;
  }

  /** Running out of time after some progress is no failure: the next invocation goes on from there. */
  #fail(error: unknown): undefined {
    if (error instanceof Superseded) throw error;
    if (!this.#signal.aborted || this.#applied.length === 0) this.#failures.push(error);
  }
}

/** A host that moves to a longer zone is created there before it is deleted in the shorter one. */
function longestFirst(a: ListedZone, b: ListedZone): number {
  return b.name.length - a.name.length;
}

/** Without every zone's name, the longest match for a host is not known. */
async function setUpZones(route53: Route53, index: NameIndex, view: View): Promise<NameIndex> {
  const zones = [];
  for (const id of view.zoneIds) {
    zones.push(index.zones.find((zone) => zone.id === id) ?? { ...(await route53.zone(id)), size: 0, listedAt: 0 });
  }
  return setUp(index, view, zones);
}

function ignoreSuperseded(error: unknown): undefined {
  if (!(error instanceof Superseded)) throw error;
  return undefined;
}
