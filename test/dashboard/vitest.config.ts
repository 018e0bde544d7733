// `npm run test:dashboard`.
import { defineConfig } from "vitest/config";
import { COMMON } from "../support/suite.ts";

// The first test also starts the three clusters.
export default defineConfig({ test: { ...COMMON, include: ["test/dashboard/*.test.ts"], testTimeout: 300_000 } });
