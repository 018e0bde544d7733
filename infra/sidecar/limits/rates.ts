import { Buckets, type Room } from "./buckets.ts";
import type { Question } from "./question.ts";

/** How many clients' buckets there is room for, in all. Each takes about 100 bytes. */
const CAPACITY = 200_000;

/** Counts requests against the rates of every Ingress, in bounded memory. Times are whole milliseconds. */
export class Rates {
  /** By namespace, Ingress and period. */
  readonly #buckets = new Map<string, Buckets>();
  readonly #heldBy = new Map<string, number>();
  #free: number;
  #sweeping: Generator<void> | undefined;
  #sweptAt = 0;

  constructor(capacity = CAPACITY) {
    this.#free = capacity;
  }

  /** The room that is left, in clients. */
  get free(): number {
    return this.#free;
  }

  /** Counts the request, unless one of its rates refuses it. As in nginx, it then counts against neither. */
  admit({ namespace, ingress, client, limits }: Question, now: number): boolean {
    const passed: Buckets[] = [];
    for (const period of ["perSecond", "perMinute"] as const) {
      const rate = limits[period];
      if (rate === 0) continue;
      const buckets = this.#bucketsOf(`${namespace} ${ingress} ${period}`, namespace);
      buckets.drain(now, period === "perSecond" ? rate * 60 : rate);
      if (buckets.isOver(client, rate * limits.burstFactor)) return false;
      passed.push(buckets);
    }
    for (const buckets of passed) buckets.add(client);
    return true;
  }

  /** Goes on dropping empty buckets. It looks at no more than `most`, since requests wait meanwhile. */
  sweep(now: number, most: number): void {
    this.#sweptAt = now;
    this.#sweeping ??= this.#sweepAll();
    for (let left = most; left > 0 && this.#sweeping; left--) {
      if (this.#sweeping.next().done) this.#sweeping = undefined;
    }
  }

  *#sweepAll(): Generator<void> {
    for (const [key, buckets] of this.#buckets) {
      buckets.drain(this.#sweptAt);
      yield* buckets.sweep();
      if (buckets.isEmpty) this.#buckets.delete(key);
      yield;
    }
  }

  #bucketsOf(key: string, namespace: string): Buckets {
    const known = this.#buckets.get(key);
    if (known) return known;
    const buckets = new Buckets(this.#roomOf(namespace));
    this.#buckets.set(key, buckets);
    return buckets;
  }

  /**
   * Whoever holds more may take less of what is free. So one Ingress's rate gets about half of the room, and one
   * namespace at most three quarters. The rest stays for others, and nobody's bucket is ever evicted.
   */
  #roomOf(namespace: string): Room {
    const ofNamespace = (): number => this.#heldBy.get(namespace) ?? 0;
    return {
      allows: (held) => held + ofNamespace() < 2 * this.#free,
      change: (by) => {
        this.#free -= by;
        this.#heldBy.set(namespace, ofNamespace() + by);
        if (ofNamespace() === 0) this.#heldBy.delete(namespace);
      },
    };
  }
}
