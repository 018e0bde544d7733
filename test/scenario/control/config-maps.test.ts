import { configMap } from "../../support/cli.ts";
import { expect, probe, service, testWith } from "../../support/index.ts";
import { withNginx } from "../../support/routes.ts";

const test = testWith({ proxy: true });
const headerOf = (cluster, host: string) => probe(async () => (await cluster.get(host)).headers["x-edition"]);

test("a ConfigMap's creation, edit and deletion take effect by events, and other ConfigMaps cost nothing", async ({
  cluster,
}) => {
  const map = (name, edition) => configMap("default", name, { "X-Edition": edition });
  await cluster.apply(service("web"), withNginx("shop", { "custom-headers": "headers" }));
  await expect(cluster.warnings("shop")).toMention('"default/headers" does not exist');
  await expect(cluster.get("shop.example.com/")).toAnswer(503);
  await cluster.apply(map("headers", "first"));
  await expect(headerOf(cluster, "shop.example.com/")).toBecome("first");
  await expect(cluster.warnings("shop")).toBecome([]);

  await cluster.cloud.idle();
  await cluster.cloud.forget();
  cluster.proxy.requests = [];
  for (const edition of ["a", "b", "c"]) await cluster.apply(map("unrelated", edition));
  await cluster.apply(map("headers", "second"));
  await expect(headerOf(cluster, "shop.example.com/")).toBecome("second");
  await cluster.cloud.idle();
  const events = JSON.stringify(await cluster.cloud.events());
  expect(events).toContain('"headers"');
  expect(events).not.toMatch(/unrelated|second|X-Edition/);
  expect((await cluster.cloud.invocations()).map(({ event }) => event.detail.kind)).toEqual(["ConfigMap"]);
  const asked = cluster.proxy.requests.filter(({ caller }) => caller === "functions").map(({ path }) => path);
  expect(asked.filter((path) => /\/(ingresses|services)$/.test(path))).toEqual([]);
  expect((await cluster.cli(["explain", "shop.example.com"])).stdout).toContain("in the answer, sets X-Edition");

  await cluster.delete(map("headers", ""));
  await expect(cluster.get("shop.example.com/")).toAnswer(503);
});

test("the ConfigMap that an option names is followed, and its absence closes nothing", async ({ cluster }) => {
  const map = (edition) => configMap("default", "everywhere", { "X-Edition": edition });
  await cluster.setOptions({ responseHeadersFrom: "default/everywhere" });
  await expect(cluster.warnings("forecaddie-options", "forecaddie")).toMention("responseHeadersFrom sets no headers");
  await expect(cluster.get("unknown.example.com/")).toAnswer(404);
  for (const edition of ["first", "second"]) {
    await cluster.apply(map(edition));
    await expect(headerOf(cluster, "unknown.example.com/")).toBecome(edition);
  }
});
