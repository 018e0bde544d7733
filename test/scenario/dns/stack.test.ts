import { alias, externalDns, NLB, record } from "../../support/dns/builders.ts";
import { zoneAt } from "../../support/dns/zones.ts";
import { expect, ingress, service, testWith } from "../../support/index.ts";

const LOCAL = ["A 127.0.0.1 (TTL 300)"];

const test = testWith({ dnsZones: ["example.com"], proxy: true }).extend({
  zone: async ({ cluster }, use) => {
    const [{ id }] = await cluster.cloud.zones();
    await use(zoneAt(cluster.cloud.route53Endpoint, id));
  },
});

/** Slowly, as the test shares the account's request limit with the functions. */
const soon = (look) => expect.poll(look, { interval: 400, timeout: 60_000 });
const route53Calls = async ({ cloud }) =>
  (await cloud.calls()).filter(({ action, caller }) => action.startsWith("route53:") && caller.includes("sync-dns"));

test("a host resolves once its Ingress has an address, follows it, and goes with it", async ({ cluster, zone }) => {
  const shop = ingress("shop", { "/": "web" });
  await cluster.apply(service("web"), shop, ingress("theirs", { "/": "web" }, { className: "other" }));
  await soon(() => zone.answers("shop.example.com")).toEqual(LOCAL);
  expect(await zone.lines()).toEqual([
    'a-shop.example.com TXT "heritage=external-dns,external-dns/owner=forecaddie-local:us-east-1:local,external-dns/resource=ingress/default/shop" (TTL 300)',
    "shop.example.com A 127.0.0.1 (TTL 300)",
  ]);

  await cluster.setOptions({ statusAddresses: NLB });
  await soon(zone.records).toEqual(
    expect.arrayContaining(["A", "AAAA"].map((type) => alias("shop.example.com", type))),
  );

  await cluster.cloud.idle();
  const calls = (await route53Calls(cluster)).length;
  expect(calls).toBeGreaterThan(0);
  await cluster.cloud.resync();
  expect(await route53Calls(cluster)).toHaveLength(calls);

  await cluster.delete(shop);
  await soon(zone.lines).toEqual([]);
});

test("a change reads only its hosts' Ingresses, and leaves the other names alone", async ({ cluster, zone }) => {
  const ttl = { "external-dns.kubernetes.io/ttl": "60" };
  await cluster.apply(service("web"), ingress("blog", { "/": "web" }), ingress("shop", { "/": "web" }));
  for (const name of ["blog", "shop"]) await soon(() => zone.answers(`${name}.example.com`)).toEqual(LOCAL);
  await cluster.cloud.idle();
  cluster.proxy.requests = [];

  const second = ingress("til", { "/til": "web" }, { host: "shop.example.com", annotations: ttl });
  await cluster.apply(second);
  await soon(() => zone.answers("shop.example.com")).toEqual(["A 127.0.0.1 (TTL 60)"]);
  await cluster.delete(second);
  await soon(() => zone.answers("shop.example.com")).toEqual(LOCAL);
  await cluster.apply(ingress("shop", { "/": "web" }, { host: "store.example.com" }));
  await soon(() => zone.answers("store.example.com")).toEqual(LOCAL);
  await soon(() => zone.answers("shop.example.com")).toEqual([]);
  await cluster.cloud.idle();
  expect(await zone.answers("blog.example.com")).toEqual(LOCAL);
  expect(cluster.proxy.requests.filter((it) => it.caller === "functions" && it.path.endsWith("/ingresses"))).toEqual(
    [],
  );
});

test("someone else's name is a Warning on the Ingress until it is freed", async ({ cluster, zone }) => {
  await zone.add(record("a.example.com", "CNAME", "elsewhere.example.net"));
  await cluster.apply(service("web"), ingress("a", { "/": "web" }), ingress("b", { "/": "web" }));
  await expect(cluster.warnings("a")).toMention('Host "a.example.com" is taken');
  await soon(() => zone.answers("b.example.com")).toEqual(LOCAL);
  expect(await zone.answers("a.example.com")).toEqual(["CNAME elsewhere.example.net (TTL 300)"]);

  await zone.remove("a.example.com");
  await cluster.invoke("sync-dns");
  expect(await zone.answers("a.example.com")).toEqual(LOCAL);
  await expect(cluster.warnings("a")).not.toMention("is taken");
});

