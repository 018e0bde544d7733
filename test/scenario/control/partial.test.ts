import { BUILD_LEASE_NAME } from "../../../shared/kube/names.ts";
import { configMaps, leases } from "../../../shared/kube/objects.ts";
import { SHARD_LABEL } from "../../../shared/shards/stored.ts";
import { published } from "../../support/config.ts";
import { expect, ingress, service, testWith } from "../../support/index.ts";
import { refusal } from "../../support/proxy.ts";
import { withNginx } from "../../support/routes.ts";

const test = testWith({ proxy: true });
const configWrite = { caller: "functions", method: "PUT", path: /forecaddie-config$/ };
const shop = (backend) => ingress("shop", { "/": backend });

/** The functions' requests for all objects of a kind. */
function listings(cluster) {
  const isListing = ({ path, query }) => /\/(ingresses|services|events)$/.test(path) && !query.fieldSelector;
  const gets = cluster.proxy.requests.filter(({ caller, method }) => caller === "functions" && method === "GET");
  return gets.filter(isListing).map(({ path }) => path.split("/").at(-1));
}

/** Serves these, and forgets the requests so far. `byHand` leaves every further invocation to the test. */
async function start(cluster, objects, { byHand = false } = {}) {
  await cluster.apply(service("a"), service("b"), ...objects);
  await cluster.settled();
  if (byHand) await cluster.process("forwarder").stop();
  await cluster.cloud.idle();
  cluster.proxy.requests = [];
}

/** Applies objects of one kind, and invokes reconcile-config as their event would. */
async function change(cluster, ...changed) {
  return announce(cluster, "reconcile-config", await cluster.apply(...changed));
}

async function announce(cluster, name, applied) {
  const [{ apiVersion, kind }] = applied;
  const objects = applied.map(({ metadata: { namespace, name, resourceVersion } }) => ({
    namespace,
    name,
    resourceVersion,
  }));
  const detail = { version: 1, apiVersion, kind, statusOnly: false, ownNamespace: false, objects };
  const event = { id: "1", source: "forecaddie.cluster.local", "detail-type": "Objects Changed", detail };
  return (await cluster.cloud.invoke(name, event)).clusters[0];
}

test("routes, status and Warnings follow a change with no listing", async ({ cluster }) => {
  await start(cluster, [shop("a")]);
  await cluster.apply(ingress("blog", { "/": "late" }));
  await expect(cluster.warnings("blog")).toMention('Service "late"');
  await expect(cluster.status("blog")).toBecome(["127.0.0.1"]);
  await cluster.apply(service("late"));
  await expect(cluster.get("blog.example.com/")).toBeServedBy("late");
  await expect(cluster.warnings("blog")).toBecome([]);
  await cluster.delete(shop("a"));
  await cluster.settled();
  await cluster.cloud.idle();
  expect(listings(cluster)).toEqual([]);
  expect((await cluster.invoke("reconcile-config")).clusters[0].changed).toBe(false);
});

test("a Service that nothing uses costs one read", async ({ cluster }) => {
  await start(cluster, [shop("a")], { byHand: true });
  expect(await change(cluster, service("unused"))).toMatchObject({ changed: false });
  expect(cluster.proxy.requests.filter(({ caller }) => caller === "functions")).toHaveLength(1);
});

test("an edit that is undone, or a Service that appears, during a write is seen afterwards", async ({ cluster }) => {
  await start(cluster, [shop("a")], { byHand: true });
  for (const [edit, meanwhile, served] of [
    [shop("b"), shop("a"), "a"],
    [shop("late"), service("late"), "late"],
  ]) {
    const held = cluster.proxy.hold(configWrite);
    const late = change(cluster, edit);
    await held.arrived;
    expect(await change(cluster, meanwhile)).toMatchObject({ changed: false });
    held.release();
    await late;
    await cluster.loaded();
    expect((await cluster.get("shop.example.com/")).echo.service).toBe(served);
  }
  expect(listings(cluster)).toEqual([]);
});

