import { describe, expect, test } from "vitest";
import { review } from "../../../infra/cli/manifests/offline.ts";
import { explainGateways } from "../../../shared/inspect/explain-gateways.ts";
import { service } from "../../support/builders.ts";
import { configMap, yamlOf } from "../../support/cli.ts";
import {
  backendRef,
  backendTlsPolicy,
  gateway,
  gatewayClass,
  grpcRoute,
  httpRoute,
  listener,
  listenerSet,
  referenceGrant,
} from "../../support/gateway-objects.ts";

const reviewOf = (objects, flags = {}) =>
  review([{ file: "a.yaml", text: yamlOf(...objects) }], { namespace: "default", ...flags });
const found = (objects, flags) =>
  reviewOf(objects, flags).findings.map(({ severity, object, reason }) => `${severity} ${object} ${reason}`);
const shop = (rules, parent = "edge") => httpRoute("shop", parent, rules);
const WEB = { backendRefs: [backendRef("web")] };
const BASE = [gateway("edge"), service("web")];

describe("check", () => {
  test("passes sound manifests in either version, and passes over Istio's Gateway", () => {
    const istio = {
      apiVersion: "networking.istio.io/v1",
      kind: "Gateway",
      metadata: { name: "mesh" },
      spec: { servers: [] },
    };
    const older = { ...shop([WEB]), apiVersion: "gateway.networking.k8s.io/v1beta1" };
    expect(reviewOf([...BASE, older, grpcRoute("calls", "edge", [WEB]), istio])).toMatchObject({
      gateways: 1,
      routes: 2,
      findings: [],
    });
  });

  const redirect = { type: "RequestRedirect", requestRedirect: {} };
  const strip = { type: "URLRewrite", urlRewrite: { path: { type: "ReplacePrefixMatch", replacePrefixMatch: "/" } } };
  test.for([
    [{ ...shop([WEB]), apiVersion: "networking.k8s.io/v1" }, 'apiVersion: must be "gateway.networking.k8s.io/v1"'],
    [shop([{ backendRef: [] }]), 'the nearest is "backendRefs"'],
    [shop([{ backendRefs: [{ name: "web" }] }]), "spec.rules[0].backendRefs[0].port: is required"],
    [shop({ "/a//b": "web" }), 'must not hold "//"'],
    [shop([{ ...WEB, filters: [redirect] }]), "beside a RequestRedirect"],
    [shop([{ filters: [{ type: "CORS" }] }]), "the field of that name is missing"],
    [shop([{ filters: [strip], matches: [{ path: { type: "Exact" } }] }]), "exactly one PathPrefix"],
    [shop([{ timeouts: { request: "1s", backendRequest: "1m" } }]), "not be longer than request"],
    [shop([WEB], ["edge", "edge#http"]), "needs a sectionName"],
    [gateway("two", [listener("a"), listener("b")]), "repeats HTTP on port 80"],
    [gateway("two", [listener("a", { secret: "tls", protocol: "HTTP" })]), "tls: must not be set"],
  ])("refuses what the CRDs do: %#", ([object, message]) => {
    expect(reviewOf([...BASE, object])).toMatchObject({
      findings: [{ reason: "Invalid", message: expect.stringContaining(message) }],
      config: undefined,
    });
  });

  test("points to the field that would make a condition false", () => {
    const objects = [...BASE, shop({ "/": "web", "/cart": "web:81" })];
    const [{ line, severity, reason }] = reviewOf(objects).findings;
    expect([severity, reason]).toEqual(["error", "BackendNotFound"]);
    expect(yamlOf(...objects).split("\n")[line]).toContain("port: 81");
    expect(found([...BASE, shop([WEB], "edge#https")])).toEqual(["error HTTPRoute default/shop NoMatchingParent"]);
    const parametersRef = { group: "example.com", kind: "Config", name: "x" };
    expect(reviewOf([gatewayClass("caddy", { parametersRef })]).findings).toMatchObject([
      { file: "a.yaml", object: "GatewayClass caddy" },
    ]);
  });

  test("still checks a route whose parent is elsewhere", () => {
    const mirror = { type: "RequestMirror", requestMirror: { backendRef: backendRef("web") } };
    expect(found([service("web"), shop([{ ...WEB, filters: [mirror] }], "infra/edge#https")])).toEqual([
      "warning HTTPRoute default/shop ParentNotFound",
      "error HTTPRoute default/shop UnsupportedValue",
    ]);
    const set = listenerSet("mine", "infra/edge", [listener("http")]);
    expect(found([service("web"), set, shop([WEB], { kind: "ListenerSet", name: "mine" })])).toEqual([
      "warning ListenerSet default/mine ParentNotFound",
    ]);
  });

  test("only warns of a Service, a grant or an authority that may be elsewhere", () => {
    const severities = (...objects) => reviewOf([gateway("edge"), ...objects]).findings.map(({ severity }) => severity);
    expect([severities(shop([WEB])), severities(shop([WEB]), service("other"))]).toEqual([["warning"], ["error"]]);
    const foreign = shop({ "/": "other/web" });
    expect([severities(foreign), severities(foreign, referenceGrant("other", "blog"))]).toEqual([
      ["warning"],
      ["error"],
    ]);
    const secured = [service("web"), shop([WEB]), backendTlsPolicy("web", "web.example.com", "ca")];
    expect(severities(...secured)).toEqual(["warning", "warning"]);
    expect(severities(...secured, configMap("default", "ca", {}))).toEqual(["error", "error"]);
  });

  test("says why a Gateway is not served", () => {
    const theirs = [gateway("edge", undefined, { className: "public" }), shop([WEB]), service("web")];
    expect(found(theirs)).toEqual(["warning Gateway default/edge NotServed"]);
    expect(found(theirs, { option: ["gatewayClassNames=public"] })).toEqual([]);
    expect(found([...theirs, gatewayClass("public")])).toEqual([]);
    const installed = configMap("forecaddie", "forecaddie-options", { configFormats: "1,2" });
    expect(found([...BASE, installed])).toEqual(["warning Gateway default/edge NotServed"]);
  });
});

