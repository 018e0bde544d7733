import { FAULTS, RESTORE } from "./faults.ts";
import { describeStep, drawHistory, type State, type Step } from "./history.ts";
import { Random } from "./random.ts";

export interface Plan {
  seed: number;
  /** The fault that lasts to the end, so that no later change can hide its damage. */
  lead: string;
  initial: State;
  steps: Step[];
  /** A fault begins before step `from`, and ends before step `until`. Either may be past the last. */
  faults: { name: string; from: number; until: number }[];
  /** The one-minute rule fires before these steps. */
  resyncs: number[];
}

const STEPS = 12;
const NAMES = Object.keys(FAULTS);

/**
 * Seeds go through the faults in turn for their lead. In the first round, no other fault is added. From the third on,
 * histories have Gateway API's objects too.
 */
export function planFor(seed: number): Plan {
  const random = new Random(seed);
  const lead = NAMES[(seed - 1) % NAMES.length];
  const others = seed > NAMES.length ? companions(random, lead) : [];
  const { stepsLeft, aimsAt } = FAULTS[lead];
  const restores = lead === RESTORE || others.includes(RESTORE);
  const restoreAt = restores ? STEPS - (lead === RESTORE ? stepsLeft : 1 + random.below(STEPS / 3)) : undefined;
  const { initial, steps } = drawHistory(random, STEPS, { restoreAt, aimsAt, gateways: seed > 2 * NAMES.length });
  const end = steps.length;
  const faults = [
    { name: lead, from: stepsLeft === undefined ? random.below(end / 3) : end - stepsLeft, until: end },
    ...others.map((name) => {
      const from = random.below(FAULTS[name].tampers ? end : end / 2);
      return { name, from, until: random.strikes(0.6) ? end : from + 1 + random.below(end - from) };
    }),
  ];
  const resyncs = steps.map((_, index) => index).filter(() => random.strikes(0.1));
  return { seed, lead, initial, steps, faults, resyncs };
}

/** Picks up to three further faults. With all of them at once, nothing would ever be written, and little tested. */
function companions(random: Random, lead: string): string[] {
  const onlyLossless = FAULTS[lead].lossless && random.strikes(0.5);
  const weighted = Object.entries(FAULTS)
    .filter(([name, { lossless }]) => name !== lead && (lossless || !onlyLossless))
    .flatMap(([name, { weight = 3 }]) => Array(weight).fill(name));
  return [...new Set(Array.from({ length: 1 + random.below(3) }, () => random.pick(weighted)))];
}

export function describePlan({ initial, steps, faults, resyncs }: Plan): string {
  const start = Object.entries(initial).flatMap(([key, value]) => (value ? `    ${key} ${JSON.stringify(value)}` : []));
  const timed = faults.filter(({ name }) => name !== RESTORE);
  const turns = (index: number) => [
    ...timed.filter(({ from, until }) => until === index && from < index).map(({ name }) => `       end: ${name}`),
    ...timed.filter(({ from }) => from === index).map(({ name }) => `     FAULT: ${name}`),
  ];
  const lines = steps.flatMap((step, index) => [
    ...turns(index),
    ...(resyncs.includes(index) ? ["     resync"] : []),
    `${String(index).padStart(3)}. ${describeStep(step)}, then ${step.pauseMs} ms`,
  ]);
  return ["At the start:", ...start, "History:", ...lines, ...turns(steps.length)].join("\n");
}
