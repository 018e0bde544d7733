import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { pods as podResource } from "../../../shared/kube/objects.ts";
import { eventually, expect, ingress, probe, service, slice, test } from "../../support/index.ts";
import { metricsOf, reloadsOf, startLoad, workerPid } from "../../support/traffic.ts";

const SHOP = "shop.example.com/";
const shop = ingress("shop", { "/": "web" });

const pods = (cluster, count, options?) =>
  Promise.all(Array.from({ length: count }, () => cluster.pod("web", options)));
const addresses = (some) => new Set(some.map(({ address }) => address));

/** Who answers a number of requests. */
function answering(cluster, requests = 60, url = SHOP) {
  return probe(async () => {
    const seen = new Set();
    for (let count = 0; count < requests; count++) {
      const { status, echo } = await cluster.get(url);
      seen.add(echo?.pod ?? status);
    }
    return seen;
  });
}

test("each request of one connection is balanced, and pods change with no reload, event or function", async ({
  cluster,
}) => {
  const [a, b, c, d, e] = await pods(cluster, 5);
  await cluster.apply(
    service("web"),
    slice("web", [a, b, c], { name: "one" }),
    slice("web", [c, d, e], { name: "two" }),
    shop,
  );
  await cluster.settled();
  await cluster.cloud.idle();
  const load = startLoad(cluster, SHOP, { clients: 1 });
  await load.more(600);
  const { byPod, answered } = await load.stop();
  expect(new Set(byPod.keys())).toEqual(addresses([a, b, c, d, e]));
  for (const count of byPod.values()) expect(Math.abs(count / answered - 0.2)).toBeLessThan(0.085);

  const activity = async () => [
    reloadsOf(cluster),
    (await cluster.cloud.events()).length,
    (await cluster.cloud.invocations()).length,
  ];
  const before = await activity();
  await cluster.delete(slice("web", [], { name: "two" }));
  await cluster.apply(slice("web", [a, { ...b, ready: false }, d], { name: "one" }));
  await expect(answering(cluster)).toBecome(addresses([a, d]));
  expect(await activity()).toEqual(before);
});

test("a terminating pod is used while it is alone; no usable pod is 503; no slice is the ClusterIP", async ({
  cluster,
}) => {
  const [old, fresh] = await pods(cluster, 2);
  const leaving = { ...old, terminating: true, serving: true };
  const [web] = await cluster.apply(service("web"), slice("web", [leaving]), shop);
  await expect(answering(cluster, 10)).toBecome(addresses([old]));
  await cluster.apply(slice("web", [leaving, fresh]));
  await expect(answering(cluster, 30)).toBecome(addresses([fresh]));
  await cluster.apply(
    slice("web", [
      { ...old, terminating: true },
      { ...fresh, ready: false },
    ]),
  );
  await expect(cluster.get(SHOP)).toAnswer(503);
  await cluster.delete(slice("web", []));
  await expect(answering(cluster, 5)).toBecome(new Set([web.spec.clusterIP]));
});

test("a named target port comes from the slices, and pods that disagree on it are reached by the ClusterIP", async ({
  cluster,
}) => {
  const [old, fresh] = [await cluster.pod("web", { port: 3000 }), await cluster.pod("web", { port: 4000 })];
  const [web] = await cluster.apply(service("web", { targetPort: "app" }), slice("web", [old], { name: "old" }), shop);
  await expect(answering(cluster, 5)).toBecome(addresses([old]));
  await cluster.apply(slice("web", [fresh], { name: "fresh" }));
  await expect(answering(cluster, 10)).toBecome(new Set([web.spec.clusterIP]));
  await cluster.delete(slice("web", [], { name: "old" }));
  await expect(answering(cluster, 5)).toBecome(addresses([fresh]));
});

test("IPv6 pods serve, few or many, and a dual-stack pod counts once", async ({ cluster }) => {
  const [six, four] = [await pods(cluster, 8, { family: 6 }), await pods(cluster, 2)];
  await cluster.apply(service("web"), slice("web", six.slice(0, 2), { name: "six" }), shop);
  await expect(answering(cluster, 30)).toBecome(addresses(six.slice(0, 2)));
  await cluster.apply(slice("web", six, { name: "six" }));
  await expect(answering(cluster, 100)).toBecome(addresses(six));
  await cluster.apply(slice("web", four, { name: "four" }));
  await expect(answering(cluster, 30)).toBecome(addresses(four));
});

