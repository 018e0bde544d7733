// Runs Forecaddie and Traefik one after the other on the same work. docs/performance.md has the method.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { drawChart } from "./compare/chart.ts";
import { bytesRead, coldStarts, fleetResync, functions } from "./compare/lambda.ts";
import { COMMON_STEPS, LATENCY_STEPS, measure, oneHost, throughClusterIp } from "./compare/steps.ts";
import { startForecaddie, startTraefik } from "./compare/subjects.ts";
import { tabulate } from "./compare/table.ts";
import { startPods } from "./compare/workload.ts";

const { values } = parseArgs({
  options: {
    sizes: { type: "string", default: "100,500,1000,5000" },
    "peer-sizes": { type: "string", default: "100,1000,5000" },
    "limit-seconds": { type: "string", default: "240" },
    chart: { type: "string", default: "docs/performance.svg" },
  },
});
const [sizes, peerSizes] = [values.sizes, values["peer-sizes"]].map((list) => list.split(",").map(Number));
if (!sizes.every((size) => Number.isInteger(size) && size >= 20 && size <= 20_000)) {
  throw new Error("--sizes takes numbers from 20 to 20000, separated by commas");
}

const dir = mkdtempSync(join(tmpdir(), "forecaddie-bench-"));
const pods = await startPods(dir);

async function run(start, work) {
  const home = mkdtempSync(join(dir, "run-"));
  const subject = await start(home);
  try {
    return await work(subject);
  } finally {
    await subject.stop();
    rmSync(home, { recursive: true });
  }
}

const results = { sizes, Forecaddie: {}, Traefik: {} };
try {
  for (const size of sizes) {
    const settings = { dir, size, limitMs: Number(values["limit-seconds"]) * 1000 };
    const lambda = [functions, bytesRead, ...(size === sizes[0] ? [fleetResync, coldStarts] : [])];
    // 500 is there only as the base of Forecaddie's own growth.
    const ours = size === 500 ? LATENCY_STEPS : [...COMMON_STEPS, ...lambda, throughClusterIp];
    const theirs = [...COMMON_STEPS, throughClusterIp];
    results.Forecaddie[size] = await run(startForecaddie, (it) => measure(it, ours, settings));
    if (peerSizes.includes(size))
      results.Traefik[size] = await run(startTraefik, (it) => measure(it, theirs, settings));
  }
  results.oneHost = await run(startForecaddie, (subject) => oneHost(subject, dir));
} finally {
  await pods.stop();
  rmSync(dir, { recursive: true });
}

mkdirSync(".forecaddie", { recursive: true });
writeFileSync(".forecaddie/bench.json", JSON.stringify(results, null, 2));
console.log(tabulate(results));
if (sizes.some((size) => peerSizes.includes(size))) writeFileSync(values.chart, drawChart(results));
