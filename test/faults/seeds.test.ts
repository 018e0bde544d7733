import { afterAll, beforeAll, test } from "vitest";
import { Harness } from "./harness.ts";
import { planFor } from "./plan.ts";

/** Between them they disturb the bus, the functions, the API server, the sidecar, the published config and its shards. */
const SEEDS = [44, 55, 117];

let harness: Harness;

beforeAll(async () => {
  harness = await Harness.start();
});

afterAll(() => harness.stop());

test.for(SEEDS)("seed %i ends as a calm run does", { timeout: 300_000 }, async (seed) => {
  await harness.run(planFor(seed));
});