test("a headless Service is balanced too, over hundreds of pods", async ({ cluster }) => {
  const many = await pods(cluster, 300);
  const slices = [0, 100, 200].map((from) => slice("web", many.slice(from, from + 100), { name: `web-${from}` }));
  await cluster.apply(service("web", { spec: { clusterIP: "None" } }), slices, shop);
  await expect(cluster.get(SHOP)).toBeServedBy("web");
  const load = startLoad(cluster, SHOP);
  await eventually(() => expect(load.result.byPod.size).toBe(300));
  expect((await load.stop()).lost).toEqual([]);
  await cluster.delete(slices);
  await expect(cluster.get(SHOP)).toAnswer(503);
});

test("a refused connection is retried on another pod, with its body; a request that a pod saw is not", async ({
  cluster,
}) => {
  const [alive] = await pods(cluster, 1);
  await cluster.apply(service("web"), slice("web", [alive, cluster.podAddress()]), shop);
  await expect(cluster.get(SHOP)).toBeServedBy("web");
  for (let count = 0; count < 50; count++)
    expect((await cluster.get(SHOP, { body: "order" })).echo?.body).toBe("order");

  const crashing = await pods(cluster, 2, { backend: (request) => request.socket.destroy() });
  await cluster.apply(slice("web", crashing));
  await expect(cluster.get(SHOP)).toAnswer(502);
  const seen = () => crashing[0].requests + crashing[1].requests;
  const before = seen();
  await cluster.get(SHOP, { body: "order" });
  await cluster.get(SHOP);
  expect(seen()).toBe(before + 2);
});

test("a client with an affinity cookie stays on its pod, until that pod refuses", async ({ cluster }) => {
  const both = await pods(cluster, 2);
  const annotations = { "nginx.ingress.kubernetes.io/affinity": "cookie" };
  await cluster.apply(service("web"), slice("web", both), ingress("shop", { "/": "web" }, { annotations }));
  await cluster.settled();
  const first = await cluster.get(SHOP);
  const again = cluster.get(SHOP, { headers: { cookie: first.headers["set-cookie"][0].split(";")[0] } });
  for (let count = 0; count < 10; count++) expect((await again).echo.pod).toBe(first.echo.pod);
  const [chosen, other] = both[0].address === first.echo.pod ? both : both.reverse();
  await chosen.close();
  await eventually(async () => expect((await again).echo.pod).toBe(other.address));
  for (let count = 0; count < 10; count++) expect((await again).echo.pod).toBe(other.address);
});

test("the annotation service-upstream, and the option serviceUpstream, dial the ClusterIP", async ({ cluster }) => {
  const [behind, annotations] = [await pods(cluster, 1), { "nginx.ingress.kubernetes.io/service-upstream": "true" }];
  const [web] = await cluster.apply(
    service("web"),
    slice("web", behind),
    shop,
    ingress("mesh", { "/": "web" }, { annotations }),
  );
  await expect(answering(cluster, 5, "mesh.example.com/")).toBecome(new Set([web.spec.clusterIP]));
  await expect(answering(cluster, 5)).toBecome(addresses(behind));
  await cluster.setOptions({ serviceUpstream: true });
  await expect(answering(cluster, 10)).toBecome(new Set([web.spec.clusterIP]));
});

test("a rolling update of ten pods under load loses nothing, with AWS down", async ({ cluster }) => {
  const current = await pods(cluster, 10);
  await cluster.apply(service("web", { backend: false }), slice("web", current), shop);
  await expect(cluster.get(SHOP)).toBeServedBy("web");
  cluster.process("cloud").freeze();
  const load = startLoad(cluster, SHOP, { body: "order" });
  for (const old of [...current]) {
    const [fresh] = await pods(cluster, 1);
    current.splice(current.indexOf(old), 1, fresh);
    await cluster.apply(slice("web", [...current, { ...old, terminating: true, serving: true }]));
    await eventually(() => expect(fresh.requests).toBeGreaterThan(0));
    await load.more(30);
    // The pod stops listening and ends its idle connections. Requests in progress may finish.
    old.server.close();
  }
  expect((await load.stop()).lost).toEqual([]);
});

