// `npm run test:fleet`.
import { defineConfig } from "vitest/config";
import { ByStack } from "../support/order.ts";
import { COMMON, FLEET, withAlone } from "../support/suite.ts";

const projects = withAlone(["test/scenario/deploy/upgrade.test.ts"], FLEET);

// These tests mostly compute, so a third worker would only slow the others.
export default defineConfig({
  test: { ...COMMON, projects, maxWorkers: 2, testTimeout: 240_000, sequence: { sequencer: ByStack } },
});
