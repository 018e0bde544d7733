import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { cpuMs, descendants, programFileOf, residentMb } from "../../support/processes.ts";

const SAMPLE_MS = 200;
/** The programs count as busy above this share of one core. Idle API servers stay below it. */
const BUSY_SHARE = 0.25;
/** An estimate of what the kernel keeps for each file, folder or link on tmpfs. */
const ENTRY_KB = 1;

/** Waits, for at most `limitMs`, until the programs that we started have done the work of the last step. */
export async function quiet(limitMs = 20_000) {
  for (const end = Date.now() + limitMs; Date.now() < end; ) {
    const before = new Map(descendants(process.pid).map((pid) => [pid, cpuMs(pid)]));
    await sleep(SAMPLE_MS);
    const used = sum(descendants(process.pid), (pid) => cpuMs(pid) - (before.get(pid) ?? 0));
    if (used <= BUSY_SHARE * SAMPLE_MS) return;
  }
}

/** The memory of a process and its descendants, in MB. A program file that several of them map is counted once. */
export function memoryOf(pid: number) {
  const pids = [pid, ...descendants(pid)];
  const mapped = Map.groupBy(pids, programFileOf);
  const repeated = sum([...mapped.values()], (sharers) => {
    const sizes = sharers.map((each) => residentMb(each, "RssFile"));
    return sum(sizes) - Math.max(...sizes);
  });
  const total = (field: string) => sum(pids, (each) => residentMb(each, field)) - repeated;
  return { resident: total("VmRSS"), peak: total("VmHWM"), repeated };
}

/** What the files in a folder on tmpfs take: their pages, and the kernel's inode and directory entry for each. */
export function filesIn(folder: string) {
  // du fails if a file goes while it counts, and still prints the sum.
  const du = (unit: string) => Number.parseInt(execFileSync("sh", ["-c", `du -s ${unit} "$0"/ 2>&- || :`, folder]), 10);
  const entries = du("--inodes");
  return { entries, mb: (du("-k") + entries * ENTRY_KB) / 1024 };
}

export function sum(items, valueOfItem = (item) => item): number {
  return items.reduce((total, item) => total + valueOfItem(item), 0);
}

export function median(items, valueOfItem = (item) => item): number {
  return items.map(valueOfItem).sort((a, b) => a - b)[(items.length - 1) >> 1];
}
