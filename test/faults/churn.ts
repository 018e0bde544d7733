import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ingress, service, slice, tlsSecret } from "../support/builders.ts";
import { eventually } from "../support/probe.ts";
import { descendants, residentMb } from "../support/processes.ts";
import { drawHistory } from "./history.ts";
import { Random } from "./random.ts";
import { startFixtures, World } from "./world.ts";

const STEP_MS = 1000;
const SAMPLE_MS = 5000;
const COLUMNS = 12;
/** Each step also creates objects with new names, to expose leaks. They are deleted this many steps later. */
const PASSING = 20;

/** Changes a cluster without pause, with the bus down for the middle half. Returns whether memory held steady. */
export async function churn(minutes: number): Promise<boolean> {
  const fixtures = await startFixtures();
  const world = await World.start(fixtures, {
    timeScale: 1,
    schedule: true,
  });
  try {
    const samples = await play(world, minutes * 60_000);
    const rows = Object.entries(samples).map(([name, series]) => ({ name, series, grows: keepsGrowing(series) }));
    console.log(`Resident MB, in ${COLUMNS} equal stretches; the bus is down from the 4th to the 9th`);
    for (const { name, series, grows } of rows) {
      const cells = Array.from({ length: COLUMNS }, (_, at) => median(series, at / COLUMNS, (at + 1) / COLUMNS));
      console.log(name.padEnd(17), ...cells.map((mb) => (mb?.toFixed(0) ?? "-").padStart(4)), grows ? "GROWS" : "");
    }
    return !rows.some(({ grows }) => grows);
  } finally {
    await world.stack.stop();
    await fixtures.stop();
  }
}

async function play(world: World, durationMs: number) {
  const { cluster, cloud, fixtures } = world;
  const { initial, steps } = drawHistory(new Random(1), Math.ceil(durationMs / STEP_MS), { gateways: true });
  const passing = (n: number) => [
    service(`passing-${n}`, { backend: false }),
    slice(`passing-${n}`, fixtures.addresses.one.pods),
    tlsSecret(`passing-${n}`, fixtures.certificates.first),
    ingress(`passing-${n}`, { "/": `passing-${n}` }, { tls: `passing-${n}`, host: `passing-${n}.example.com` }),
  ];
  // Half the zone's names go at once when the bus returns.
  world.options.data.dnsDeleteLimitPercent = "100";
  await world.moveTo(initial);
  const samples = {};
  const { pids } = world.stack.describe();
  const started = Date.now();
  let [made, sampled] = [0, 0];
  for (let progress = 0; progress < 1; progress = (Date.now() - started) / durationMs) {
    await cloud.setFaults(progress >= 0.25 && progress < 0.75 ? { fail: { "events:PutEvents": 1 } } : {});
    await world.moveTo(steps[made].state);
    await cluster.apply(passing(made));
    await cluster.delete(passing(made++ - PASSING));
    if (Date.now() - sampled >= SAMPLE_MS) {
      sampled = Date.now();
      for (const [name, mb] of memory(cluster)) samples[name] = [...(samples[name] ?? []), { progress, mb }];
    }
    await sleep(Math.max(0, started + made * STEP_MS - Date.now()));
  }
  await world.moveTo(initial);
  await eventually(() => cluster.settled(), { timeout: 90_000 });
  const replaced = Object.entries(world.stack.describe().pids).filter(([name, pid]) => pid !== pids[name]);
  if (replaced.length > 0) throw new Error(`These died during the churn: ${replaced.map(([name]) => name)}`);
  console.log(`${made} rounds of 9 writes, after which the cluster converged`);
  return samples;
}

/** Resident MB by program. For a function with several containers, it is that of the largest. */
function memory(cluster): Map<string, number> {
  const sizes = new Map();
  for (const name of ["forwarder", "sidecar", "caddy", "cloud"]) {
    const { pid } = cluster.process(name);
    sizes.set(name, residentMb(pid));
    for (const child of descendants(pid)) {
      const program = programOf(child);
      if (program) sizes.set(program, Math.max(sizes.get(program) ?? 0, residentMb(child)));
    }
  }
  return sizes;
}

function programOf(pid: number): string | undefined {
  try {
    const words = readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0");
    return basename(
      words.findLast((word) => word.includes("/dist/")),
      ".mjs",
    );
  } catch {
    return undefined;
  }
}

/** Whether memory rises by over 5% from each third to the next, of the outage or of the whole run. */
function keepsGrowing(series): boolean {
  const rises = (from: number, length: number) => {
    const [first, second, third] = [0, 1, 2].map((n) =>
      median(series, from + (n * length) / 3, from + ((n + 1) * length) / 3),
    );
    return second > first * 1.05 && third > second * 1.05;
  };
  return rises(0.25, 0.5) || rises(0, 1);
}

function median(series, from: number, to: number): number | undefined {
  const sizes = series.filter(({ progress }) => progress >= from && progress < to).map(({ mb }) => mb);
  return sizes.sort((a, b) => a - b)[Math.floor(sizes.length / 2)];
}