test("the CLI previews the plan as a diff, and status and explain show DNS", async ({ cluster, zone }) => {
  await cluster.setOptions({ dnsSync: "false" });
  await cluster.apply(service("web"), ingress("docs", { "/": "web" }));
  await expect(cluster.status("docs")).toBecome(["127.0.0.1"]);
  const preview = await cluster.cli(["invoke", "sync-dns", "--dry-run"]);
  expect(preview).toMatchObject({ code: 0, stdout: expect.stringContaining(`+ docs.example.com ${LOCAL}`) });
  expect(await zone.answers("docs.example.com")).toEqual([]);

  await cluster.setOptions({ dnsSync: null });
  await cluster.invoke("sync-dns");
  expect((await cluster.cli(["status"])).stdout).toMatch(/DNS/);
  expect((await cluster.cli(["status", "--json"])).stdout).toContain(LOCAL[0]);
  expect((await cluster.cli(["explain", "http://docs.example.com/"])).stdout).toContain(LOCAL[0]);
});

test("lost events are repaired by the resync, throttled or not, and a mass deletion waits for --force", async ({
  cluster,
  zone,
}) => {
  const hosts = Array.from({ length: 8 }, (_, n) => `h${n}.example.com`);
  const many = ingress("many", { "/": "web" }, { hosts });
  await cluster.cloud.setFaults({ seed: 1, throttle: { route53: 0.4 } });
  await cluster.apply(service("web"), many);
  await soon(zone.hosts).toEqual(hosts);

  await cluster.cloud.idle();
  await cluster.cloud.setFaults({ dropEvent: 1 });
  await cluster.delete(many);
  await cluster.cloud.idle();
  await cluster.cloud.setFaults({});
  await cluster.cloud.resync();
  await expect(cluster.warnings("forecaddie-options", cluster.namespace)).toMention("8 of 8 hosts is held");
  expect((await cluster.cloud.metrics("DnsDeletionsHeld")).at(-1)).toMatchObject({
    value: 8,
    dimensions: { Cluster: "local" },
  });
  expect(await zone.hosts()).toEqual(hosts);

  expect((await cluster.cli(["invoke", "sync-dns", "--force"])).code).toBe(0);
  expect(await zone.lines()).toEqual([]);
  await expect(cluster.warnings("forecaddie-options", cluster.namespace)).not.toMention("is held");
});

test("a name that its namespace holds by `hostname` is closed to another's annotation and rule", async ({
  cluster,
  zone,
}) => {
  const naming = (values) => externalDns({ hostname: "www.example.com", ...values });
  await cluster.apply(service("web"));
  await cluster.apply(
    ingress("old", { "/": "web" }, { namespace: "other" }),
    ingress("shop", { "/": "web" }, naming()),
  );
  await soon(() => zone.answers("www.example.com")).toEqual(LOCAL);
  await cluster.settled();
  const hosts = ["old.example.com", "www.example.com"];
  await cluster.apply(
    ingress("old", { "/": "web" }, { namespace: "other", hosts, ...naming({ target: "203.0.113.66" }) }),
  );
  await expect(cluster.warnings("old", "other")).toMention('is held by namespace "default"');
  await expect(cluster.warnings("old", "other")).toMention('"www.example.com" is not served');
  expect(await zone.answers("www.example.com")).toEqual(LOCAL);
});

test("a sync that fails shows in status and doctor, and has an Event and an alarm, until it is mended", async ({
  cluster,
}) => {
  const warnings = () => cluster.warnings("forecaddie-options", cluster.namespace);
  await cluster.setOptions({ dnsZoneIds: "ZNOPE" });
  await expect(warnings()).toMention('dnsZoneIds has "ZNOPE"');
  const stdout = expect.stringMatching(/DNS sync is failing: .*ZNOPE/);
  for (const command of ["status", "doctor"]) expect(await cluster.cli([command])).toMatchObject({ code: 1, stdout });
  expect(await cluster.cloud.metrics("DnsSyncFailing")).toContainEqual(
    expect.objectContaining({ dimensions: expect.objectContaining({ Cluster: "local" }) }),
  );

  await cluster.setOptions({ dnsZoneIds: null, dnsDomains: "exmaple.com" });
  await expect(warnings()).toMention('dnsDomains has "exmaple.com", which matches none');
  await expect(warnings()).not.toMention("is failing");
  expect(await cluster.cli(["doctor"])).toMatchObject({ code: 0, stdout: expect.stringMatching(/ok +dns/) });
});

test("one failure is not yet a fault, and a second in a row is", async ({ cluster }) => {
  const faults = async () => (await cluster.invoke("inspect")).dnsFaults;
  await cluster.invoke("sync-dns");
  await cluster.cloud.idle();
  await cluster.cloud.setFaults({ fail: { route53: 1 } });
  await expect(cluster.invoke("sync-dns")).rejects.toThrow("Route 53");
  expect(await faults()).toEqual([]);
  await expect(cluster.invoke("sync-dns")).rejects.toThrow("Route 53");
  expect(await faults()).toMatchObject([{ message: expect.stringContaining("Route 53, zone") }]);
  await cluster.cloud.setFaults({});
  await cluster.invoke("sync-dns");
  expect(await faults()).toEqual([]);
});
