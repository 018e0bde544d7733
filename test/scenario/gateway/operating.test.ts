import { parseAllDocuments } from "yaml";
import { cliJson } from "../../support/cli.ts";
import { externalDns } from "../../support/dns/builders.ts";
import { zoneAt } from "../../support/dns/zones.ts";
import {
  addressOf,
  backendRef,
  conditions,
  gateway,
  gatewayClass,
  httpRoute,
  listener,
  test,
  through,
} from "../../support/gateway.ts";
import { expect, ingress, service } from "../../support/index.ts";

/** Slowly, as the test shares the account's request limit with the functions. */
const soon = (look) => expect.poll(look, { interval: 400, timeout: 60_000 });

test("migrate's output serves an Ingress's host, and takes its name over once the Ingress lets go", async ({
  cluster,
}) => {
  const [{ id }] = await cluster.cloud.zones();
  const answers = () => zoneAt(cluster.cloud.route53Endpoint, id).answers("moved.example.com");
  const moved = ingress("moved", { "/": "web", "/cart": "cart" });
  await cluster.apply(gatewayClass(), service("web"), service("cart"), moved);
  await soon(answers).toEqual(["A 127.0.0.1 (TTL 300)"]);

  const { code, stdout } = await cluster.cli(["migrate", "--to", "gateway"]);
  expect(code).toBe(0);
  const [edge, route] = parseAllDocuments(stdout).map((document) => document.toJS());
  await cluster.apply(edge, route);
  await expect(through(cluster, edge, "moved.example.com/cart/1")).toBeServedBy("cart");
  await expect(cluster.warnings("moved")).toMention("the older Ingress");
  expect(await answers()).toEqual(["A 127.0.0.1 (TTL 300)"]);

  await cluster.delete(moved);
  const address = await addressOf(cluster, edge);
  await soon(answers).toEqual([`A ${address} (TTL 300)`]);

  await cluster.cloud.idle();
  cluster.proxy.requests = [];
  await cluster.apply({ ...route, metadata: { ...route.metadata, ...externalDns({ ttl: "60" }) } });
  await soon(answers).toEqual([`A ${address} (TTL 60)`]);
  const listings = cluster.proxy.requests.filter((it) => it.caller === "functions" && it.path.endsWith("/ingresses"));
  expect(listings).toEqual([]);

  await cluster.delete(route);
  await soon(answers).toEqual([]);
});

test("status, explain and doctor show Gateways, their routes and their faults", async ({ cluster }) => {
  const edge = gateway("edge", [listener("http"), listener("https", { secret: "absent" })]);
  const next = { matches: [{ headers: [{ name: "X-Next", value: "1" }] }], backendRefs: [backendRef("next")] };
  const shop = httpRoute("shop", "edge", [{ backendRefs: [backendRef("web")] }, next]);
  await cluster.apply(gatewayClass(), service("web"), service("next"), edge, shop);
  await expect(through(cluster, edge, "shop.example.com/")).toBeServedBy("web");
  await soon(() => conditions(cluster, edge, (status) => status.listeners?.[1])).toMatchObject({
    ResolvedRefs: "False InvalidCertificateRef",
  });
  await soon(() => conditions(cluster, edge, (status) => status.listeners?.[0])).toMatchObject({ Programmed: "True" });
  await cluster.cloud.resync();
  await cluster.cloud.idle();

  const [status, plain, secure, doctor] = await Promise.all([
    cluster.cli(["status"]),
    cluster.cli(["explain", "shop.example.com", "-H", "x-next: 1"]),
    cliJson(cluster, ["explain", "https://shop.example.com"]),
    cliJson(cluster, ["doctor"]),
  ]);
  expect(status.stdout).toMatch(/default\/edge +127\.\S+ +1 route\n +listener https: .*absent/);
  expect(plain.stdout).toMatch(
    /Gateway +default\/edge.*Rule +rule 2.*Backend +Service default\/next:80.*matches more headers/s,
  );
  expect(plain.stdout).not.toContain("404");
  expect(secure.clusters[0].gateways).toMatchObject([{ listener: "https", fault: expect.stringContaining("absent") }]);
  expect(doctor.links.filter(({ link }) => /access|gateways/.test(link)).map(({ state }) => state)).toEqual([
    "ok",
    "warning",
  ]);
  expect(
    [status, plain, secure, doctor].map(({ code }) => code),
    status.stdout,
  ).toEqual([0, 0, 1, 0]);
});