test("a dead or hung worker is replaced under load, with no reload and no lost request", async ({ cluster }) => {
  const [few, many] = [await pods(cluster, 2), await pods(cluster, 8)];
  await cluster.apply(service("web"), slice("web", few), service("big"), slice("big", many));
  await cluster.apply(ingress("shop", { "/": "web", "/big": "big" }));
  await cluster.settled();
  const before = [cluster.process("sidecar").pid, reloadsOf(cluster)];
  const loads = [SHOP, `${SHOP}big`].map((url) => startLoad(cluster, url, { clients: 2, pauseMs: 5 }));
  for (const [index, signal] of ["SIGKILL", "SIGSTOP"].entries()) {
    const worker = workerPid(cluster);
    process.kill(worker, signal);
    await expect(cluster.get("localhost/healthz", { port: cluster.ports.metrics })).toAnswer(200);
    await eventually(() => expect([0, worker]).not.toContain(workerPid(cluster)));
    const serving = few[index];
    await cluster.apply(slice("web", [serving]));
    await expect(answering(cluster, 10)).toBecome(addresses([serving]));
  }
  for (const load of loads) expect((await load.stop()).lost).toEqual([]);
  expect([cluster.process("sidecar").pid, reloadsOf(cluster)]).toEqual(before);
  expect(await metricsOf(cluster)).toMatch(/^forecaddie_sidecar_restarts_total [2-9]/m);
});

test("while the whole sidecar is away, traffic goes through the ClusterIP", async ({ cluster }) => {
  const behind = await pods(cluster, 1);
  const [web] = await cluster.apply(service("web"), slice("web", behind), shop);
  await cluster.settled();
  const reloads = reloadsOf(cluster);
  await cluster.process("sidecar").stop();
  expect(await answering(cluster, 5)).toEqual(new Set([web.spec.clusterIP]));
  cluster.process("sidecar").start();
  await expect(answering(cluster, 5)).toBecome(addresses(behind));
  await cluster.apply(ingress("other", { "/": "web" }));
  await cluster.settled();
  expect(reloadsOf(cluster)).toBe(reloads);
});

test("when the supervisor and its worker are frozen or killed together, traffic moves to the ClusterIP", async ({
  cluster,
}) => {
  // So many are looked up by DNS, which a frozen worker does not answer.
  const behind = await pods(cluster, 8);
  const [web] = await cluster.apply(service("web"), slice("web", behind), shop);
  await expect(answering(cluster, 100)).toBecome(addresses(behind));
  const both = [cluster.process("sidecar").pid, workerPid(cluster)];
  for (const pid of both) process.kill(pid, "SIGSTOP");
  try {
    const impatient = async () => (await cluster.get(SHOP, { timeout: 500 })).echo.pod;
    await expect(probe(impatient)).toBecome(web.spec.clusterIP);
  } finally {
    for (const pid of both) process.kill(pid, "SIGKILL");
  }
  await expect(answering(cluster, 100)).toBecome(addresses(behind));
});

test("the sidecar's liveness probe fails only while the supervisor is frozen", async ({ cluster }) => {
  await cluster.settled();
  const items = await cluster.kube.list(podResource, { namespace: "forecaddie" });
  const sidecar = items.flatMap(({ spec }) => spec.initContainers ?? []).find(({ name }) => name === "sidecar");
  const { pid } = cluster.process("sidecar");
  const runDirectory = /--run-dir=([^\0]+)/.exec(readFileSync(`/proc/${pid}/cmdline`, "utf8"))[1];
  const [program, ...args] = sidecar.livenessProbe.exec.command;
  const local = args.map((argument) => argument.replaceAll("/run/forecaddie", runDirectory));
  const exitCode = async () => (await once(spawn(program, local), "exit"))[0];
  process.kill(workerPid(cluster), "SIGKILL");
  await expect(probe(exitCode)).toBecome(0);
  process.kill(pid, "SIGSTOP");
  await expect(probe(exitCode))
    .toBecome(1)
    .finally(() => process.kill(pid, "SIGCONT"));
});
