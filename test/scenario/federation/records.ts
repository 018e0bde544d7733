// What an IngressDNSRecord puts in DNS.
import { dnsRecord } from "../../support/federation.ts";
import { expect, ingress, probe } from "../../support/index.ts";
import { ONE, TWO, test } from "./fleet.ts";

test("a record resolves to each cluster that serves its Ingress, then to the rest", async ({ fleet, clusters }) => {
  const [hub, second, third] = clusters;
  await third.apply(ingress("shop", { "/": "web" }, { className: "other" }));
  await fleet.serve("shop", { from: [hub, second], recordTTL: 30 });
  expect(await fleet.sets("shop.example.com")).toMatchObject([
    { SetIdentifier: "local", Weight: 100, TTL: 30, ResourceRecords: [{ Value: ONE }] },
    { SetIdentifier: "local-2", Weight: 100, TTL: 30, ResourceRecords: [{ Value: TWO }] },
  ]);
  expect((await fleet.status("shop")).dns).toEqual([
    { cluster: "local", loadBalancer: { ingress: [{ ip: ONE }] } },
    { cluster: "local-2", loadBalancer: { ingress: [{ ip: TWO }] } },
    { cluster: "local-3", loadBalancer: {} },
  ]);
  const { stdout } = await hub.kubectl(["get", "ingressdnsrecords"]);
  expect(stdout).toMatch(/NAME +HOSTS +CLUSTERS +TTL +AGE\nshop +\["shop.example.com"\] +local,local-2 +30 /);
  expect((await hub.cli(["status"])).stdout).toMatch(/Records +default\/shop: shop.example.com\n +local +127.0.0.1/);
  expect((await hub.cli(["explain", "shop.example.com"])).stdout).toMatch(/DNS .*127\.0\.0\.2/);
  const stderr = expect.stringContaining("--cluster NAME, or --all");
  expect(await hub.cli(["rollback"])).toMatchObject({ code: 2, stderr });

  await hub.delete(ingress("shop"));
  await expect(fleet.addresses("shop")).toBecome([TWO]);
  await second.delete(ingress("shop"));
  await expect(fleet.addresses("shop")).toBecome([]);
  await expect(hub.warnings("shop")).toMention("No cluster serves an Ingress default/shop");
});

test("a record makes weighted aliases, and keeps its weights through a typo", async ({ fleet, clusters }) => {
  const [hub, second] = clusters;
  const balancer = "caddy-0123456789abcdef.elb.eu-west-1.amazonaws.com";
  await second.setOptions({ statusAddresses: balancer });
  await fleet.serve("weighed", { from: [hub, second], weights: "local=0, local-2=25" });
  const weighted = [
    { Weight: 0, TTL: 180 },
    { Weight: 25, AliasTarget: { DNSName: `${balancer}.` } },
  ];
  expect(await fleet.sets("weighed.example.com")).toMatchObject(weighted);

  await hub.apply(dnsRecord("weighed", { weights: "local=O, local-2=25" }));
  await expect(hub.warnings("weighed")).toMention('"local=o" is not a cluster with a whole weight');
  expect(await fleet.sets("weighed.example.com")).toMatchObject(weighted);
});

test("a record takes a host from a cluster's sync and gives it back, with no gap", async ({
  fleet,
  clusters,
  cloud,
}) => {
  const [hub, second] = clusters;
  await second.apply(ingress("moving", { "/": "web" }));
  await expect(fleet.addresses("moving")).toBecome([TWO]);
  let [watching, gaps] = [true, 0];
  const watcher = (async () => {
    while (watching) if (!(await fleet.addresses("moving")).includes(TWO)) gaps++;
  })();

  await fleet.serve("moving", { from: [second] });
  await hub.apply(ingress("moving", { "/": "web" }));
  await expect(fleet.addresses("moving")).toBecome([ONE, TWO]);
  await cloud.resync();
  expect(await fleet.addresses("moving")).toEqual([ONE, TWO]);
  await hub.delete(ingress("moving"));
  await expect(fleet.addresses("moving")).toBecome([TWO]);
  // No resync comes, so the run that sees the record go must wait this out.
  await hub.setOptions({ dnsGraceSeconds: 2 });
  await cloud.idle();
  await hub.delete(dnsRecord("moving"));
  const weights = probe(async () => (await fleet.sets("moving.example.com")).map(({ Weight }) => Weight));
  await expect(weights).toBecome([undefined]);

  watching = false;
  await watcher;
  expect(gaps).toBe(0);
});

test("a record costs a calm fleet no write, and each cluster one check", async ({ fleet, clusters, cloud }) => {
  await fleet.serve("calm");
  await cloud.resync();
  await cloud.forget();
  for (const { proxy } of clusters) proxy.requests = [];

  await fleet.check();
  const actions = (await cloud.calls()).map(({ action }) => action);
  expect(actions).toContain("dynamodb:GetItem");
  expect(actions.filter((action) => /^route53|dynamodb:(Put|Update|Delete)/.test(action))).toEqual([]);
  expect(await cloud.metrics()).toEqual([]);
  for (const { proxy } of clusters) {
    const requests = proxy.requests.filter(({ caller }) => caller === "functions");
    expect(requests.filter(({ method }) => method !== "GET")).toEqual([]);
    expect(requests.filter(({ path }) => path.endsWith("/endpointslices"))).toHaveLength(1);
  }
});
