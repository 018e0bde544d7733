// The figures in docs/traffic.md. Run: test/support/isolate node test/bench/data-plane.ts [PART…]
import { once } from "node:events";
import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket, WebSocketServer } from "ws";
import { ingress, service, slice } from "../support/builders.ts";
import { until } from "../support/probe.ts";
import { temporaryDirectory } from "../support/programs.ts";
import { startStack } from "../support/stack.ts";
import { reloadsOf, workerPid } from "../support/traffic.ts";
import { median } from "./compare/machine.ts";
import { load } from "./compare/traffic.ts";
import { startPods, Workload } from "./compare/workload.ts";

const HOSTS = Number(process.env.HOSTS ?? 1000);
const CHANGES = Number(process.env.CHANGES ?? 15);
const SECONDS = Number(process.env.LOAD_SECONDS ?? 3);
const SHOP = "shop.example.com";

const dir = temporaryDirectory();
const stack = await startStack({
  values: { options: { updateStatus: false, sslRedirect: false } },
});
const [cluster] = stack.clusters;

const CLOSELY = { interval: 5 };

async function reload() {
  const before = reloadsOf(cluster);
  await cluster.setOptions({ maxResponseDuration: `${before + 1}h` });
  await until(() => reloadsOf(cluster) > before, "Caddy did not reload", CLOSELY);
}

/** What clients of a small and of a large Service see while the worker is replaced. */
async function faults() {
  const [{ spec }] = await cluster.apply(service("web", { pods: 2 }), service("big", { pods: 10 }));
  await cluster.apply(ingress("shop", { "/": "web", "/big": "big" }));
  await cluster.settled();
  for (const [fault, signal] of Object.entries({ killed: "SIGKILL", frozen: "SIGSTOP" })) {
    // The supervisor delays the replacement of a worker that is under a second old.
    await sleep(1500);
    const [worker, started] = [workerPid(cluster), performance.now()];
    const isReplaced = () => ![0, worker].includes(workerPid(cluster));
    const replaced = until(isReplaced, "The worker was not replaced", CLOSELY).then(() => performance.now() - started);
    process.kill(worker, signal);
    const watch = async (path: string) => {
      const seen = { failed: 0, slowestMs: 0, lastOnClusterIpMs: 0 };
      while (performance.now() - started < 3500) {
        const sent = performance.now();
        const { echo } = await cluster.get(SHOP + path).catch(() => ({}));
        seen.slowestMs = Math.max(seen.slowestMs, Math.round(performance.now() - sent));
        if (!echo) seen.failed++;
        else if (echo.pod.startsWith(spec.clusterIP.slice(0, 6))) seen.lastOnClusterIpMs = Math.round(sent - started);
        await sleep(5);
      }
      return JSON.stringify(seen);
    };
    const [small, large] = await Promise.all(["/", "/big"].map(watch));
    console.log(`Worker ${fault}: replaced after ${Math.round(await replaced)} ms; 2 pods ${small}; 10 pods ${large}`);
  }
}

const workload = new Workload(cluster.plane);

async function populate() {
  await workload.growTo(HOSTS);
  await cluster.settled();
}

/** What metrics and access logs cost in requests a second. The settings take turns, and each gives its median. */
async function throughput() {
  await populate();
  const pods = await startPods(dir);
  const rate = async (seconds) => (await load(cluster, { dir, hosts: HOSTS, seconds })).perSecond;
  const rates = { defaults: [], metrics: [], accessLogs: [] };
  try {
    for (let round = 0; round < 3; round++) {
      for (const [setting, measured] of Object.entries(rates)) {
        await cluster.setOptions({ metrics: setting === "metrics", accessLogs: setting === "accessLogs" });
        await cluster.settled();
        await rate(1);
        measured.push(await rate(SECONDS));
      }
    }
  } finally {
    await pods.stop();
    await cluster.setOptions({ metrics: false, accessLogs: false });
  }
  for (const [setting, measured] of Object.entries(rates)) {
    console.log(`${HOSTS} hosts, ${setting}: ${median(measured)} requests/s`);
  }
}

/** Caddy's live heap while a WebSocket holds each of many old configs. */
async function held() {
  await populate();
  const pod = await cluster.pod("web");
  new WebSocketServer({ server: pod.server });
  await cluster.apply(service("web"), slice("web", [pod]), ingress("shop", { "/": "web" }));
  await cluster.settled();
  const heap = async () => {
    const { body } = await cluster.get("localhost/debug/pprof/heap?gc=1&debug=1", { socketPath: cluster.caddyAdmin });
    return (Number(/HeapAlloc = (\d+)/.exec(body)[1]) / 2 ** 20).toFixed(1);
  };
  const [before, sockets] = [await heap(), []];
  for (let change = 0; change < CHANGES; change++) {
    sockets.push(new WebSocket(`ws://127.0.0.1:${cluster.http}/`, { headers: { host: SHOP } }));
    await once(sockets.at(-1), "open");
    await reload();
    await cluster.loaded();
  }
  const holding = await heap();
  for (const socket of sockets) socket.terminate();
  await sleep(1000);
  await heap();
  console.log(
    `${HOSTS} hosts, live heap: ${before} MB; holding ${CHANGES} configs ${holding} MB; released ${await heap()} MB`,
  );
}

const parts = { faults, throughput, held };
try {
  for (const name of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(parts)) await parts[name]();
} finally {
  await stack.stop();
  for (const path of [dir, stack.dir]) rmSync(path, { recursive: true, force: true });
}
process.exit();
