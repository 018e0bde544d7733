import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { pipeline } from "node:stream";
import { gzipSync } from "node:zlib";
import { parse } from "yaml";
import { REGISTRY } from "../../../infra/local/cloud/account.ts";
import { callAws } from "../../../infra/local/cloud/client.ts";
import { median, quiet, sum } from "./machine.ts";
import { served } from "./traffic.ts";

const MINUTES_A_MONTH = 43_800;
/** List prices in us-east-1, in dollars. */
const PRICE = { gigabyteSecond: 0.0000133334, request: 0.2e-6, event: 1e-6, logGigabyte: 0.5 };
/** Lambda gives a function one core at this size, and its share of one below it. */
const ONE_CORE_MB = 1769;
const RESYNCS = 3;
const CHANGES = 5;

async function resyncOnce(subject) {
  await subject.cloud.forget();
  await subject.cloud.fireSchedule();
  await subject.idle();
  return subject.cloud.invocations();
}

function requireSuccess(invocations) {
  const failure = invocations.find(({ error }) => error);
  if (failure) throw new Error(`${failure.function} failed: ${failure.error.errorMessage}`);
}

async function registryEntry({ stack }) {
  const { Parameter } = await callAws(stack.awsEndpoint, "AmazonSSM.GetParameter", { Name: `${REGISTRY}/local` });
  return JSON.parse(Parameter.Value);
}

function register({ stack }, name, entry) {
  const parameter = { Name: `${REGISTRY}/${name}`, Value: JSON.stringify(entry), Overwrite: true };
  return callAws(stack.awsEndpoint, "AmazonSSM.PutParameter", parameter);
}

/**
 * What resyncs take, the first of them in new containers, and the cost of a month of warm ones if Lambda's core is as
 * fast as this machine's. A function with less than one core is assumed to run slower in proportion, except `resync`,
 * which mostly waits. A share is the part of a function's time-out or memory that it needs at worst.
 */
export async function resync(subject) {
  const { provider, functions } = parse(readFileSync("serverless.yml", "utf8"), { logLevel: "silent", merge: true });
  await subject.cloud.cool();
  const all = [];
  for (let run = 0; run <= RESYNCS; run++) all.push(...(await resyncOnce(subject)));
  requireSuccess(all);
  const figures = {
    dollarsAMonth: (MINUTES_A_MONTH + MINUTES_A_MONTH / 5) * PRICE.event,
    timeShare: 0,
    memoryShare: 0,
  };
  for (const [name, runs] of Map.groupBy(all, (it) => it.function)) {
    const { memorySize, timeout } = { ...provider, ...functions[name] };
    const warmMs = median(runs.slice(1), (it) => it.durationMs);
    const slowestMs = Math.max(...runs.map((it) => it.durationMs));
    const peakMb = Math.max(...runs.map((it) => it.memoryMb));
    const slowdown = name === "resync" ? 1 : Math.max(1, ONE_CORE_MB / memorySize);
    const compute = (Math.ceil(warmMs * slowdown) / 1000) * (memorySize / 1024) * PRICE.gigabyteSecond;
    figures.dollarsAMonth +=
      MINUTES_A_MONTH * (compute + PRICE.request + (runs.at(-1).log.length / 2 ** 30) * PRICE.logGigabyte);
    figures.timeShare = Math.max(figures.timeShare, (slowestMs * slowdown) / (timeout * 1000));
    figures.memoryShare = Math.max(figures.memoryShare, peakMb / memorySize);
    figures[name] = { warmMs, slowestMs, peakMb };
  }
  return figures;
}

/** Every function's bundle, and the time from starting its process until it can take an event. */
export async function coldStarts(subject) {
  const figures = {};
  for (const name of ["reconcile-config", "sync-status", "resync", "inspect", "sync-dns", "federate"]) {
    const bundle = readFileSync(`dist/functions/${name}.mjs`);
    const starts = [];
    for (let run = 0; run < 3; run++) {
      await subject.cloud.cool();
      // Only the start is timed, so it does not matter if the function refuses this payload.
      await subject.cloud.invoke(name, { cluster: "local", dryRun: true }).catch(() => {});
      starts.push((await subject.cloud.invocations(name)).at(-1));
    }
    const coldMs = median(starts, (it) => it.initMs);
    figures[name] = {
      bundleKb: bundle.length / 1024,
      zippedKb: gzipSync(bundle).length / 1024,
      coldMs,
      firstRunMb: starts[0].memoryMb,
    };
  }
  return figures;
}

/** What warm functions read from the API server, counted on the wire by a relay in between. */
export async function bytesRead(subject, { signal }) {
  const entry = await registryEntry(subject);
  const [server, sockets] = [new URL(entry.server), []];
  const relay = createServer((client) => {
    const upstream = connect(Number(server.port), server.hostname);
    sockets.push(upstream);
    pipeline(client, upstream, client, () => {});
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  await register(subject, "local", { ...entry, server: `https://127.0.0.1:${relay.address().port}` });
  await subject.cloud.cool();
  const kilobytes = async (work) => {
    const total = () => sum(sockets, (socket) => socket.bytesRead);
    const before = total();
    await work();
    await subject.idle();
    return (total() - before) / 1024;
  };
  try {
    const resyncKb = await kilobytes(() => resyncOnce(subject));
    const changes = [];
    for (let n = 0; n < CHANGES; n++) {
      await quiet();
      changes.push(await kilobytes(async () => served(subject, n, signal, await subject.workload.move(n))));
    }
    return { changeKb: median(changes), mostKb: Math.max(...changes), resyncKb };
  } finally {
    await register(subject, "local", entry);
    await subject.cloud.cool();
    relay.close();
    // The steps that follow expect warm functions.
    await resyncOnce(subject);
  }
}

/** A simulated fleet: 100 registry entries that all lead to this one cluster. */
export async function fleetResync(subject) {
  const entry = await registryEntry(subject);
  const names = Array.from({ length: 99 }, (_, index) => `simulated-${index}`);
  for (const name of names) await register(subject, name, entry);
  await resyncOnce(subject);
  const started = performance.now();
  const invocations = await resyncOnce(subject);
  const seconds = (performance.now() - started - (await subject.cloud.quietMs())) / 1000;
  for (const name of names)
    await callAws(subject.stack.awsEndpoint, "AmazonSSM.DeleteParameter", { Name: `${REGISTRY}/${name}` });
  await subject.cloud.cool();
  await resyncOnce(subject);
  requireSuccess(invocations);
  return { seconds, invocations: invocations.length };
}
