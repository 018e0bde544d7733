import { published, setBalancer } from "../../support/config.ts";
import { expect, ingress, refusal, service, testWith } from "../../support/index.ts";

const test = testWith({ proxy: true });
const configWrite = { caller: "functions", method: "PUT", path: /forecaddie-config$/ };
const statusWrite = { caller: "functions", method: "PATCH", path: /\/status$/ };
const shop = (backend) => ingress("shop", { "/": backend });

/** Serves `shop` from `a`, and then leaves every invocation to the test. */
async function byHand(cluster) {
  await cluster.apply(service("a"), service("b"), service("c"), shop("a"));
  await expect(cluster.status("shop")).toBecome(["127.0.0.1"]);
  await cluster.settled();
  await cluster.process("forwarder").stop();
  await cluster.cloud.idle();
}

test("a late writer's config is refused, and it starts over", async ({ cluster }) => {
  // With this many hosts the index has shards, so that a key which came and went leaves a trace in it.
  await cluster.apply(ingress("many", { "/": "a" }, { hosts: Array.from({ length: 200 }, (_, n) => `h${n}.test`) }));
  await byHand(cluster);
  const held = cluster.proxy.hold(configWrite);
  await cluster.apply(shop("b"));
  const late = cluster.invoke("reconcile-config");
  const write = await held.arrived;
  await cluster.apply(shop("c"));
  await cluster.invoke("reconcile-config");
  const { resourceVersion } = (await cluster.read(published)).metadata;

  held.release();
  expect((await late).clusters[0].changed).toBe(false);
  expect(write.status).toBe(409);
  expect((await cluster.read(published)).metadata.resourceVersion).toBe(resourceVersion);
  await expect(cluster.get("shop.example.com/")).toBeServedBy("c");
});

test("an invocation that stalls on its inputs has already read what it would overwrite", async ({ cluster }) => {
  await byHand(cluster);
  const held = cluster.proxy.hold({ caller: "functions", path: /\/ingresses$/ }, "after");
  await cluster.apply(shop("b"));
  const late = cluster.invoke("reconcile-config");
  await held.arrived;
  await cluster.apply(shop("c"));
  await cluster.invoke("reconcile-config");
  const { resourceVersion } = (await cluster.read(published)).metadata;
  held.release();
  await late;
  expect((await cluster.read(published)).metadata.resourceVersion).toBe(resourceVersion);
});

test("an edit that is undone while its config is being written does not stay", async ({ cluster }) => {
  await byHand(cluster);
  const { data } = await cluster.read(published);
  const held = cluster.proxy.hold(configWrite);
  await cluster.apply(shop("b"));
  const late = cluster.invoke("reconcile-config");
  const write = await held.arrived;
  await cluster.apply(shop("a"));
  expect((await cluster.invoke("reconcile-config")).clusters[0].changed).toBe(false);

  held.release();
  await late;
  expect(write.status).toBe(200);
  expect((await cluster.read(published)).data["config.digest"]).toBe(data["config.digest"]);
});

test("a late writer's status is refused", async ({ cluster }) => {
  await byHand(cluster);
  const held = cluster.proxy.hold(statusWrite);
  await setBalancer(cluster, { ip: "192.0.2.1" });
  const late = cluster.invoke("sync-status");
  const write = await held.arrived;
  await setBalancer(cluster, { ip: "192.0.2.2" });
  await cluster.invoke("sync-status");
  held.release();
  await late;
  expect(write.status).toBe(409);
  expect(await cluster.status("shop")).toEqual(["192.0.2.2"]);
});

test("an address that is undone while its status is being written does not stay", async ({ cluster }) => {
  await byHand(cluster);
  const held = cluster.proxy.hold(statusWrite);
  await setBalancer(cluster, { ip: "192.0.2.1" });
  const late = cluster.invoke("sync-status");
  const write = await held.arrived;
  await setBalancer(cluster, { ip: "127.0.0.1" });
  expect((await cluster.invoke("sync-status")).clusters[0].changed).toBe(false);
  held.release();
  await late;
  expect(write.status).toBe(200);
  expect(await cluster.status("shop")).toEqual(["127.0.0.1"]);
});

test("a listing that fails after its first page is an error, and publishes nothing", async ({ cluster }) => {
  await byHand(cluster);
  const before = await cluster.read(published);
  cluster.proxy.intercept({ caller: "functions", path: /\/ingresses$/ }, async ({ query }, forward) => {
    if (query.continue) return refusal(410);
    const answer = await forward();
    const page = JSON.parse(answer.body);
    return {
      ...answer,
      body: JSON.stringify({ ...page, items: [], metadata: { ...page.metadata, continue: "next" } }),
    };
  });
  await expect(cluster.invoke("reconcile-config")).rejects.toThrow("410");
  expect(await cluster.read(published)).toEqual(before);
});
