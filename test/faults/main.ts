// `npm run faults`
import { availableParallelism } from "node:os";
import { Command, InvalidArgumentError, Option } from "commander";
import setup from "../support/setup.ts";
import { churn } from "./churn.ts";
import { planFor } from "./plan.ts";
import { recoveryTable } from "./recovery.ts";
import { type Job, type Result, runJobs } from "./runner.ts";
import { copyProject, SAFEGUARDS } from "./safeguards.ts";

/** A missing safeguard may show only in a race, so up to this many seeds are tried. */
const TRIES = 3;
/** A pair of stacks waits for much of a seed, and keeps about one core busy. */
const JOBS = Math.min(4, availableParallelism());

function whole(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError("It must be a whole number above 0.");
  return Number(text);
}

const flags = new Command("npm run faults --")
  .option("--seeds <count>", "how many seeds to run", whole, 200)
  .option("--from <seed>", "the first seed", whole, 1)
  .option("--seed <seeds...>", "run only these", (text, earlier = []) => [...earlier, whole(text)])
  .option("--jobs <count>", "how many to run at once", whole, JOBS)
  .option("--bail", "stop at the first seed that fails")
  .addOption(
    new Option("--without <safeguards...>", "show that the harness notices their removal").choices([
      ...Object.keys(SAFEGUARDS),
      "each",
    ]),
  )
  .option("--churn <minutes>", "watch memory under constant change", whole)
  .parse()
  .opts();

const seeds = flags.seed ?? Array.from({ length: flags.seeds }, (_, index) => flags.from + index);

/** `take` may change what is `waiting`. */
async function runTogether(waiting: Job[], take: (result: Result) => void, root?: () => string) {
  const work = async () => {
    for await (const result of runJobs(waiting, root?.())) take(result);
  };
  await Promise.all(Array.from({ length: Math.min(flags.jobs, waiting.length) }, work));
}

async function runSeeds(): Promise<boolean> {
  const waiting = seeds.map((seed) => ({ seed }));
  const [passed, failed] = [[], []];
  await runTogether(waiting, (result) => {
    const { seed, tookMs, failure, logs } = result;
    const names = planFor(seed).faults.map(({ name }) => name);
    if (failure) console.log(`FAILED ${failure}\nIts logs are in ${logs}`);
    else console.log(`ok ${seed} (${(tookMs / 1000).toFixed(1)} s): ${names.join("; ")}`);
    (failure ? failed : passed).push(result);
    if (failure && flags.bail) waiting.length = 0;
  });
  if (passed.length > 0) console.log(`\n${recoveryTable(passed)}\n`);
  console.log(`${passed.length} passed, ${failed.length} failed`);
  return failed.length === 0;
}

async function runWithout(names: string[]): Promise<boolean> {
  const tries = (without: string): Job[] =>
    seeds
      .filter((seed) => SAFEGUARDS[without].exposedBy(planFor(seed)))
      .slice(0, TRIES)
      .map((seed) => ({ seed, without }));
  const untried = new Map(names.map((name) => [name, tries(name)]));
  const waiting = names.flatMap((name) => untried.get(name).splice(0, 1));
  const missed = new Set(names);
  const take = ({ seed, without, failure }: Result) => {
    const found = failure?.match(SAFEGUARDS[without].finding)?.[0].replace(/\n +/, ": ");
    if (found) missed.delete(without);
    else waiting.unshift(...untried.get(without).splice(0, 1));
    const otherwise = failure ? `fails in another way than expected. ${failure}` : "passes";
    console.log(`Without ${without}, seed ${seed} ${found ? `fails, as it should: ${found}` : otherwise}`);
  };
  await runTogether(waiting, take, copyProject);
  console.log(missed.size > 0 ? `NOT CAUGHT: ${[...missed].join(", ")}` : `${names.length} caught, 0 missed`);
  return missed.size === 0;
}

const cleanUp = await setup();
process.on("exit", cleanUp);
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
if (flags.churn) process.exit((await churn(flags.churn)) ? 0 : 1);
const without = flags.without?.includes("each") ? Object.keys(SAFEGUARDS) : flags.without;
process.exit((await (without ? runWithout(without) : runSeeds())) ? 0 : 1);
