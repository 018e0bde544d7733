import type { ObjectKey } from "../../../shared/kube/objects.ts";
import type { HeldSecret, SecretSource } from "./secret.ts";

const REFUSED: HeldSecret = { data: {}, fault: "has a certificate or key that Caddy refuses" };

/**
 * Go parses certificates more strictly than Node, so Caddy can refuse a whole config over a Secret that the sidecar
 * found valid. This class finds such Secrets and treats them as unusable, so that the rest of the config loads.
 */
export class Quarantine {
  readonly #held: SecretSource;
  readonly #accepted = new WeakSet<HeldSecret>();
  readonly #refused = new WeakSet<HeldSecret>();

  constructor(held: SecretSource) {
    this.#held = held;
  }

  readonly source: SecretSource = (key) => (this.#refused.has(this.#held(key)) ? REFUSED : this.#held(key));

  /** Gives only the Secrets that Caddy has loaded before. */
  readonly acceptedOnly: SecretSource = (key) => (this.#accepted.has(this.#held(key)) ? this.source(key) : REFUSED);

  /** Caddy has loaded a config with these Secrets, so their current versions are never suspects. */
  markAccepted(keys: ObjectKey[]): void {
    for (const key of keys) this.#accepted.add(this.#held(key));
  }

  /** After a refusal, bisects the new Secrets to find those that cause it. Returns whether it found any. */
  async isolate(keys: ObjectKey[], accepts: (secrets: SecretSource) => Promise<boolean>): Promise<boolean> {
    const suspects = new Set(keys.map(this.source).filter((secret) => !secret.fault && !this.#accepted.has(secret)));
    const acceptsOnly = (some: HeldSecret[]): Promise<boolean> => {
      const withheld = suspects.difference(new Set(some));
      return accepts((key) => (withheld.has(this.source(key)) ? REFUSED : this.source(key)));
    };
    if (suspects.size === 0 || !(await acceptsOnly([]))) return false;
    const found = await culpritsAmong([...suspects], acceptsOnly);
    for (const secret of found) this.#refused.add(secret);
    return found.length > 0;
  }
}

/** Bisects the suspects, to find each that is refused alone. */
export async function culpritsAmong<T>(suspects: T[], acceptsOnly: (some: T[]) => Promise<boolean>): Promise<T[]> {
  if (suspects.length === 0 || (await acceptsOnly(suspects))) return [];
  if (suspects.length === 1) return suspects;
  const half = Math.floor(suspects.length / 2);
  const first = await culpritsAmong(suspects.slice(0, half), acceptsOnly);
  return [...first, ...(await culpritsAmong(suspects.slice(half), acceptsOnly))];
}
