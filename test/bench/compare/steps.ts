import { duringBurst, grow, lastOldAnswer, newIngress } from "./delays.ts";
import { bytesRead, coldStarts, fleetResync, resync } from "./lambda.ts";
import { changedOptions, changes, newExpressions } from "./losses.ts";
import { median, quiet } from "./machine.ts";
import { peakMemory, profile, throughput } from "./resources.ts";

interface Step {
  run(subject, settings): Promise<object>;
  /** The sizes at which it runs unless `--steps` names it. Absent means all. */
  sizes?: number[];
  /** Traefik has nothing like it. */
  onlyOurs?: boolean;
  /** It does not run with HTTPRoutes. */
  onlyIngress?: boolean;
  /** The subjects take this many turns, so that a slow moment hits both. Each figure is the median of its turns. */
  rounds?: number;
}

/** In the order in which they run at each size, after the cluster has grown to it. */
export const STEPS: Record<string, Step> = {
  throughput: { run: throughput, rounds: 5 },
  profile: { run: profile, onlyOurs: true, sizes: [] },
  "new-ingress": { run: newIngress },
  "last-old-answer": { run: lastOldAnswer, sizes: [1000] },
  changes: { run: changes, sizes: [1000] },
  "during-burst": { run: duringBurst, sizes: [1000] },
  "peak-memory": { run: peakMemory },
  "new-expressions": { run: newExpressions, onlyOurs: true, onlyIngress: true, sizes: [1000] },
  "changed-options": { run: changedOptions, onlyOurs: true, onlyIngress: true, sizes: [1000] },
  resync: { run: resync, onlyOurs: true },
  "bytes-read": { run: bytesRead, onlyOurs: true },
  "cold-starts": { run: coldStarts, onlyOurs: true, onlyIngress: true, sizes: [100] },
  "fleet-resync": { run: fleetResync, onlyOurs: true, onlyIngress: true, sizes: [100] },
};

/** Grows the subjects' clusters, runs the steps, and adds the figures to `results`, by subject, size and step. */
export async function measure(subjects, names: string[], settings, results) {
  const figuresOf = ({ name }) => results[name][settings.size];
  for (const { name } of subjects) results[name][settings.size] = {};
  for (const [name, { run, onlyOurs, rounds = 1 }] of [
    ["grow", { run: grow }],
    ...names.map((it) => [it, STEPS[it]]),
  ]) {
    const takers = subjects.filter((it) => !figuresOf(it).grow?.failed && (!onlyOurs || it.name === "Forecaddie"));
    const [turns, started] = [takers.map(() => []), performance.now()];
    for (let round = 0; round < rounds; round++) {
      for (const [at, subject] of takers.entries()) turns[at].push(await attempt(run, subject, settings));
    }
    for (const [at, subject] of takers.entries()) {
      figuresOf(subject)[name] = rounds > 1 ? medians(turns[at]) : turns[at][0];
      console.error(`${subject.name}, ${settings.size}, ${name}: ${JSON.stringify(figuresOf(subject)[name], rounded)}`);
    }
    console.error(`  ${name} took ${Math.round((performance.now() - started) / 1000)} s`);
  }
}

/** A step that fails, or passes `limitMs`, is recorded as that, and the run goes on. */
async function attempt(run, subject, settings) {
  await quiet();
  const signal = AbortSignal.timeout(settings.limitMs);
  return run(subject, { ...settings, signal }).catch((error) => ({
    failed: signal.aborted ? `timed out at ${settings.limitMs / 1000} s` : error.message,
  }));
}

function medians(turns: object[]): object {
  const fields = Object.keys(turns[0]).map((field) => [field, median(turns, (turn) => turn[field])]);
  return turns.find(({ failed }) => failed) ?? Object.fromEntries(fields);
}

function rounded(_: string, value: unknown) {
  return typeof value === "number" ? Math.round(value * 100) / 100 : value;
}