test("a change whose write is refused is not left to the winner", async ({ cluster }) => {
  await start(cluster, [shop("a")], { byHand: true });
  const held = cluster.proxy.hold({ ...configWrite, path: /forecaddie-hosts$/ });
  const late = change(cluster, ingress("blog", { "/": "a", "/gone": "gone" }));
  await held.arrived;
  await change(cluster, ingress("wiki", { "/": "b" }));
  held.release();
  await late;
  expect(await cluster.warnings("blog")).toHaveLength(1);
  expect(listings(cluster)).toEqual([]);
  expect((await cluster.invoke("reconcile-config")).clusters[0].changed).toBe(false);
});

test("a build of everything that is overtaken again and again lists once, and undoes nothing", async ({ cluster }) => {
  await start(cluster, [shop("a")], { byHand: true });
  await cluster.apply(ingress("missed", { "/": "a" }), shop("b"));
  let held = cluster.proxy.hold(configWrite);
  const slow = cluster.invoke("reconcile-config");
  const rivals = [
    ingress("shop", { "/": "a", "/b": "b" }),
    ingress("blog", { "/": "gone" }),
    ingress("wiki", { "/": "b" }),
  ];
  for (const object of rivals) {
    const refused = held;
    await refused.arrived;
    await change(cluster, object);
    held = cluster.proxy.hold(configWrite, object === rivals.at(-1) ? "after" : "before");
    refused.release();
  }
  await held.arrived;
  await cluster.loaded();
  for (const host of ["shop", "missed"]) expect((await cluster.get(`${host}.example.com/`)).echo.service).toBe("a");
  held.release();
  await slow;
  expect(listings(cluster).sort()).toEqual(["events", "ingresses", "services"]);
  expect(await cluster.warnings("blog")).toHaveLength(1);
  expect((await cluster.invoke("reconcile-config")).clusters[0].changed).toBe(false);
});

test("a build of everything does not bring back an Ingress that came and went while it ran", async ({ cluster }) => {
  await start(cluster, [shop("a")], { byHand: true });
  const brief = ingress("brief", { "/": "a" });
  await cluster.apply(brief, shop("b"));
  const refused = cluster.proxy.hold(configWrite);
  const slow = cluster.invoke("reconcile-config");
  await refused.arrived;
  await change(cluster, brief);
  await cluster.delete(brief);
  await cluster.invoke("reconcile-config");
  cluster.proxy.requests = [];
  refused.release();
  await slow;
  const writes = cluster.proxy.requests.filter(({ method, path }) => method === "PUT" && configWrite.path.test(path));
  expect(writes).toEqual([]);
});

test("a refused build reads again only what the winner has built", async ({ cluster }) => {
  const blog = (backend) => ingress("blog", { "/": backend });
  await start(cluster, [shop("a"), blog("a")], { byHand: true });
  const held = cluster.proxy.hold(configWrite);
  const slow = change(cluster, shop("b"), blog("b"));
  await held.arrived;
  await change(cluster, ingress("blog", { "/": "a", "/new": "a" }));
  cluster.proxy.requests = [];
  held.release();
  await slow;
  const { requests } = cluster.proxy;
  const retry = requests.slice(
    0,
    requests.findLastIndex(({ method, path }) => method === "PUT" && configWrite.path.test(path)),
  );
  const objects = retry.flatMap(
    ({ caller, path }) => (caller === "functions" && path.match(/\/(ingresses|services)\/.+/)?.[0]) || [],
  );
  expect(objects).toEqual(["/ingresses/blog"]);
  expect((await cluster.invoke("reconcile-config")).clusters[0].changed).toBe(false);
});

const batch = (name) => Array.from({ length: 21 }, (_, n) => ingress(`${name}-${n}`, { "/": "a" }));

test("large changes are left to the one whose turn it is, and a small one passes them", async ({ cluster }) => {
  await start(cluster, [shop("a")], { byHand: true });
  const held = cluster.proxy.hold(configWrite);
  const first = change(cluster, ...batch("first"));
  await held.arrived;
  for (const name of ["x", "y"]) expect((await change(cluster, ...batch(name))).summary).toContain("Left to");
  expect(await change(cluster, shop("b"))).toMatchObject({ changed: true });
  held.release();
  await first;
  expect(listings(cluster).sort()).toEqual(["events", "ingresses", "services"]);
  expect((await cluster.invoke("reconcile-config")).clusters[0].changed).toBe(false);
});

