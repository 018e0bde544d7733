// `npm run bench`: Forecaddie and Traefik in turn on the same work. docs/performance.md has the method.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { drawChart } from "./compare/chart.ts";
import { measure, STEPS } from "./compare/steps.ts";
import { STARTERS } from "./compare/subjects.ts";
import { failuresOf, tabulate } from "./compare/table.ts";
import { LARGEST_SIZE, startPods } from "./compare/workload.ts";

const OUTPUT = ".forecaddie";
const CHART = "docs/performance.svg";
const SMALLEST_SIZE = 25;
const SIZES = { ingress: [100, 1000, 10_000, LARGEST_SIZE], gateway: [1000] };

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
  .addOption(new Option("--api <name>", "run only with Ingresses, or only with HTTPRoutes").choices(Object.keys(SIZES)))
  .option("--sizes <list>", "numbers of Ingresses or HTTPRoutes", listOf(between(SMALLEST_SIZE, LARGEST_SIZE)))
  .option("--steps <list>", `run only these, at every size: ${Object.keys(STEPS).join(", ")}`, listOf(stepName))
  .option("--peer-up-to <size>", "the largest size for Traefik; 0 leaves it out", between(0, LARGEST_SIZE), 1000)
  .option("--samples <count>", "new Ingresses to time at each size", between(1, 100), 21)
  .option("--profile", `also save profiles of Caddy's CPU and heap in ${OUTPUT}`)
  .option("--values <files...>", "further values for the chart", [])
  .option("--limit-seconds <seconds>", "the longest that a step may take", between(1, 3600), 600)
  .parse()
  .opts();

function stepsAt(api: string, size: number): string[] {
  const isChosen = (name: string) => flags.steps?.includes(name) ?? STEPS[name].sizes?.includes(size) ?? true;
  return Object.keys(STEPS)
    .filter((name) => isChosen(name) || (name === "profile" && flags.profile))
    .filter((name) => api === "ingress" || !STEPS[name].onlyIngress);
}

const dir = mkdtempSync(join(tmpdir(), "forecaddie-bench-"));
const home = (name: string) => mkdtempSync(join(dir, name));
mkdirSync(OUTPUT, { recursive: true });

/** Each API gets fresh subjects, so that the one's memory does not count for the other. */
async function compare(api: string) {
  const sizes = (flags.sizes ?? SIZES[api]).toSorted((a, b) => a - b);
  const results = { api, sizes, Forecaddie: {}, Traefik: {} };
  const pods = await startPods(dir);
  const subjects = [];
  try {
    const valuesFiles = flags.values.map((file) => resolve(process.env.INIT_CWD ?? "", file));
    subjects.push(await STARTERS[api].ours(home("ours-"), valuesFiles));
    if (sizes[0] <= flags.peerUpTo) subjects.push(await STARTERS[api].peer(home("peer-")));
    for (const size of sizes) {
      if (size > flags.peerUpTo) await subjects.splice(1)[0]?.stop();
      const settings = { dir, size, output: OUTPUT, samples: flags.samples, limitMs: flags.limitSeconds * 1000 };
      await measure(subjects, stepsAt(api, size), settings, results);
      writeFileSync(join(OUTPUT, `bench-${api}.json`), JSON.stringify(results, null, 2));
    }
  } finally {
    await Promise.all([pods, ...subjects].map((part) => part.stop()));
  }
  console.log(`${tabulate(results)}\n`);
  return results;
}

const runs = [];
for (const api of flags.api ? [flags.api] : Object.keys(SIZES)) runs.push(await compare(api));

const failures = runs.flatMap(failuresOf);
if (failures.length > 0) console.log(`${failures.join("\n")}\nThe logs are in ${dir}`);
else rmSync(dir, { recursive: true });
// Only the whole default run is fit to replace the chart in the docs.
if (process.argv.length === 2 && failures.length === 0) writeFileSync(CHART, drawChart(runs[0]));
process.exit(failures.length > 0 ? 1 : 0);
