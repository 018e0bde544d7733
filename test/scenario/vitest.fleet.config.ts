// `npm run test:fleet`.
import { defineConfig } from "vitest/config";
import { COMMON, FLEET } from "../support/suite.ts";

export default defineConfig({ test: { ...COMMON, include: FLEET } });
