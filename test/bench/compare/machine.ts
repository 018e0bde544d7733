import { setTimeout as sleep } from "node:timers/promises";
import { cpuMs, descendants, programsOf, residentMb } from "../../support/processes.ts";

const SAMPLE_MS = 200;
/** The programs count as busy above this share of one core. An idle API server and etcd stay below it. */
const BUSY_SHARE = 0.2;

/** Waits, for at most `limitMs`, until the programs that we started have done the work of the last step. */
export async function quiet(limitMs = 20_000) {
  for (const end = Date.now() + limitMs; Date.now() < end; ) {
    const before = new Map(descendants(process.pid).map((pid) => [pid, cpuMs(pid)]));
    await sleep(SAMPLE_MS);
    const used = descendants(process.pid).reduce((sum, pid) => sum + cpuMs(pid) - (before.get(pid) ?? 0), 0);
    if (used <= BUSY_SHARE * SAMPLE_MS) return;
  }
}

/** Like `quiet`, but first waits out a reload's drain period, which uses no CPU and so cannot be seen. */
export async function calm() {
  await sleep(500);
  await quiet();
}

/** The memory of a process and its children, in MB. They all map the same program file, which is counted once. */
export function memoryOf(pid) {
  const pids = [pid, ...programsOf(pid)];
  const sizes = (field) => pids.map((each) => residentMb(each, field));
  const total = (field) => sizes(field).reduce((sum, size) => sum + size);
  const repeated = total("RssFile") - Math.max(...sizes("RssFile"));
  return { resident: total("VmRSS") - repeated, peak: total("VmHWM") - repeated, repeated };
}

export function quantile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1];
}

export function median(items, valueOfItem = (item) => item) {
  return quantile(items.map(valueOfItem), 0.5);
}
