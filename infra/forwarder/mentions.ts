import { hash } from "node:crypto";

/** Of 60,000 names that were not added, about 3% pass for added ones if 60,000 others are. */
const BITS = 2 ** 21;

/** A set of names in a fixed 256 kB: a bit for the hash of each. It never misses a name, and never forgets one. */
export class Mentions {
  readonly #bits = new Uint8Array(BITS / 8);

  add(name: string): void {
    const bit = bitOf(name);
    this.#bits[bit >> 3] = (this.#bits[bit >> 3] ?? 0) | (1 << (bit & 7));
  }

  has(name: string): boolean {
    const bit = bitOf(name);
    return ((this.#bits[bit >> 3] ?? 0) & (1 << (bit & 7))) !== 0;
  }
}

function bitOf(name: string): number {
  return Number.parseInt(hash("sha256", name).slice(0, 8), 16) % BITS;
}
