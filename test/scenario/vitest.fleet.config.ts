// `npm run test:fleet`.
import { defineConfig } from "vitest/config";
import { ByStack } from "../support/order.ts";
import { COMMON, FLEET } from "../support/suite.ts";

// These tests mostly compute, so a third worker would only slow the others.
export default defineConfig({
  test: { ...COMMON, include: FLEET, maxWorkers: 2, testTimeout: 240_000, sequence: { sequencer: ByStack } },
});
