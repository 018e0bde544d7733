import { expect, test } from "vitest";
import { MOST_FOREIGN_ROUTES } from "../../../../shared/translate/gateway/tables.ts";
import { ingress, service } from "../../../support/builders.ts";
import * as api from "../../../support/gateway-objects.ts";
import { withNginx } from "../../../support/routes.ts";
import { translated } from "./translated.ts";

const { backendRef, gateway, grpcRoute, httpRoute, listener, referenceGrant } = api;
const [edge, web] = [gateway("edge"), service("web")];
const shop = (rules, options?) => httpRoute("shop", "edge", rules, options);
const at = (value, rule = {}) => ({ matches: [{ path: { value } }], backendRefs: [backendRef("web")], ...rule });
const team = (name, labels) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name, labels } });

test.each([
  ["default/edge#other", "shop", "False NoMatchingParent"],
  [{ namespace: "default", name: "edge", port: 81 }, "shop", "False NoMatchingParent"],
  ["default/edge", "blog", "False NotAllowedByListeners"],
  ["default/edge#org", "shop", "False NoMatchingListenerHostname"],
  ["default/edge", "shop", "True"],
])("a route for %j from the namespace %s is accepted: %s", (parent, namespace, accepted) => {
  const from = { team: "shop" };
  const selecting = gateway("edge", [
    listener("com", { from, hostname: "*.com" }),
    listener("org", { from, hostname: "*.org" }),
  ]);
  const { conditions, resultOf } = translated([
    selecting,
    team("shop", from),
    httpRoute("app", parent, [{}], { namespace }),
  ]);
  expect(conditions("app").Accepted).toBe(accepted);
  expect(resultOf("edge").listeners.map((it) => it.attachedRoutes)).toEqual([Number(accepted === "True"), 0]);
});

test("a backend in another namespace needs a grant, and without one keeps its share of the requests", () => {
  const objects = [
    edge,
    web,
    service("api", { namespace: "other" }),
    shop([{ backendRefs: [backendRef("web"), backendRef("other/api", { weight: 3 })] }]),
  ];
  const shares = ({ routeFor }) =>
    routeFor("shop.example.com/").backends.map(({ weight, backend }) => [weight, backend.namespace]);
  const refused = translated([...objects, referenceGrant("other", "third")]);
  expect(refused.conditions("shop")).toEqual({ Accepted: "True", ResolvedRefs: "False RefNotPermitted" });
  expect(shares(refused)).toEqual([
    [1, "default"],
    [3, undefined],
  ]);
  expect(shares(translated([...objects, referenceGrant("other", "default")]))).toEqual([
    [1, "default"],
    [3, "other"],
  ]);
});

const redirect = { type: "RequestRedirect", requestRedirect: {} };
const setting = (name, value) => ({ type: "RequestHeaderModifier", requestHeaderModifier: { set: [{ name, value }] } });

test.each([
  [{ filters: [{ type: "RequestMirror", requestMirror: {} }] }, "UnsupportedValue"],
  [{ filters: [{ type: "ExtensionRef", extensionRef: { kind: "Auth" } }] }, "UnsupportedValue"],
  [{ filters: [{ type: "constructor" }] }, "UnsupportedValue"],
  [{ filters: [setting("Content-Length", "1")] }, "UnsupportedValue"],
  [{ filters: [setting("X-Token", "secret\r\nX-Other: 1")] }, "UnsupportedValue"],
  [{ filters: [redirect, { type: "URLRewrite", urlRewrite: {} }] }, "IncompatibleFilters"],
  [
    { filters: [{ type: "URLRewrite", urlRewrite: {} }], backendRefs: [backendRef("web", { filters: [redirect] })] },
    "IncompatibleFilters",
  ],
  [{ backendRefs: [backendRef("web", { filters: [{ type: "ExternalAuth" }] })] }, "UnsupportedValue"],
  [{ filters: [setting("X-Long", "x".repeat(20_000))] }, "UnsupportedValue"],
  [{ retry: { attempts: 2 } }, "UnsupportedValue"],
])("a rule that cannot be honoured (%#) is closed, and its requests reach no other rule", (rule, reason) => {
  const partly = translated([edge, web, shop([at("/"), at("/admin", rule)])]);
  expect(partly.conditions("shop")).toMatchObject({ Accepted: "True", PartiallyInvalid: "True UnsupportedValue" });
  expect(partly.routeFor("shop.example.com/admin")).toMatchObject({
    closed: expect.stringMatching(/^Rule 2 /),
    backends: [],
  });
  expect(partly.warnings("shop").join()).not.toContain("secret");

  const wholly = translated([
    edge,
    web,
    shop([at("/admin", rule)]),
    httpRoute("rest", "edge", [at("/")], { hostnames: [] }),
  ]);
  expect(wholly.conditions("shop").Accepted).toBe(`False ${reason}`);
  expect(wholly.routeFor("shop.example.com/admin").closed).toBeDefined();
  expect(wholly.resultOf("edge").listeners[0].attachedRoutes).toBe(1);
});

