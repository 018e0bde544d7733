import { test as base, expect } from "vitest";
import { TestApi } from "./api.ts";
import { startCaddy } from "./caddy.ts";
import "./matchers.ts";
import { disposablePlane } from "./programs.ts";
import { startStack, type TestStackOptions } from "./stack.ts";

/** What this worker has started, by its options. Starting is slow, so tests and files share it. */
const running = new Map<string, Promise<{ stop(): Promise<void> }>>();
/** Those that the current test has, or that cost nothing while idle. */
const kept = new Set(["caddy"]);

async function shared(key: string, start) {
  if (!running.has(key)) running.set(key, start());
  return running.get(key);
}

/** An API server costs CPU even while idle, so a new stack replaces all others. order.ts makes that rare. */
async function replaceOthers(key: string, options: TestStackOptions) {
  await Promise.all([...running.keys()].filter((other) => other !== key && !kept.has(other)).map(discard));
  return startStack(options);
}

async function discard(key: string) {
  const started = await running.get(key).catch(() => undefined);
  running.delete(key);
  await started?.stop();
}

async function startApi() {
  const plane = await disposablePlane("api");
  await plane.start();
  return Object.assign(new TestApi(plane), { stop: () => plane.stop() });
}

/** A `test` whose `stack` and `cluster` are started with these options. */
export function testWith(options: TestStackOptions) {
  const key = JSON.stringify(options);
  return base.extend({
    share: [
      // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern.
      async ({}, use) => {
        await use(shared);
        await Promise.all([...running.keys()].map(discard));
      },
      { scope: "worker" },
    ],
    stack: async ({ share, task }, use) => {
      const stack = await share(key, () => replaceOthers(key, options));
      await use(stack);
      for (const cluster of stack.clusters) cluster.process("cloud").thaw();
      if (task.result?.state === "fail") console.error(await stack.diagnosis().catch(String));
      const denials = await stack.reset().catch(async (error) => {
        console.error(await stack.diagnosis().catch(String));
        await discard(key);
        throw new Error(`The stack did not recover from this test: ${error.message}`);
      });
      expect(denials, "AWS calls that the caller's role does not allow").toEqual([]);
    },
    cluster: ({ stack }, use) => use(stack.clusters[0]),
    api: async ({ share }, use) => {
      const api = await share("api", startApi);
      kept.add("api");
      await use(api);
      kept.delete("api");
      await api.revive();
      await api.removeApplied();
    },
    caddy: async ({ share }, use) => use(await share("caddy", startCaddy)),
  });
}

export const test = testWith({});
