import { inspect } from "node:util";
import { expect, vi } from "vitest";

const WAIT = { timeout: 30_000, interval: 50 };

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
export function eventually<T>(check: () => T | Promise<T>, options: { timeout?: number; interval?: number } = {}) {
  return vi.waitFor(check, { ...WAIT, ...options });
}

/** A look that fails satisfies neither a matcher nor its negation. */
function polling(fits, show = (value) => value) {
  return async function (received, ...expected) {
    const read = received instanceof Probe ? received.read : async () => received;
    const deadline = received instanceof Probe ? Date.now() + WAIT.timeout : 0;
    for (let pause = 10; ; pause = Math.min(pause * 1.5, 200)) {
      const { value, error } = await read().then(
        (seen) => ({ value: seen }),
        (thrown) => ({ error: thrown }),
      );
      if (!error && Boolean(fits.call(this, value, ...expected)) !== this.isNot) return { pass: !this.isNot, message: () => "" };
      if (Date.now() >= deadline) {
        const last = error ? `failed: ${error}` : `gave ${inspect(show(value), { depth: 6 })}`;
        const wanted = expected.map((item) => inspect(item, { depth: 6 })).join(", ");
        return { pass: this.isNot, message: () => `Expected ${this.isNot ? "anything but " : ""}${wanted}; the last look ${last}` };
      }
      await new Promise((resolve) => setTimeout(resolve, pause));
    }
  };
}

function contains(text, wanted) {
  return wanted instanceof RegExp ? wanted.test(text) : text.includes(wanted);
}

function answer({ status, headers, echo, body }) {
  return echo ? { status, servedBy: echo.service, url: echo.url } : { status, headers, body: body.slice(0, 300) };
}

expect.extend({
  toBeServedBy: polling(({ status, echo }, name) => status === 200 && echo?.service === name, answer),
  toAnswer: polling(function ({ status, headers }, wanted, wantedHeaders = {}) {
    const fits = ([name, value]) =>
      value instanceof RegExp ? value.test(headers[name.toLowerCase()] ?? "") : this.equals(headers[name.toLowerCase()], value);
    return status === wanted && Object.entries(wantedHeaders).every(fits);
  }, answer),
  toMention: polling((texts, wanted) => [texts].flat().some((text) => contains(text?.body ?? text ?? "", wanted))),
  toBecome: polling(function (value, wanted) {
    return this.equals(value, wanted, [this.utils.iterableEquality]);
  }),
});
