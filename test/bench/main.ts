// `npm run bench`: Forecaddie and Traefik in turn on the same work. docs/performance.md has the method.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import { drawChart } from "./compare/chart.ts";
import { measure, STEPS } from "./compare/steps.ts";
import { startForecaddie, startTraefik } from "./compare/subjects.ts";
import { failuresOf, tabulate } from "./compare/table.ts";
import { LARGEST_SIZE, startPods } from "./compare/workload.ts";

const OUTPUT = ".forecaddie";
const CHART = "docs/performance.svg";
const SMALLEST_SIZE = 25;

function between(least: number, most: number) {
  return (text: string): number => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`"${text}" is not a whole number from ${least} to ${most}.`);
  };
}

function stepName(text: string): string {
  if (text in STEPS) return text;
  throw new InvalidArgumentError(`"${text}" is not one of ${Object.keys(STEPS).join(", ")}.`);
}

const listOf = (parse) => (text: string) => [...new Set(text.split(",").map(parse))];

const flags = new Command("npm run bench --")
  .option("--sizes <list>", "numbers of Ingresses", listOf(between(SMALLEST_SIZE, LARGEST_SIZE)), [
    100,
    1000,
    10_000,
    LARGEST_SIZE,
  ])
  .option("--steps <list>", `run only these, at every size: ${Object.keys(STEPS).join(", ")}`, listOf(stepName))
  .option("--peer-up-to <size>", "the largest size for Traefik; 0 leaves it out", between(0, LARGEST_SIZE), 1000)
  .option("--samples <count>", "new Ingresses to time at each size", between(1, 100), 21)
  .option("--profile", `also save profiles of Caddy's CPU and heap in ${OUTPUT}`)
  .option("--values <files...>", "further values for the chart", [])
  .option("--limit-seconds <seconds>", "the longest that a step may take", between(1, 3600), 360)
  .parse()
  .opts();

function stepsAt(size: number): string[] {
  const isChosen = (name: string) => flags.steps?.includes(name) ?? STEPS[name].sizes?.includes(size) ?? true;
  return Object.keys(STEPS).filter((name) => isChosen(name) || (name === "profile" && flags.profile));
}

const sizes = flags.sizes.toSorted((a, b) => a - b);
const results = { sizes, Forecaddie: {}, Traefik: {} };
const dir = mkdtempSync(join(tmpdir(), "forecaddie-bench-"));
const home = (name: string) => mkdtempSync(join(dir, name));
mkdirSync(OUTPUT, { recursive: true });

const pods = await startPods(dir);
const subjects = [];
try {
  const valuesFiles = flags.values.map((file) => resolve(process.env.INIT_CWD ?? "", file));
  subjects.push(await startForecaddie(home("ours-"), valuesFiles));
  if (sizes[0] <= flags.peerUpTo) subjects.push(await startTraefik(home("peer-")));
  for (const size of sizes) {
    if (size > flags.peerUpTo) await subjects.splice(1)[0]?.stop();
    const settings = { dir, size, output: OUTPUT, samples: flags.samples, limitMs: flags.limitSeconds * 1000 };
    await measure(subjects, stepsAt(size), settings, results);
    writeFileSync(join(OUTPUT, "bench.json"), JSON.stringify(results, null, 2));
  }
} finally {
  await Promise.all([pods, ...subjects].map((part) => part.stop()));
}

console.log(tabulate(results));
const failures = failuresOf(results);
if (failures.length > 0) console.log(`\n${failures.join("\n")}\nThe logs are in ${dir}`);
else rmSync(dir, { recursive: true });
// Only the whole default run is fit to replace the chart in the docs.
if (process.argv.length === 2 && failures.length === 0) writeFileSync(CHART, drawChart(results));
process.exit(failures.length > 0 ? 1 : 0);
