import { describe, expect, test } from "vitest";
import { translateDns } from "../../../shared/translate/dns/desired.ts";
import { externalDns, inputsOf, mark, published, record } from "../../support/dns/builders.ts";
import { dnsWorld, messages, writesIn } from "../../support/dns/world.ts";
import { gateway, gatewayClass, grpcRoute, httpRoute, listener } from "../../support/gateway-objects.ts";

const SHOP = "shop.example.com";
const ON = { gatewayApi: "true" };
const OPEN = [listener("http", { from: "All" })];

const since = (day, object) => ({
  ...object,
  metadata: { ...object.metadata, creationTimestamp: `2026-01-0${day}T00:00:00Z` },
});
const edge = (name, address, listeners = OPEN, more = {}) => ({
  ...gateway(name, listeners, { namespace: "infra", ...more }),
  status: { addresses: address ? [{ value: address }] : [] },
});
const route = (name, parents, more = {}) =>
  since(more.day ?? 2, httpRoute(name, parents, { "/": "web" }, { hostnames: [SHOP], ...more }));
const EDGE = edge("edge", "192.0.2.7");

/** Each desired name as `resource addresses ttl`, and each Warning as `object reason`. */
function dnsOf(...objects) {
  const dns = translateDns(inputsOf([gatewayClass(), ...objects], ON));
  const describe = ({ resource, sets, ttl }) =>
    resource ? `${resource} ${sets.flatMap((it) => it.addresses)} ${ttl}` : "unchanged";
  return {
    ...dns,
    names: Object.fromEntries([...dns.desiredByHost].map(([host, desired]) => [host, describe(desired)])),
    warnings: dns.problems.map(({ object, reason }) => `${object.name} ${reason}`),
  };
}

describe("a route's names", () => {
  test("are those that it shares with its listener, and point to its Gateway", () => {
    const narrow = edge("edge", "192.0.2.7", [listener("http", { from: "All", hostname: "*.example.com" })]);
    const calls = grpcRoute("calls", "infra/edge", [], externalDns({ ttl: "1m", hostname: "rpc.example.com" }));
    expect(dnsOf(narrow, route("shop", "infra/edge", { hostnames: [SHOP, "shop.example.org"] }), calls)).toMatchObject({
      names: {
        [SHOP]: "httproute/default/shop 192.0.2.7 300",
        "calls.example.com": "grpcroute/default/calls 192.0.2.7 60",
        "rpc.example.com": "grpcroute/default/calls 192.0.2.7 60",
      },
      warnings: [],
    });
  });

  test("follow the Gateway's annotations, unless it has its own", () => {
    const annotated = (values) => edge("edge", "192.0.2.7", OPEN, externalDns(values));
    const [shop, blog] = [
      route("shop", "infra/edge"),
      route("blog", "infra/edge", { hostnames: ["blog.example.com"], ...externalDns({ ttl: "5" }) }),
    ];
    expect(Object.values(dnsOf(annotated({ target: "192.0.2.9", ttl: "60" }), shop, blog).names)).toEqual([
      "httproute/default/blog 192.0.2.9 5",
      "httproute/default/shop 192.0.2.9 60",
    ]);
    expect(dnsOf(annotated({ controller: "other" }), shop).names).toEqual({});
    expect(dnsOf(annotated({ target: "not valid!" }), shop, blog)).toMatchObject({
      names: { [SHOP]: "unchanged" },
      warnings: ["edge InvalidDnsAnnotation"],
    });
  });

  test("are not created while it is refused, but stay while they point to its Gateway", () => {
    const closed = [listener("http")];
    const [refused, moved, gone] = ["192.0.2.7", "192.0.2.70", undefined].map((address) =>
      dnsOf(edge("edge", address, closed), route("shop", "infra/edge")),
    );
    expect(refused.names).toEqual({});
    const spares = (dns, namespace = "default") =>
      dns.spares(SHOP, `httproute/${namespace}/shop`, (address) => address === "192.0.2.7");
    expect([spares(refused), spares(moved), spares(gone), spares(refused, "other")]).toEqual([
      true,
      false,
      false,
      false,
    ]);
  });

  test("never mix two Gateways' addresses", () => {
    expect(dnsOf(EDGE, edge("inner", "10.0.0.7"), route("shop", ["infra/edge", "infra/inner"]))).toMatchObject({
      names: { [SHOP]: "httproute/default/shop 192.0.2.7 300" },
      warnings: ["shop DnsTargetConflict"],
    });
  });

  test("leave out a solver's", () => {
    const solver = httpRoute("solver", "infra/edge", { "/.well-known/acme-challenge/abc": "web" });
    expect(dnsOf(EDGE, solver).names).toEqual({});
  });
});