test("a match that could never hold is refused", () => {
  const rules = [
    at("/"),
    { matches: [{ headers: [{ name: "api_key", value: "1" }] }, { path: { type: "RegularExpression", value: "(" } }] },
  ];
  expect(translated([edge, web, shop(rules)]).warnings("shop")).toEqual([
    expect.stringContaining("underscoreHeaders"),
    expect.stringContaining('"("'),
  ]);
  expect(translated([edge, web, shop(rules)], { underscoreHeaders: "api_key" }).warnings("shop")).toHaveLength(1);
});

test("a rewritten host joins the header edits, and the shorter timeout counts", () => {
  const filters = [setting("X-A", "1"), { type: "URLRewrite", urlRewrite: { hostname: "Inner.Test" } }];
  const { routeFor } = translated([
    edge,
    web,
    shop([at("/", { filters, timeouts: { request: "1m30s", backendRequest: "1s500ms" } })]),
  ]);
  expect(routeFor("shop.example.com/").filters).toMatchObject([
    { type: "requestHeaders", set: [{ name: "X-A" }, { name: "Host", value: "inner.test" }] },
    { type: "timeout", milliseconds: 1500 },
  ]);
});

test("of an HTTPRoute and a GRPCRoute for one hostname, only the older is accepted", () => {
  const grpc = (name, hostnames) => grpcRoute(name, "edge", [{}], { hostnames });
  const { conditions } = translated([
    edge,
    shop([{}]),
    grpc("same", ["shop.example.com"]),
    grpc("other", ["api.example.com"]),
  ]);
  expect(["shop", "same", "other"].map((name) => conditions(name).Accepted)).toEqual([
    "True",
    "False HostnameConflict",
    "True",
  ]);
});

test("cert-manager's solver is accepted on a host that a GRPCRoute has", () => {
  const solver = shop([{ matches: [{ path: { type: "Exact", value: "/.well-known/acme-challenge/x" } }] }]);
  const { routeFor } = translated([edge, grpcRoute("api", "edge", [{}], { hostnames: ["shop.example.com"] }), solver]);
  expect(routeFor("shop.example.com/.well-known/acme-challenge/x").source.object.kind).toBe("HTTPRoute");
});

test("a policy for the port beats one for the Service, the older of two wins, and a broken one never means plain HTTP", () => {
  const policy = (name, sectionName?, validation = {}) => ({
    ...api.backendTlsPolicy(name, "", ""),
    spec: {
      targetRefs: [{ group: "", kind: "Service", name: "web", sectionName }],
      validation: { hostname: `${name}.test`, wellKnownCACertificates: "System", ...validation },
    },
  });
  const named = service("web", { spec: { ports: [{ name: "https", port: 80 }] } });
  const build = (...policies) => {
    const result = translated([edge, named, shop([at("/")]), ...policies]);
    return { ...result, backend: result.routeFor("shop.example.com/").backends[0] };
  };
  const both = build(policy("older"), policy("newer"), policy("port", "https"), policy("typo", "htps"));
  expect(both.backend.filters).toEqual([{ type: "backendTls", serverName: "port.test" }]);
  expect(["older", "newer", "typo"].map((name) => both.conditions(name).Accepted)).toEqual([
    "True",
    "False Conflicted",
    "False TargetNotFound",
  ]);
  expect(both.resultOf("newer").ancestors).toMatchObject([{ name: "edge" }]);

  for (const broken of [
    { caCertificateRefs: [{ name: "gone" }] },
    { subjectAltNames: [{ type: "URI", uri: "spiffe://x" }] },
  ]) {
    const { backend, conditions } = build(policy("broken", undefined, broken));
    expect(conditions("broken").Accepted).toMatch(/^False/);
    expect(backend.backend.why).toContain('BackendTLSPolicy "broken"');
  }
});

