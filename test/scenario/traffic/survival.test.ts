import { gzipSync } from "node:zlib";
import { readReports } from "../../../shared/installation/reports.ts";
import { CONFIG_NAME, LOADED_NAME } from "../../../shared/kube/names.ts";
import { configMaps, leases } from "../../../shared/kube/objects.ts";
import {
  ANNOTATIONS,
  DECOMPRESSED_LIMIT_BYTES,
  decodePublished,
  encodePublished,
  pack,
} from "../../../shared/protocol/published.ts";
import { encodeReport } from "../../../shared/protocol/report.ts";
import { expect, ingress, probe, service, slice, test, tlsSecret } from "../../support/index.ts";
import { metricsOf, reloadsOf } from "../../support/traffic.ts";

const SHOP = "https://shop.example.com/";

/** Serves one Ingress, then stops AWS, so that nothing repairs what a test does to the published config. */
async function serveWithoutAws(cluster) {
  await cluster.apply(service("web", { pods: 1 }), tlsSecret("shop", "shop.example.com"));
  await cluster.apply(ingress("shop", { "/": "web" }, { tls: "shop" }));
  await cluster.settled();
  await cluster.cloud.idle();
  cluster.process("cloud").freeze();
  const key = { namespace: cluster.namespace, name: CONFIG_NAME };
  const good = decodePublished(await cluster.kube.get(configMaps, key));
  const publish = (content) => cluster.kube.replace(configMaps, { metadata: key, ...content });
  const withHandler = (handler) => {
    const document = JSON.parse(good.json);
    document.caddy.apps.http.servers.ingress.routes.unshift({ handle: [handler] });
    return encodePublished(pack(JSON.stringify(document), good.format, good.hosts));
  };
  return { key, good, publish, withHandler };
}

const reportOf = (cluster, name = cluster.podName) =>
  probe(async () => (await readReports(cluster)).find(({ pod }) => pod === name));
const errorOf = (cluster, name?) => probe(async () => (await reportOf(cluster, name))?.error);

test("a running pod keeps serving through every kind of bad config, and says why", async ({ cluster }) => {
  const { key, good, publish, withHandler } = await serveWithoutAws(cluster);
  const reloads = reloadsOf(cluster);
  const bomb = gzipSync(Buffer.alloc(DECOMPRESSED_LIMIT_BYTES + 1)).toString("base64");
  const faults = [
    [withHandler({ handler: "map", mappings: [{ input_regexp: "(" }] }), "was refused: .*compiling regexp"],
    [withHandler({ handler: "file_server" }), 'the handler "file_server", which the sidecar does not allow'],
    [encodePublished({ ...good, format: 99 }), "in format 99, and this release reads format 1"],
    [encodePublished({ ...good, body: good.body.slice(0, 40) }), "gzip is damaged"],
    [encodePublished({ ...good, body: bomb }), "over the limit"],
    [encodePublished(pack("[]", 1)), "lacks a part of its format"],
  ];
  for (const [content, cause] of faults) {
    await publish(content);
    await expect(errorOf(cluster)).toMention(new RegExp(cause));
    expect(await reportOf(cluster)).toMatchObject({
      digest: good.digest,
      refusedDigest: content.data["config.digest"],
    });
    expect((await cluster.get(SHOP)).echo.pod).toMatch(/^10\.244/);
  }
  expect(await metricsOf(cluster)).toMatch(/^forecaddie_config_lag_seconds (?!0$).*^forecaddie_config_refused 1$/ms);
  await cluster.kube.delete(configMaps, key);
  await expect(errorOf(cluster)).toMention("does not exist");
  await cluster.kube.create(configMaps, {
    metadata: { ...key, annotations: { [ANNOTATIONS.probe]: "ping" } },
    ...encodePublished(good),
  });
  await expect(probe(async () => (await reportOf(cluster)).probe)).toBecome("ping");
  await expect(errorOf(cluster)).toBecome(undefined);
  expect(reloadsOf(cluster)).toBe(reloads);
});

test("the report of a pod that has left Caddy's Service, as an evicted one has, does not count", async ({
  cluster,
}) => {
  const { namespace, podName } = cluster;
  await cluster.apply({
    apiVersion: leases.apiVersion,
    kind: "Lease",
    ...encodeReport({ namespace, name: "evicted" }, { formats: [1] }, new Date()),
  });
  expect((await readReports(cluster)).map(({ pod }) => pod)).toEqual(["evicted", podName]);
  const endpoints = [{ addresses: ["10.244.9.9"], conditions: { ready: false }, targetRef: { name: podName } }];
  await cluster.apply({ ...slice("forecaddie", ["10.244.9.9"], { namespace, name: "more-pods" }), endpoints });
  expect((await readReports(cluster)).map(({ pod }) => pod)).toEqual([podName]);
});

test("with AWS down, new pods start from the published config, or else from the last good one", async ({ cluster }) => {
  const { key, good, publish, withHandler } = await serveWithoutAws(cluster);
  const spoilers = [
    [() => {}, undefined],
    [() => publish(withHandler({ handler: "vars", "@id": [] })), "was refused"],
    [() => publish(encodePublished({ ...good, format: 99 })), "format 99"],
    [() => cluster.kube.delete(configMaps, key), "does not exist"],
  ];
  for (const [spoil, cause] of spoilers) {
    await spoil();
    const pod = await cluster.startCaddyPod();
    await pod.ready();
    expect((await pod.get(SHOP)).echo.pod).toMatch(/^10\.244/);
    await expect(probe(async () => (await reportOf(cluster, pod.name))?.digest)).toBecome(good.digest);
    expect(await errorOf(cluster, pod.name)).toEqual(cause && expect.stringContaining(cause));
    await pod.stop("SIGKILL");
  }
});

test("a pod is ready only once it has a config", async ({ cluster }) => {
  const { key, good } = await serveWithoutAws(cluster);
  await cluster.process("sidecar").stop();
  for (const name of [CONFIG_NAME, LOADED_NAME]) await cluster.kube.delete(configMaps, { ...key, name });
  const pod = await cluster.startCaddyPod();
  await expect(errorOf(cluster, pod.name)).toMention("does not exist");
  await expect(pod.probe()).rejects.toThrow("fetch failed");
  await cluster.kube.create(configMaps, { metadata: key, ...encodePublished(good) });
  await pod.ready();
  await expect(pod.get(SHOP)).toBeServedBy("web");
});

test("a restarted Caddy gets its config, certificates and pods back, even with the API server away", async ({
  cluster,
}) => {
  await serveWithoutAws(cluster);
  cluster.process("apiserver").freeze();
  await cluster.process("caddy").kill();
  await expect(cluster.get(SHOP)).toBeServedBy("web");
  expect((await cluster.get(SHOP)).echo.pod).toMatch(/^10\.244/);
});
