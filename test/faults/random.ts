import { Dice } from "../../infra/local/cloud/faults.ts";

/** The same choices for the same seed. */
export class Random extends Dice {
  constructor(seed: number) {
    super();
    this.load({ seed });
  }

  below(limit: number): number {
    return Math.floor(this.next() * limit);
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)];
  }
}
