import { HISTORY_KEY } from "../../../shared/installation/history.ts";
import { OWNERS } from "../../../shared/installation/host-record.ts";
import { LOADED_NAME } from "../../../shared/kube/names.ts";
import { configMaps } from "../../../shared/kube/objects.ts";
import { decodePublished, HOSTS } from "../../../shared/protocol/published.ts";
import { listShards } from "../../../shared/shards/audit.ts";
import { openMap } from "../../../shared/shards/cluster.ts";
import { SHARD_LABEL, shardName } from "../../../shared/shards/stored.ts";
import { ageShards, published } from "../../support/config.ts";
import { expect, ingress, refusal, service, testWith } from "../../support/index.ts";

const test = testWith({ proxy: true });
const loaded = { ...published, metadata: { ...published.metadata, name: LOADED_NAME } };

/** Enough hosts to fill several shards. */
const HOST_NAMES = Array.from({ length: 150 }, (_, index) => `h${index}.example.com`);
const many = (backend: string) => ingress("many", { "/": backend, "/a": backend }, { hosts: HOST_NAMES });
const LONG_NAMES = HOST_NAMES.map((host) => `${"long".repeat(15)}.${host}`);
const shop = (path: string) => ingress("shop", { [path]: "old" });
const keyOf = (name: string) => ({ namespace: "forecaddie", name });

async function publish(cluster, ...objects) {
  await cluster.apply(...objects);
  await cluster.cloud.idle();
}

/** The names of the hosts' shards that a config refers to. */
async function shardsOf(cluster, holder = published, slot = "config"): Promise<string[]> {
  const { hosts } = decodePublished(await cluster.read(holder), slot);
  return [...(await openMap(cluster, HOSTS, hosts).digests())].map((digest) => shardName(HOSTS.name, digest));
}

async function storedShards(cluster): Promise<Set<string>> {
  const ofHosts = (await listShards(cluster)).filter(({ metadata }) => metadata.labels[SHARD_LABEL] === HOSTS.name);
  return new Set(ofHosts.map(({ metadata }) => metadata.name));
}

/** Otherwise it would take 20 further changes until an earlier config's shards are not needed. */
function forgetHistory(cluster) {
  return cluster.kube.patch(configMaps, published.metadata, { data: { [HISTORY_KEY]: null } });
}

const faultsOf = async (cluster) => (await cluster.invoke("inspect", { request: { view: "status" } })).faults;

test("a writer that fails between shards leaves the old config whole, and its shards wake nobody", async ({
  cluster,
}) => {
  await publish(cluster, service("old"), service("new"), many("old"));
  await cluster.loaded();
  const [before, shardsBefore] = [await cluster.read(published), await storedShards(cluster)];
  await cluster.cloud.forget();
  const isShardWrite = ({ method, body }) => method !== "GET" && body.includes(shardName(HOSTS.name, ""));
  const mend = cluster.proxy.intercept(isShardWrite, () => refusal(403));
  cluster.proxy.intercept(isShardWrite, (_, forward) => forward(), { times: 1 });
  await publish(cluster, many("new"));
  await expect.poll(async () => (await storedShards(cluster)).difference(shardsBefore).size).toBe(1);
  expect(await cluster.read(published)).toEqual(before);
  expect(await faultsOf(cluster)).toEqual([]);
  for (const host of HOST_NAMES.slice(0, 10)) expect((await cluster.get(`${host}/`)).echo.service).toBe("old");

  mend();
  await cluster.cloud.resync();
  await expect(cluster.get("h7.example.com/")).toBeServedBy("new");
  await cluster.cloud.idle();
  expect(JSON.stringify(await cluster.cloud.events())).not.toContain("ConfigMap");
});

test("the resync collects old shards, but none of the pinned, previous or last good config", async ({ cluster }) => {
  await publish(cluster, service("old"), shop("/good"));
  await cluster.loaded();
  await cluster.process("sidecar").stop();
  for (const path of ["/forgotten", "/previous", "/pinned"]) await publish(cluster, shop(path));
  await forgetHistory(cluster);
  await cluster.invoke("reconcile-config", { request: { pin: "pause" } });
  await publish(cluster, shop("/waiting"));
  const configs = [shardsOf(cluster), shardsOf(cluster, published, "previous"), shardsOf(cluster, loaded)];
  const needed = new Set((await Promise.all(configs)).flat());
  expect(needed.size).toBe(3);

  await cluster.cloud.resync();
  expect((await storedShards(cluster)).size, "a writer may still need a young shard").toBeGreaterThan(3);
  await ageShards(cluster);
  await cluster.cloud.resync();
  expect(await storedShards(cluster)).toEqual(needed);
});