describe("another namespace's route", () => {
  const intruder = route("intruder", "infra/edge", {
    namespace: "other",
    day: 3,
    ...externalDns({ target: "203.0.113.66" }),
  });

  test.for([
    ["an Ingress", published("shop"), "ingress/default/shop 192.0.2.1 300"],
    ["a route", route("shop", "infra/edge"), "httproute/default/shop 192.0.2.7 300"],
    [
      "an Ingress beside the Gateway",
      published("shop", ["192.0.2.1"], { namespace: "infra" }),
      "ingress/infra/shop 192.0.2.1 300",
    ],
  ])("has no say in the name of %s", ([, holder, desired]) => {
    expect(dnsOf(EDGE, holder, intruder)).toMatchObject({
      names: { [SHOP]: desired },
      warnings: ["intruder DnsNameHeld"],
    });
  });

  test("gives records to a listener's name, and cannot steer them", () => {
    const named = edge("edge", "192.0.2.7", [listener("http", { from: "All", hostname: SHOP })]);
    const guest = { ...intruder, spec: { ...intruder.spec, hostnames: undefined } };
    expect(dnsOf(named, guest).names).toEqual({ [SHOP]: "gateway/infra/edge 192.0.2.7 300" });
  });
});

test("a name moves from its Ingress to its route in one change, and goes with the route", async () => {
  const { cluster, zone, callsOf } = await dnsWorld();
  cluster.options = ON;
  const routed = [gatewayClass(), EDGE, route("shop", "infra/edge")];
  expect(messages(await cluster.serve(published("shop"), ...routed))).toEqual([
    expect.stringContaining('the older Ingress "default/shop"'),
  ]);
  expect(await zone.answers(SHOP)).toEqual(["A 192.0.2.1 (TTL 300)"]);

  const optedOut = published("shop", ["192.0.2.1"], { annotations: { "forecaddie.io/dns": "false" } });
  expect(writesIn(await callsOf(() => cluster.serve(optedOut, ...routed)))).toHaveLength(1);
  expect(await zone.lines()).toEqual([
    expect.stringContaining("resource=httproute/default/shop"),
    `${SHOP} A 192.0.2.7 (TTL 300)`,
  ]);
  expect(await callsOf(cluster.sync)).toEqual([]);

  await cluster.serve(gatewayClass(), EDGE);
  expect(await zone.lines()).toEqual([]);
});

test("under external-dns's owner id, a route's records are adopted only where Gateways are served", async () => {
  const { cluster, zone } = await dnsWorld();
  await zone.add(record(SHOP, "A", "198.51.100.1"), mark(`a-${SHOP}`, "legacy", "httproute/default/shop"));
  cluster.options = { dnsOwnerId: "legacy" };
  await cluster.serve(published("shop"));
  expect(await zone.answers(SHOP)).toEqual(["A 198.51.100.1 (TTL 300)"]);

  cluster.options = { dnsOwnerId: "legacy", ...ON };
  await cluster.serve(gatewayClass(), EDGE, route("shop", "infra/edge"));
  expect(await zone.answers(SHOP)).toEqual(["A 192.0.2.7 (TTL 300)"]);
});