test("sync-status leaves large changes to the one whose turn it is, which lists once for all", async ({ cluster }) => {
  await start(cluster, [], { byHand: true });
  const batches = [];
  for (const name of ["first", "x", "y"]) batches.push(await cluster.apply(...batch(name)));
  await cluster.invoke("reconcile-config");
  cluster.proxy.requests = [];
  const held = cluster.proxy.hold({ caller: "functions", method: "PATCH", path: /first-0\/status$/ });
  const first = announce(cluster, "sync-status", batches.shift());
  await held.arrived;
  for (const later of batches) expect((await announce(cluster, "sync-status", later)).summary).toContain("Left to");
  held.release();
  expect((await first).summary).toBe("Wrote the status of 63 Ingresses");
  expect(listings(cluster)).toEqual(["ingresses"]);
});

test("changes that were left to an invocation that failed or died are built by the next", async ({ cluster }) => {
  await start(cluster, [shop("a")], { byHand: true });
  const stopRefusing = cluster.proxy.intercept(configWrite, () => refusal(403));
  await expect(change(cluster, ...batch("failed"))).rejects.toThrow("403");
  stopRefusing();
  await change(cluster, ...batch("next"));
  await expect(cluster.get("failed-0.example.com/")).toBeServedBy("a");

  await cluster.apply(ingress("orphan", { "/": "a" }));
  const lease = await cluster.kube.get(leases, { namespace: cluster.namespace, name: BUILD_LEASE_NAME });
  const spec = { holderIdentity: "dead", renewTime: "2026-01-01T00:00:00.000000Z" };
  await cluster.kube.replace(leases, { ...lease, spec });
  await change(cluster, ...batch("late"));
  await expect(cluster.get("orphan.example.com/")).toBeServedBy("a");
});

test("a lost shard of the index is made again, and one of the owners is an error", async ({ cluster }) => {
  const hosts = Array.from({ length: 400 }, (_, n) => `h${n}.example.com`);
  await start(cluster, [ingress("many", { "/": "a" }, { hosts })], { byHand: true });
  const lose = async (collection) => {
    const scope = { namespace: cluster.namespace, labelSelector: `${SHARD_LABEL}=${collection}` };
    const shards = await cluster.kube.list(configMaps, scope);
    expect(shards).not.toEqual([]);
    for (const { metadata } of shards) await cluster.kube.delete(configMaps, metadata);
    await cluster.cloud.cool();
    return shards;
  };
  await lose("index");
  await change(cluster, shop("a"));
  await expect(cluster.get("shop.example.com/")).toBeServedBy("a");

  const before = await cluster.read(published);
  const shards = await lose("owners");
  await expect(change(cluster, ingress("blog", { "/": "b" }))).rejects.toThrow('"forecaddie-hosts" cannot be read');
  expect(await cluster.read(published)).toEqual(before);
  for (const shard of shards) {
    await cluster.kube.create(configMaps, { ...shard, metadata: { ...shard.metadata, resourceVersion: undefined } });
  }
  await cluster.invoke("reconcile-config");
});

test("a guard that moves to a new Ingress holds, although that Ingress's event is lost", async ({ cluster }) => {
  const guard = (name: string) =>
    withNginx(name, { "allowlist-source-range": "192.0.2.1/32" }, { "/admin": "b" }, { host: "shop.example.com" });
  await start(cluster, [shop("a"), guard("old")]);
  await cluster.cloud.setFaults({ dropEvent: 1 });
  await cluster.cloud.forget();
  await cluster.apply(guard("young"));
  await expect.poll(async () => JSON.stringify(await cluster.cloud.events())).toContain("young");
  await cluster.cloud.setFaults({});
  await cluster.delete(guard("old"));
  await cluster.settled();
  await cluster.loaded();
  expect((await cluster.get("shop.example.com/admin")).status).toBe(403);
  expect(listings(cluster)).not.toContain("services");
});
