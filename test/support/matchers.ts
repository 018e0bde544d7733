import { inspect } from "node:util";
import { expect } from "vitest";
import { Probe, WAIT_MS } from "./probe.ts";

/** A look that fails satisfies neither a matcher nor its negation. */
function polling(fits, show = (value) => value) {
  return async function (received, ...expected) {
    const isNot = Boolean(this.isNot);
    const read = received instanceof Probe ? received.read : async () => received;
    const deadline = received instanceof Probe ? Date.now() + WAIT_MS : 0;
    for (let pause = 10; ; pause = Math.min(pause * 1.5, 200)) {
      const { value, error } = await read().then(
        (seen) => ({ value: seen }),
        (thrown) => ({ error: thrown }),
      );
      if (!error && Boolean(fits.call(this, value, ...expected)) !== isNot) return { pass: !isNot, message: () => "" };
      if (Date.now() >= deadline) {
        const last = error ? `failed: ${error}` : `gave ${inspect(show(value), { depth: 6 })}`;
        const wanted = expected.map((item) => inspect(item, { depth: 6 })).join(", ");
        return {
          pass: isNot,
          message: () => `Expected ${isNot ? "anything but " : ""}${wanted}; the last look ${last}`,
        };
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
      value instanceof RegExp
        ? value.test(headers[name.toLowerCase()] ?? "")
        : this.equals(headers[name.toLowerCase()], value);
    return status === wanted && Object.entries(wantedHeaders).every(fits);
  }, answer),
  toMention: polling((texts, wanted) => [texts].flat().some((text) => contains(text?.body ?? text ?? "", wanted))),
  toBecome: polling(function (value, wanted) {
    return this.equals(value, wanted, [this.utils.iterableEquality]);
  }),
});
