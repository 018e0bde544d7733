import { EventEmitter, once } from "node:events";
import { CHANGE, type ChangeDetail } from "../../shared/protocol/events.ts";
import { pause } from "../../shared/runtime/backoff.ts";
import { retry } from "../../shared/runtime/retry.ts";
import { Backlog } from "./backlog.ts";
import type { Bus } from "./bus.ts";
import type { Lane } from "./lanes.ts";
import { type Pace, QUIET_MS } from "./pace.ts";

const JUST_MS = 1000;

/** Holds one lane's changes, and sends them when its pace says. */
export class Outbox {
  /** True from the arrival of a change until the bus has accepted every change. */
  hasUnsent = false;
  readonly lane: Lane;
  readonly #backlog = new Backlog();
  readonly #arrivals = new EventEmitter();
  readonly #pace: Pace;
  readonly #bus: Pick<Bus, "send">;
  /** By stream: how many changes have arrived since the last send. */
  #waiting = new Map<string, number>();
  #lastSend = { at: Number.NEGATIVE_INFINITY, streams: new Map<string, number>(), changes: 0 };

  constructor(bus: Pick<Bus, "send">, lane: Lane, pace: Pace) {
    this.#bus = bus;
    this.lane = lane;
    this.#pace = pace;
  }

  get size(): number {
    return this.#backlog.size;
  }

  waitingOf(stream: string): number {
    return this.#waiting.get(stream) ?? 0;
  }

  /** Whether the last send was a moment ago, and had several changes, with one of this stream's among them. */
  hasJustBatched(stream: string): boolean {
    const { at, streams, changes } = this.#lastSend;
    return performance.now() - at < JUST_MS && changes > 1 && streams.has(stream);
  }

  add(change: ChangeDetail, stream: string): void {
    this.hasUnsent = true;
    this.#waiting.set(stream, this.waitingOf(stream) + 1);
    this.#pace.arrived(performance.now());
    this.#backlog.add(change);
    this.#arrivals.emit("change");
  }

  /** Sends until `stop` aborts. */
  async run(stop: AbortSignal): Promise<void> {
    const sendWhenDue = async (): Promise<void> => {
      const started = performance.now();
      const leftMs = (): number => this.#pace.dueAt(started) - performance.now();
      while (leftMs() > 0 && !stop.aborted) await pause(leftMs(), stop);
      await this.#send();
    };
    try {
      for (;;) {
        if (!this.hasUnsent) await once(this.#arrivals, "change", { signal: stop });
        await retry(sendWhenDue, { retries: Infinity, firstPauseMs: 100, longestPauseMs: 5000, signal: stop });
      }
    } catch {
      // Both waits reject only when `stop` aborts.
    }
  }

  /** Sends until nothing is left. The pauses are short, to end in time. */
  async flush(): Promise<void> {
    const pauses = { firstPauseMs: QUIET_MS, longestPauseMs: QUIET_MS };
    while (this.hasUnsent) await retry(() => this.#send(), { retries: Infinity, ...pauses });
  }

  async #send(): Promise<void> {
    const at = performance.now();
    const changes = this.#waiting.values().reduce((sum, count) => sum + count, 0);
    this.#pace.sent(changes, at);
    [this.#lastSend, this.#waiting] = [{ at, streams: this.#waiting, changes }, new Map()];
    const refused = await this.#bus.send(CHANGE, this.#backlog.take());
    for (const change of refused) this.#backlog.add(change, true);
    this.hasUnsent = !this.#backlog.empty;
    if (refused.length > 0) throw new Error("The bus did not accept every event");
  }
}
