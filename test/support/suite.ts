import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { ByStack } from "./order.ts";

export const COMMON = {
  globalSetup: "test/support/setup.ts",
  // Files share their worker's modules, and with them its local stack.
  isolate: false,
  // Scenarios wait for about a third of their time, and one more worker fills that.
  maxWorkers: Math.min(4, availableParallelism() + 1),
  testTimeout: 120_000,
  hookTimeout: 120_000,
  teardownTimeout: 30_000,
  expect: { poll: { timeout: 30_000, interval: 50 } },
  env: {
    AWS_ACCESS_KEY_ID: "test",
    AWS_SECRET_ACCESS_KEY: "test",
    AWS_REGION: "us-east-1",
    AWS_EC2_METADATA_DISABLED: "true",
  },
};

/** `npm run test:fleet` runs these, and `npm test` does not. They are the slow ones, mostly with stacks of their own. */
export const FLEET = [
  "test/scenario/{deploy,federation}/*.test.ts",
  "test/scenario/acme/{dns-01,replicas}.test.ts",
  "test/scenario/gateway/{certificates,gateways,history,operating}.test.ts",
  "test/scenario/monitoring/dashboard.test.ts",
  "test/scenario/reconcilers/example.test.ts",
];

/** Only `npm run test:caddy` runs these. They keep Caddy busy for a minute each. */
export const HEAVY = ["test/scenario/guards/load.test.ts", "test/scenario/annotations/awkward.test.ts"];

/** Runs the `alone` files first. On busy cores their clients could miss a reload's drain period, and lose requests. */
export function withAlone(alone: string[], include: string[], exclude: string[] = []) {
  return [
    { test: { name: "alone", include: alone, sequence: { groupOrder: 1 } } },
    { test: { name: "rest", include, exclude: [...alone, ...exclude], sequence: { groupOrder: 2 } } },
  ];
}

/** Vitest's settings for test files that run on local stacks. The `quiet` ones only wait, so they disturb none. */
export function suite(include: string[], exclude: string[] = [], quiet: string[] = []) {
  const projects = withAlone(["test/scenario/traffic/reloads.test.ts", ...quiet], include, exclude);
  return defineConfig({ test: { projects, ...COMMON, sequence: { sequencer: ByStack } } });
}
