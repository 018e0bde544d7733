import { createHash } from "node:crypto";

/** What to get wrong on purpose. Each number but the seed and the times is a probability. */
export interface Faults {
  seed?: number;
  /** For each delivery of an event to a rule's function. */
  dropEvent?: number;
  duplicateEvent?: number;
  /** By up to `delayMs`, which reorders them. */
  delayEvent?: number;
  delayMs?: number;
  /** The hand-over to Lambda fails, and the event goes to the rule's dead-letter queue. */
  undeliverable?: number;
  /** `PutEvents` answers 200, and fails this entry. */
  failEntry?: number;
  /** By service (`route53`) or action (`events:PutEvents`). The administrator's calls are spared. */
  throttle?: Record<string, number>;
  /** Likewise, with a 500. */
  fail?: Record<string, number>;
  /** Likewise: the call takes effect, and its function is killed before it hears the answer. */
  killAfter?: Record<string, number>;
  /** Likewise, before the call takes effect. */
  killBefore?: Record<string, number>;
  /** An invocation is frozen for up to `freezeMs`, at some point in its first 100 ms. */
  freeze?: number;
  freezeMs?: number;
  /** An invocation is given only a moment, as if its time were nearly up. */
  timeOut?: number;
}

/** Decides, from a seed, which faults strike. */
export class Dice {
  faults: Faults = {};
  #throws = 0;

  load(faults: Faults): void {
    this.faults = faults;
    this.#throws = 0;
  }

  /** From 0 up to 1. */
  next(): number {
    return (
      createHash("sha256")
        .update(`${this.faults.seed} ${this.#throws++}`)
        .digest()
        .readUInt32BE() /
      2 ** 32
    );
  }

  strikes(probability = 0): boolean {
    return probability > 0 && this.next() < probability;
  }

  strikesCall(fault: "throttle" | "fail" | "killBefore" | "killAfter", action: string): boolean {
    const table = this.faults[fault];
    return this.strikes(table?.[action] ?? table?.[action.split(":")[0] ?? ""]);
  }
}
