// The limiter in the real sidecar, and what limited routes do without it.
import { eventually, expect, ingress, probe, service, test } from "../../support/index.ts";
import { withNginx } from "../../support/routes.ts";
import { metricsOf, startLoad, workerPid } from "../../support/traffic.ts";

const [TIGHT, WIDE, OPEN] = ["tight", "wide", "open"].map((name) => `http://${name}.example.com/`);

async function serve(cluster) {
  await cluster.apply(
    service("web"),
    withNginx("tight", { "limit-rpm": "1", "limit-burst-multiplier": "1" }),
    withNginx("wide", { "limit-rps": "10000" }),
    ingress("open", { "/": "web" }),
  );
  await cluster.settled();
}

const statusesOf = (cluster, ...urls: string[]) =>
  Promise.all(urls.map(async (url) => (await cluster.get(url)).status)).then((statuses) => statuses.sort());

test("refusals are counted, and no request is lost while a dead or hung worker is replaced", async ({ cluster }) => {
  await serve(cluster);
  expect(await statusesOf(cluster, TIGHT, TIGHT, TIGHT, TIGHT, TIGHT)).toEqual([200, 200, 503, 503, 503]);
  const sample = 'forecaddie_limited_requests_total{namespace="default",ingress="tight",limit="rate"} 3\n';
  await expect(probe(() => metricsOf(cluster))).toMention(sample);

  // The new worker must answer before it has read any config.
  cluster.process("apiserver").freeze();
  const load = startLoad(cluster, WIDE, { clients: 2, pauseMs: 5 });
  for (const signal of ["SIGKILL", "SIGSTOP"]) {
    const worker = workerPid(cluster);
    process.kill(worker, signal);
    await eventually(() => expect([0, worker]).not.toContain(workerPid(cluster)));
    await load.more(10);
  }
  expect((await load.stop()).lost).toEqual([]);
  expect(await statusesOf(cluster, TIGHT, TIGHT, TIGHT)).toEqual([200, 200, 503]);
});

test("while the whole sidecar is frozen or dead, only routes with a limit answer 503", async ({ cluster }) => {
  await serve(cluster);
  await expect(cluster.get(WIDE)).toBeServedBy("web");
  const sidecar = cluster.process("sidecar");
  sidecar.freeze();
  process.kill(workerPid(cluster), "SIGSTOP");
  expect(await Promise.all([statusesOf(cluster, WIDE, WIDE), statusesOf(cluster, OPEN)])).toEqual([[503, 503], [200]]);
  await sidecar.stop("SIGKILL");
  expect(await Promise.all([statusesOf(cluster, WIDE), statusesOf(cluster, OPEN)])).toEqual([[503], [200]]);
  sidecar.start();
  await expect(cluster.get(WIDE)).toBeServedBy("web");
});
