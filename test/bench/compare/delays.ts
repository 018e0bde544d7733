// How long changes take to reach requests.
import { Agent } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { median, quiet } from "./machine.ts";
import { ask, askAgain, served, servedSecurely } from "./traffic.ts";
import { PER_NAMESPACE, range } from "./workload.ts";

const MOVES = 5;
const BURST_SECONDS = 16;
const BURST_EDITS_A_SECOND = 50;
/** The forwarder sends a change at once only after a quiet spell, which uses no CPU and so cannot be seen. */
const QUIET_SPELL_MS = 300;

async function calm() {
  await sleep(QUIET_SPELL_MS);
  await quiet();
}

/** Brings the cluster to its size, and waits until every new host answers, and some over HTTPS too. */
export async function grow(subject, { size, signal }) {
  await subject.workload.learnStatus?.();
  const [added, reloads] = [range(subject.workload.size, size), subject.reloads?.().length];
  const started = performance.now();
  await subject.workload.growTo(size);
  const seeded = performance.now();
  for (const n of added.toReversed()) await served(subject, n, signal);
  for (const n of added.filter((it) => it % 100 === 99)) await servedSecurely(subject, n, signal);
  const ended = performance.now();
  await subject.idle?.();
  return {
    served: size,
    seedingSeconds: (seeded - started) / 1000,
    seconds: (ended - started) / 1000,
    reloads: subject.reloads?.().slice(reloads).length,
  };
}

/** For an HTTPRoute, it also times the status. */
async function timeNewIngress(subject, n: number, signal: AbortSignal) {
  const status = await subject.workload.watchStatus?.(n, signal);
  const started = performance.now();
  const elapsed = () => performance.now() - started;
  const serve = async () => {
    await subject.workload.create(n);
    await served(subject, n, signal);
    const ms = elapsed();
    await servedSecurely(subject, n, signal);
    return { ms, secureMs: elapsed() };
  };
  const [times, statusMs] = await Promise.all([serve(), status?.accepted.then(elapsed)]);
  return { ...times, statusMs };
}

function summarize(samples) {
  return {
    medianMs: median(samples, ({ ms }) => ms),
    slowestMs: Math.max(...samples.map(({ ms }) => ms)),
    secureMs: median(samples, ({ secureMs }) => secureMs),
    statusMs: median(samples, ({ statusMs }) => statusMs),
  };
}

/** From just before an Ingress is created, on a calm cluster that has its Services and Secret, to its first 200. */
export async function newIngress(subject, { samples, signal }) {
  const taken = [];
  for (const n of await subject.workload.newcomers(samples + 1)) {
    await calm();
    taken.push(await timeNewIngress(subject, n, signal));
  }
  // The first only warms up.
  return summarize(taken.slice(1));
}

/** The same, once a second, while another namespace edits its Ingresses without pause. */
export async function duringBurst(subject, { size, signal }) {
  const newcomers = await subject.workload.newcomers(BURST_SECONDS - 2);
  await calm();
  const edited = Math.min(size, PER_NAMESPACE);
  const edit = (at) => sleep((1000 * at) / BURST_EDITS_A_SECOND).then(() => subject.workload.move(at % edited));
  const sample = (n, at) => sleep(1000 * (at + 1)).then(() => timeNewIngress(subject, n, signal));
  const [taken] = await Promise.all([
    Promise.all(newcomers.map(sample)),
    ...range(0, BURST_SECONDS * BURST_EDITS_A_SECOND).map(edit),
  ]);
  for (const n of range(0, edited)) await served(subject, n, signal, subject.workload.podsOfApi(n));
  return summarize(taken);
}

/** Moves a host to another Service several times. `overlapMs` is the longest that old answers followed a new one. */
export async function lastOldAnswer(subject, { signal }) {
  const moves = [];
  for (let move = 0; move < MOVES; move++) moves.push(await timeMove(subject, signal));
  return {
    firstNewMs: median(moves, ({ firstNew }) => firstNew),
    lastOldMs: median(moves, ({ lastOld }) => lastOld),
    overlapMs: Math.max(0, ...moves.map(({ firstNew, lastOld }) => lastOld - firstNew)),
  };
}

/** Two clients, one with keep-alive, ask until there is a new answer and a second has passed with no old one. */
async function timeMove(subject, signal: AbortSignal) {
  await calm();
  const agent = new Agent({ keepAlive: true });
  await askAgain(subject, 0, agent);
  const started = performance.now();
  const elapsed = () => performance.now() - started;
  const pods = await subject.workload.move(0);
  const times = { firstNew: undefined, lastOld: elapsed() };
  const keepAsking = async (once) => {
    while (times.firstNew === undefined || elapsed() - times.lastOld < 1000) {
      if (pods.includes((await once()).body)) times.firstNew ??= elapsed();
      else times.lastOld = elapsed();
      await sleep(5, undefined, { signal });
    }
  };
  await Promise.all([keepAsking(() => askAgain(subject, 0, agent)), keepAsking(() => ask(subject, 0))]);
  agent.destroy();
  return times;
}