test("the shards of the owners' record are never collected, and a warm resync restores any shard that it has seen", async ({
  cluster,
}) => {
  await publish(cluster, service("old"), ingress("long", { "/": "old" }, { hosts: LONG_NAMES }));
  await cluster.invoke("reconcile-config", { request: { pin: "pause" } });
  await publish(cluster, ingress("long", { "/waits": "old" }, { hosts: LONG_NAMES }));
  await cluster.cloud.cool();
  await ageShards(cluster);
  await cluster.invoke("reconcile-config");
  const names = async () => (await listShards(cluster)).map(({ metadata }) => metadata.name);
  const kept = await names();
  expect(kept).toContainEqual(expect.stringContaining(shardName(OWNERS.name, "")));
  await Promise.all(kept.map((name) => cluster.kube.delete(configMaps, keyOf(name))));
  await cluster.invoke("reconcile-config");
  expect(await names()).toEqual(kept);
  await cluster.cloud.cool();
  expect(await faultsOf(cluster)).toEqual([]);
});

test("a shard that a writer reuses while it is being collected stays", async ({ cluster }) => {
  await publish(cluster, service("old"), shop("/again"));
  const [reused] = await shardsOf(cluster);
  for (const path of ["/second", "/third"]) await publish(cluster, shop(path));
  await forgetHistory(cluster);
  await cluster.loaded();
  await ageShards(cluster);
  const deletion = cluster.proxy.hold({ method: "DELETE", path: new RegExp(reused) });
  const resync = cluster.cloud.resync();
  const request = await deletion.arrived;
  await cluster.apply(shop("/again"));
  await expect.poll(() => shardsOf(cluster)).toEqual([reused]);
  deletion.release();
  await resync;
  expect(request.status).toBe(409);
  expect(await storedShards(cluster)).toContain(reused);
});

test("with a deleted and a damaged shard, pods serve, status says so, and the resync repairs both", async ({
  cluster,
}) => {
  await publish(cluster, service("old"), many("old"));
  await cluster.loaded();
  await cluster.cloud.resync();
  const before = await cluster.read(published);
  const [deleted, damaged] = (await shardsOf(cluster)).sort();
  await cluster.kube.delete(configMaps, keyOf(deleted));
  await cluster.kube.patch(configMaps, keyOf(damaged), { binaryData: { "shard.gz": "AAAA" } });
  expect(await faultsOf(cluster)).toEqual([`ConfigMap "${deleted}" does not exist, and 1 more is missing or damaged`]);
  await expect(cluster.invoke("reconcile-config", { request: { pin: "pause" } })).rejects.toThrow("cannot be pinned");
  for (const host of HOST_NAMES.slice(0, 10)) expect((await cluster.get(`${host}/`)).echo.service).toBe("old");

  await cluster.cloud.resync();
  expect(await faultsOf(cluster)).toEqual([]);
  expect(await cluster.read(published)).toEqual(before);
});

test("a rollback writes no shard, and a new pod whose config lacks a shard starts from the last good one", async ({
  cluster,
}) => {
  await publish(cluster, service("old"), service("new"), many("old"));
  await publish(cluster, many("new"));
  await cluster.loaded();
  const [bad, shards] = [await cluster.read(published), await storedShards(cluster)];
  const [lost] = await shardsOf(cluster);
  await cluster.invoke("reconcile-config", { request: { pin: "rollback" } });
  await cluster.loaded();
  await expect(cluster.get("h7.example.com/")).toBeServedBy("old");
  expect(await storedShards(cluster)).toEqual(shards);

  await cluster.process("sidecar").stop();
  await cluster.kube.delete(configMaps, keyOf(lost));
  await cluster.apply({ ...published, data: bad.data, binaryData: bad.binaryData });
  const pod = await cluster.startCaddyPod();
  await pod.ready();
  for (const host of HOST_NAMES.slice(0, 10)) await expect(pod.get(`${host}/`)).toBeServedBy("old");
  await cluster.cloud.resync();
  await expect(pod.get("h7.example.com/")).toBeServedBy("new");
});