test("a route drops the headers that an Ingress's authentication supplies to the same Service", () => {
  const guarded = withNginx(
    "admin",
    { "auth-url": "http://auth.test/", "auth-response-headers": "X-User" },
    { "/": "web" },
  );
  const { routeFor } = translated([edge, web, guarded, shop([at("/")])]);
  expect(routeFor("shop.example.com/").filters).toEqual([{ type: "requestHeaders", remove: ["X-User"] }]);
});

test("a host repeats only so many of other namespaces' wider routes, and says so", () => {
  const many = Array.from({ length: MOST_FOREIGN_ROUTES + 1 }, (_, n) => at(`/${1000 + n}`));
  const wide = httpRoute("wide", "edge", many, { hostnames: [] });
  const narrow = (namespace) => httpRoute("shop", "default/edge", [at("/own")], { namespace });
  const build = (namespace) =>
    translated([gateway("edge", [listener("http", { from: "All" })]), web, wide, narrow(namespace)]);
  const last = `shop.example.com/${1000 + MOST_FOREIGN_ROUTES}`;
  expect(build("default").routeFor(last).closed).toBeUndefined();
  expect(build("other").routeFor(last).closed).toBeDefined();
  expect(build("other").warnings("shop").join()).toContain(`only the first ${MOST_FOREIGN_ROUTES}`);
});

const automatic = (fields = {}) =>
  gateway("edge", [listener("tls", { protocol: "HTTPS", port: 443, from: "All", ...fields })]);
const tenant = (name, namespace, hostnames = ["shop.example.com"], rules = [{}]) =>
  httpRoute(name, "default/edge", rules, { namespace, hostnames });

function published(objects) {
  const result = translated(objects, { email: "ops@example.com" });
  const { model } = result;
  const certificates = model.listenerHosts.flatMap(({ host, certificate }) =>
    certificate ? `${certificate.object.name} ${host}` : [],
  );
  return { ...result, certificates };
}

test("a route for another namespace's host is served, but gets no automatic certificate", () => {
  const { certificates, routeFor, warnings } = published([
    automatic(),
    ingress("shop", { "/": "web" }, { namespace: "shop" }),
    tenant("other", "blog"),
  ]);
  expect(routeFor("https://shop.example.com/")).toBeDefined();
  expect(certificates).toEqual([]);
  expect(warnings("other")).toEqual([expect.stringContaining('namespace "shop" holds it')]);
});

test("the oldest route holds its host against later Ingresses and routes, and a solver's route holds none", () => {
  const solver = tenant("solver", "default", undefined, [
    { matches: [{ path: { type: "Exact", value: "/.well-known/acme-challenge/x" } }] },
  ]);
  const objects = [
    automatic(),
    solver,
    tenant("first", "shop"),
    tenant("second", "blog"),
    ingress("shop", { "/": "web" }, { namespace: "blog" }),
  ];
  const { certificates, warnings } = published(objects);
  expect(certificates).toEqual(["first shop.example.com"]);
  expect(warnings("shop").join()).toContain('namespace "shop" holds it');
});

test("a listener's own hostname is held by its namespace, and shared with the routes that it allows", () => {
  const { certificates, model } = published([
    automatic({ hostname: "*.example.com" }),
    tenant("any", "blog", []),
    tenant("named", "shop"),
  ]);
  expect(model.owners.ownerOf("shop.example.com")).toBe("default");
  expect(certificates.toSorted()).toEqual(["any *.example.com", "named shop.example.com"]);
});
