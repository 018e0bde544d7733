// The sidecar's reading of the published config, against a real API server.
import { readFileSync } from "node:fs";
import { vi } from "vitest";
import { changedHosts } from "../../../infra/sidecar/config/host-map.ts";
import { ConfigSource } from "../../../infra/sidecar/config/source.ts";
import { CONFIG_NAME, LOADED_NAME } from "../../../shared/kube/names.ts";
import { configMaps } from "../../../shared/kube/objects.ts";
import { decodePublished, draftOf, encodePublished, HOSTS, pack } from "../../../shared/protocol/published.ts";
import { listShards } from "../../../shared/shards/audit.ts";
import { writeShards } from "../../../shared/shards/cluster.ts";
import { shardName } from "../../../shared/shards/stored.ts";
import { buildMap } from "../../../shared/shards/tree.ts";
import { expect, secret, startBackend, tlsSecret } from "../../support/index.ts";
import { HASHES, PASSWORD } from "../../support/passwords.ts";
import { test as base } from "../../support/routes.ts";

const FIXTURE = JSON.parse(readFileSync(new URL("../../unit/fixtures/formats/config-2.json", import.meta.url), "utf8"));
const document = JSON.parse(decodePublished(FIXTURE.items.at(-1)).json);
const namespace = "source";

/** Each entry is large, so that a few hundred need directories. */
const entry = (text: string) => ({ rows: [{ type: "prefix", path: "", text: text.repeat(8000) }] });
const hostsOf = (count: number, text = "a") => new Map(Array.from({ length: count }, (_, n) => [`h${n}`, entry(text)]));

const test = base.extend({
  store: async ({ api }, use) => {
    await api.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } });
    const [cluster, stop] = [{ namespace, kube: api.kube }, new AbortController()];
    const kube = api.kube.until(stop.signal);
    const get = vi.spyOn(kube, "get");
    const stored = new Set();
    await use({
      source: new ConfigSource(kube, namespace),
      fetched: () => get.mock.calls.splice(0).length,
      /** Writes the shards, and returns the config for a manifest. */
      async write(hosts) {
        const { json, hosts: map } = draftOf({ document, hosts });
        const shards = map.shards.filter(({ digest }) => !stored.has(digest) && stored.add(digest));
        await writeShards(cluster, shards);
        return { ...pack(json, 2, map.root), shards };
      },
      publish: (name, config, previous?) =>
        api.apply({
          apiVersion: "v1",
          kind: "ConfigMap",
          metadata: { namespace, name },
          ...encodePublished(config, previous),
        }),
      remove: ({ collection, digest }) =>
        api.kube.delete(configMaps, { namespace, name: shardName(collection, digest) }),
      restore: (shard) => writeShards(cluster, [shard]),
    });
    stop.abort();
    await Promise.all((await listShards(cluster)).map(({ metadata }) => api.kube.delete(configMaps, metadata)));
  },
});

const follow = (source) => source.follow({ arrived() {}, decoded() {} });

test("the stored sample of format 2 still serves, and its hosts give the same shards", async ({
  api,
  store,
  routes,
  onTestFinished,
}) => {
  await api.apply(FIXTURE.items.map((it) => ({ ...it, metadata: { ...it.metadata, namespace } })));
  await follow(store.source);
  const { candidate } = store.source.published;
  expect(buildMap(HOSTS, candidate.hosts).root).toEqual(candidate.packed.hosts);
  onTestFinished((await startBackend({ service: "web", address: "127.96.255.2", port: 80 })).close);
  await routes.install(candidate, [
    tlsSecret("shop", "shop.example.com"),
    secret("staff", { auth: `ann:${HASHES.bcrypt}` }),
  ]);
  await expect(routes.get("https://shop.example.com/")).toBeServedBy("web");
  await expect(routes.get("staff.example.com/")).toAnswer(401);
  await expect(routes.get("admin.example.com/", { auth: `ann:${PASSWORD}` })).toBeServedBy("web");
});

test("a change fetches only its shards, and every other entry stays the same object", async ({ store }) => {
  const { source } = store;
  const hosts = hostsOf(300);
  await store.publish(CONFIG_NAME, await store.write(hosts));
  await follow(source);
  const before = source.published.candidate;
  expect(new Map(before.hosts)).toEqual(hosts);
  expect(store.fetched()).toBeGreaterThan(32);

  hosts.set("h1", entry("b")).set("added", entry("c")).delete("h2");
  const config = await store.write(hosts);
  await store.publish(CONFIG_NAME, config);
  await expect.poll(() => source.published.digest).toBe(config.digest);
  const after = source.published.candidate;
  expect(new Map(after.hosts)).toEqual(hosts);
  expect([...after.hosts.keys()].filter((it) => after.hosts.get(it) !== before.hosts.get(it)).sort()).toEqual([
    "added",
    "h1",
  ]);
  expect(changedHosts(before.hosts, after.hosts).sort()).toEqual(["added", "h1", "h2"]);
  expect([after.document === before.document, before.hosts.has("h2")]).toEqual([true, true]);
  expect(store.fetched()).toBeLessThanOrEqual(config.shards.length);
});

test("a config that lacks a shard is not taken until the shard is back, and fallbacks must be whole too", async ({
  store,
}) => {
  const { source } = store;
  const [loaded, previous, config] = await Promise.all([..."abc"].map((text) => store.write(hostsOf(20, text))));
  const [lost] = config.shards;
  await store.remove(lost);
  await store.publish(LOADED_NAME, loaded);
  await store.publish(CONFIG_NAME, config, previous);
  await follow(source);
  expect(source.published).toEqual({
    digest: config.digest,
    error: expect.stringContaining(`${lost.digest}" does not exist`),
  });

  const fallbacks = async (digest?) => (await Array.fromAsync(source.fallbacks(digest))).map((it) => it.digest);
  expect(await fallbacks()).toEqual([loaded.digest, previous.digest]);
  expect(await fallbacks(previous.digest)).toEqual([previous.digest]);
  await store.remove(loaded.shards[0]);
  expect(await fallbacks()).toEqual([previous.digest]);

  await store.restore(lost);
  await expect.poll(() => new Map(source.published.candidate?.hosts)).toEqual(hostsOf(20, "c"));
});

test("a config whose shards are listed under the wrong prefixes is refused", async ({ store }) => {
  const { hosts } = await store.write(hostsOf(20));
  const swapped = hosts.map((branch, index) => ({ ...branch, digests: hosts.at(index - 1).digests }));
  await store.publish(CONFIG_NAME, pack(JSON.stringify(document), 2, swapped));
  await follow(store.source);
  expect(store.source.published.error).toMatch(/was refused: host "h\d+" is in the wrong shard/);
});
