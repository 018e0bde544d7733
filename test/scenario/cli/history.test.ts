import { decodeHistory, HISTORY_KEY, HISTORY_LENGTH, STRUCTURE } from "../../../shared/installation/history.ts";
import { configMaps } from "../../../shared/kube/objects.ts";
import { HOSTS, shortDigest } from "../../../shared/protocol/published.ts";
import { listShards } from "../../../shared/shards/audit.ts";
import { SHARD_LABEL, shardName } from "../../../shared/shards/stored.ts";
import { bareCli, cliJson } from "../../support/cli.ts";
import { ageShards, published } from "../../support/config.ts";
import { expect, ingress, service, test } from "../../support/index.ts";

const history = (cluster) => cluster.invoke("inspect", { request: { view: "history" } });
const rollBack = (cluster, to: string) => cluster.invoke("reconcile-config", { request: { pin: "rollback", to } });

/** Makes a change, and gives the digest of the config that has it. */
async function publish(cluster, change: Promise<unknown>): Promise<string> {
  await change;
  await cluster.cloud.idle();
  return (await cluster.read(published)).data["config.digest"];
}

test("history names each config's causes, shows the diff of any two, and rollback --to pins one", async ({
  cluster,
}) => {
  await publish(cluster, cluster.apply(service("old"), service("new")));
  const first = await publish(cluster, cluster.apply(ingress("shop", { "/": "old" })));
  const second = await publish(cluster, cluster.apply(ingress("blog", { "/": "old" })));
  const third = await publish(cluster, cluster.setOptions({ compression: true }));
  await publish(cluster, cluster.delete(ingress("blog")));
  const last = await publish(cluster, cluster.apply(ingress("shop", { "/": "new" })));

  const [json, text, own, across, unknown, malformed] = await Promise.all([
    cliJson(cluster, ["history", "--since", "10m"]),
    bareCli(["history", "--search", "BLOG", "--kubeconfig", cluster.kubeconfig]),
    cliJson(cluster, ["history", shortDigest(second)]),
    cluster.cli(["history", ` ${first.slice(0, 8).toUpperCase()}`, last]),
    cluster.cli(["history", "0123456789ab"]),
    cluster.cli(["rollback", "--to", "latest"]),
  ]);
  expect(json.clusters[0].current).toBe(last);
  expect(json.clusters[0].entries.slice(0, 5)).toMatchObject([
    { digest: last, causes: [{ kind: "Ingress", namespace: "default", name: "shop" }] },
    { causes: [{ name: "blog", deleted: true }] },
    { digest: third, note: expect.stringContaining("options") },
    { digest: second, causes: [{ name: "blog" }] },
    { digest: first, causes: [{ name: "shop" }] },
  ]);
  expect(text.stdout).toMatch(
    new RegExp(`blog \\(deleted\\)\\n.*${shortDigest(second)} +20.*Ingress default/blog`, "s"),
  );
  expect(text.stdout).not.toContain(shortDigest(last));
  expect(own.clusters).toMatchObject([{ from: first, changes: [expect.stringMatching(/^\+ blog\.example\.com/)] }]);
  expect(across.stdout).toMatch(/- shop\.example\.com.*default\/old.*\n +\+ shop\.example\.com.*default\/new/);
  expect([unknown.code, malformed.code]).toEqual([2, 2]);

  const rolled = await cluster.cli(["rollback", "--to", shortDigest(second)]);
  expect(rolled).toMatchObject({ code: 0, stdout: expect.stringMatching(/Pinned config.*\+ blog\.example\.com/s) });
  await expect(cluster.get("blog.example.com/")).toBeServedBy("old");
  expect((await rollBack(cluster, second)).clusters[0].summary).toContain("Already pinned");
  await expect(rollBack(cluster, "0123456789ab")).rejects.toThrow("is kept");
  await rollBack(cluster, first);
  await expect(cluster.get("blog.example.com/")).toAnswer(404);
  await cluster.invoke("reconcile-config", { request: { pin: "resume" } });
  await expect(cluster.get("shop.example.com/")).toBeServedBy("new");
  expect((await history(cluster)).entries.slice(0, 3)).toMatchObject([
    { digest: last, note: "resume" },
    { digest: first, note: "rollback" },
    { digest: second, note: "rollback" },
  ]);
});

test("the history is bounded, keeps its shards from collection, and leaves a calm cluster unwritten", async ({
  cluster,
}) => {
  await cluster.cloud.setFaults({ dropEvent: 1 });
  await cluster.apply(service("web"));
  for (let n = 0; n < HISTORY_LENGTH + 2; n++) {
    await cluster.apply(ingress("shop", { [`/${n}`]: "web" }));
    await cluster.invoke("reconcile-config");
  }
  await cluster.loaded();
  await ageShards(cluster);
  const before = await cluster.read(published);
  await cluster.cloud.cool();
  await cluster.invoke("reconcile-config");
  expect(await cluster.read(published)).toEqual(before);
  const kept = Object.groupBy(await listShards(cluster), ({ metadata }) => metadata.labels[SHARD_LABEL]);
  expect([kept[HOSTS.name].length, kept[STRUCTURE.name].length]).toEqual([HISTORY_LENGTH, 1]);
  const entries = decodeHistory(before);
  expect(
    entries.map(({ causes }) => causes[0].name),
    "also when events are lost",
  ).toEqual(Array(HISTORY_LENGTH).fill("shop"));

  const [lost, oldest] = entries.slice(-2);
  const name = shardName(HOSTS.name, lost.hosts[0].digests[0]);
  for (const gone of [name, kept[STRUCTURE.name][0].metadata.name])
    await cluster.kube.delete(configMaps, { namespace: cluster.namespace, name: gone });
  await cluster.cloud.cool();
  await cluster.invoke("reconcile-config");
  await expect(rollBack(cluster, lost.digest)).rejects.toThrow(name);
  await rollBack(cluster, oldest.digest);
  await expect(cluster.get("shop.example.com/2")).toBeServedBy("web");
});

test("a damaged history stops no change, and starts again with the config that was published", async ({ cluster }) => {
  const before = await publish(cluster, cluster.apply(service("web"), ingress("shop", { "/": "web" })));
  await cluster.kube.patch(configMaps, published.metadata, { data: { [HISTORY_KEY]: "{" } });
  expect((await history(cluster)).entries[0].digest).toBe(before);
  const after = await publish(cluster, cluster.apply(ingress("blog", { "/": "web" })));
  expect(decodeHistory(await cluster.read(published)).map(({ digest }) => digest)).toEqual([after, before]);
});
