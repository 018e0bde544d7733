import type { ChangeDetail } from "../../shared/protocol/events.ts";
import type { Bus } from "./bus.ts";
import { metrics } from "./metrics.ts";
import { Outbox } from "./outbox.ts";
import { BULK, BurstPace, FoldingPace, type Pace, SINGLE, STATUS } from "./pace.ts";

/** The change of one object, or a part of a first listing. */
export interface Change {
  detail: ChangeDetail;
  isNew: boolean;
  /** It probably concerns no function: see relevance.ts. */
  isIdle: boolean;
}

const PACES = {
  new: (): Pace => new BurstPace(SINGLE),
  edit: (): Pace => new BurstPace(SINGLE),
  bulk: (): Pace => new BurstPace(BULK),
  status: (): Pace => new BurstPace(STATUS),
  folded: (): Pace => new FoldingPace(),
};

export type Lane = keyof typeof PACES;

/** A stream's burst begins when this many of its changes are waiting. */
const BURST_CHANGES = 2;
/** A bulk load can be spread over namespaces. So during a burst, a stream with a longer run of changes is part of it. */
const LONG_RUN = 4;
const RUN_GAP_MS = 750;
const MOST_RUNS = 1000;

/**
 * Each kind's changes go by lanes that have a pace each, so that no burst delays another kind, another namespace, or an
 * edit among new objects. A stream is one namespace's new objects, or its edits and deletions.
 */
export class Lanes {
  readonly #outboxes = new Map<string, Outbox>();
  readonly #runs = new Map<string, { at: number; count: number }>();
  readonly #running: Promise<void>[] = [];
  readonly #bus: Pick<Bus, "send">;
  readonly #stop: AbortSignal;

  constructor(bus: Pick<Bus, "send">, stop: AbortSignal) {
    this.#bus = bus;
    this.#stop = stop;
  }

  add(change: Change): void {
    const { detail, isNew } = change;
    const stream = `${isNew} ${detail.objects[0]?.namespace}`;
    this.#outbox(detail, this.#laneOf(change, stream)).add(detail, stream);
  }

  /** Whether the bus has yet to accept a change in these lanes. */
  hasUnsent(isWanted: (lane: Lane) => boolean): boolean {
    return this.#outboxes.values().some(({ lane, hasUnsent }) => hasUnsent && isWanted(lane));
  }

  updateMetrics(): void {
    for (const lane of Object.keys(PACES)) {
      const sizes = [...this.#outboxes.values()].map((outbox) => (outbox.lane === lane ? outbox.size : 0));
      metrics.pendingObjects.set(
        { change: lane },
        sizes.reduce((sum, size) => sum + size, 0),
      );
    }
  }

  /** Call it once `stop` has aborted and the watches have ended. It waits until every change is sent. */
  async flushed(): Promise<void> {
    await Promise.all(this.#running);
    await Promise.all(this.#outboxes.values().map((outbox) => outbox.flush()));
  }

  #laneOf({ detail, isNew, isIdle }: Change, stream: string): Lane {
    if (isIdle) return "folded";
    if (detail.statusOnly) return "status";
    const single = isNew ? "new" : "edit";
    const bulk = this.#outbox(detail, "bulk");
    const run = this.#countRun(`${detail.kind} ${stream}`);
    const isInBurst = bulk.waitingOf(stream) > 0 || bulk.hasJustBatched(stream) || (bulk.hasUnsent && run > LONG_RUN);
    return isInBurst || this.#outbox(detail, single).waitingOf(stream) >= BURST_CHANGES ? "bulk" : single;
  }

  /** Counts a change, and returns how many its stream has had with no pause between them. */
  #countRun(key: string): number {
    const now = performance.now();
    const { at = Number.NEGATIVE_INFINITY, count = 0 } = this.#runs.get(key) ?? {};
    const run = now - at < RUN_GAP_MS ? count + 1 : 1;
    if (this.#runs.size >= MOST_RUNS) this.#runs.clear();
    this.#runs.set(key, { at: now, count: run });
    return run;
  }

  #outbox({ apiVersion, kind }: ChangeDetail, lane: Lane): Outbox {
    const key = `${apiVersion}/${kind} ${lane}`;
    let outbox = this.#outboxes.get(key);
    if (!outbox) {
      outbox = new Outbox(this.#bus, lane, PACES[lane]());
      this.#outboxes.set(key, outbox);
      this.#running.push(outbox.run(this.#stop));
    }
    return outbox;
  }
}
