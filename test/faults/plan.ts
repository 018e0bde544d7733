import { FAULTS, RESTORE } from "./faults.ts";
import { describeStep, drawHistory, type State, type Step } from "./history.ts";
import { Random } from "./random.ts";

export interface Plan {
  seed: number;
  initial: State;
  steps: Step[];
  /** A fault begins before step `from`, and ends before step `until`, which may be past the last. */
  faults: { name: string; from: number; until: number }[];
  /** The one-minute rule fires before these steps. */
  resyncs: number[];
}

const STEPS = 12;

/** A few faults at a time get further than all at once, under which nothing would ever be written. */
export function planFor(seed: number): Plan {
  const random = new Random(seed);
  const onlyLossless = random.strikes(0.2);
  const hat = Object.entries(FAULTS)
    .filter(([, { lossless }]) => lossless || !onlyLossless)
    .flatMap(([name, { weight = 3 }]) => Array(weight).fill(name));
  const names = new Set(Array.from({ length: 2 + random.below(3) }, () => random.pick(hat)));
  const { initial, steps } = drawHistory(random, STEPS, names.has(RESTORE));
  const faults = [...names].map((name) => {
    const from = random.below(FAULTS[name].tampers ? steps.length : steps.length / 2);
    return { name, from, until: random.strikes(0.6) ? steps.length : from + 1 + random.below(steps.length - from) };
  });
  const resyncs = steps.map((_, index) => index).filter(() => random.strikes(0.1));
  return { seed, initial, steps, faults, resyncs };
}

export function describePlan({ initial, steps, faults, resyncs }: Plan): string {
  const start = Object.entries(initial).flatMap(([key, value]) => (value ? `    ${key} ${JSON.stringify(value)}` : []));
  const timed = faults.filter(({ name }) => name !== RESTORE);
  const lines = steps.flatMap((step, index) => [
    ...timed.filter(({ until }) => until === index).map(({ name }) => `       end: ${name}`),
    ...timed.filter(({ from }) => from === index).map(({ name }) => `     FAULT: ${name}`),
    ...(resyncs.includes(index) ? ["     resync"] : []),
    `${String(index).padStart(3)}. ${describeStep(step)}, then ${step.pauseMs} ms`,
  ]);
  return ["At the start:", ...start, "History:", ...lines].join("\n");
}
