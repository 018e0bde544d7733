import { setTimeout as sleep } from "node:timers/promises";

export const WAIT_MS = 30_000;

/** A look at something that changes. Awaited, it looks once; given to `expect`, it looks until it is as expected. */
export class Probe<T> implements PromiseLike<T> {
  readonly read: () => Promise<T>;

  constructor(read: () => T | Promise<T>) {
    this.read = async () => read();
  }

  // biome-ignore lint/suspicious/noThenProperty: awaiting a probe is how a test takes a single look.
  then(onValue, onError) {
    return this.read().then(onValue, onError);
  }

  catch(onError) {
    return this.read().catch(onError);
  }
}

export function probe<T>(read: () => T | Promise<T>): Probe<T> {
  return new Probe(read);
}

/** Tries `check` until it does not throw, and returns its value. */
export async function eventually<T>(check: () => T | PromiseLike<T>, { timeout = WAIT_MS, interval = 50 } = {}) {
  for (const deadline = Date.now() + timeout; ; await sleep(interval)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() >= deadline) throw error;
    }
  }
}