test("render has a route's rows under its Gateway's port", () => {
  const { hosts } = reviewOf([...BASE, shop([WEB])]).config;
  const [key] = [...hosts.keys()].filter((it) => it.startsWith("shop.example.com"));
  expect(key).toMatch(/:\d+$/);
  expect(JSON.stringify(hosts.get(key).rows)).toContain("web");
});

describe("explain", () => {
  const explained = (objects, url, details = {}) => {
    return explainGateways(reviewOf([service("web"), ...objects]).routing, new URL(url), details, [], async () => []);
  };
  const matching = (match) => ({ matches: [match], ...WEB });

  test("says why each other rule lost", async () => {
    const path = { value: "/a" };
    const rules = [
      { path: { value: "/a/b/c" } },
      { path },
      { path, method: "POST" },
      { path, method: "GET" },
      { path, headers: [{ name: "X-A", value: "1" }] },
      { path, queryParams: [{ name: "q", value: "2" }] },
    ];
    const wide = httpRoute("wide", "edge", { "/a/b": "web" }, { hostnames: ["*.example.com"] });
    const {
      gateways: [{ winner, losers }],
    } = await explained([gateway("edge"), shop(rules.map(matching)), wide], "http://shop.example.com/a/b?q=1", {
      method: "POST",
      headers: { "x-a": "1" },
    });
    expect(winner).toMatchObject({
      route: "HTTPRoute default/shop",
      rule: "rule 3",
      targets: ["Service default/web:80"],
    });
    expect(losers.map(({ why }) => why)).toEqual([
      "it applies only if the path is under /a/b/c",
      "it applies only if the method is GET",
      "the winner also matches the method",
      'it applies only if the parameter q is "2"',
      "the winner also matches the method",
      "the winner's hostname is more specific",
    ]);
  });

  test("shows only the Gateways that know the URL, and the routes that miss its listener", async () => {
    const edge = gateway("edge", [listener("any"), listener("shop", { hostname: "shop.example.com" })]);
    const { gateways, unattached } = await explained(
      [edge, gateway("idle"), shop([WEB], "edge#any")],
      "http://shop.example.com/",
    );
    expect(gateways).toMatchObject([{ gateway: "default/edge", listener: "shop", winner: undefined }]);
    expect(unattached).toMatchObject([
      { route: "HTTPRoute default/shop", why: expect.stringContaining('the listener "shop"') },
    ]);
    expect((await explained([edge], "http://shop.example.com:8080/")).gateways).toEqual([]);
  });
});
