import { expect, test } from "vitest";
import { render } from "../../../../shared/caddy/render.ts";
import { describeTarget, explain } from "../../../../shared/inspect/reasons.ts";
import { warningsOf } from "../../../../shared/model/verdict.ts";
import { buildModel } from "../../../../shared/translate/ingress/build.ts";
import { ingress, service } from "../../../support/builders.ts";
import { exact, modelOf, withNginx } from "../../../support/routes.ts";

const host = "shop.example.com";
const SHOP = [
  service("web"),
  service("api"),
  ingress("shop", { "/": "web", "/api": "api", "/api/": exact("web") }, { tls: "shop" }),
  ingress("late", { "/api/": "web", "/gone": "gone" }, { host }),
  ingress("wild", { "/api/v1": "web" }, { host: "*.example.com", defaultBackend: "web" }),
  withNginx("blog", { "rewrite-target": "/$1", "server-alias": "blog.test" }, { "/(.*)": "web" }),
];

test("the order of the inputs, and what was built before, change no byte", () => {
  const { model, problems, served, services, options, owners } = modelOf(SHOP);
  const again = buildModel({ served: served.toReversed(), services: services.toReversed(), options, owners });
  expect(JSON.stringify([[...render(again, options).hosts], warningsOf(again.verdicts)])).toBe(
    JSON.stringify([[...render(model, options).hosts], problems]),
  );
});

test("a problem points at its field", () => {
  expect(modelOf(SHOP).problems.map(({ reason, field }) => [reason, field.join(".")])).toEqual([
    ["RouteConflict", "spec.rules.0.http.paths.0"],
    ["ServiceNotFound", "spec.rules.0.http.paths.1.backend"],
  ]);
});

test("two Ingresses that say the same are no conflict", () => {
  expect(
    modelOf([service("web"), ingress("shop", { "/a": "web" }), ingress("twin", { "/a/": "web" }, { host })]).problems,
  ).toEqual([]);
});

test("explain names the winner, and why each other candidate lost", () => {
  const { winner, losers, httpsRedirect } = explain(modelOf(SHOP).model, new URL(`http://${host}/api/v1`));
  expect([describeTarget(winner), httpsRedirect]).toEqual(["Service default/api:80", true]);
  expect(losers.map(({ route: { source }, why }) => `${source.object.name} ${source.path}: ${why}`)).toEqual([
    'shop /api/: the path is not exactly "/api/"',
    `late /gone: the path's segments do not start with "/gone"`,
    'shop /: the path "/api" is longer',
    'late /api/: the older Ingress "default/shop" has it',
    `wild /api/v1: host "${host}" is more specific`,
    "wild /: a rule matches, and a defaultBackend comes last",
    "wild /: a rule matches, and a defaultBackend comes last",
  ]);
});

test.for([
  "localhost",
  "LOCALHOST.",
  "a.localhost",
  "127.0.0.1",
  "127.1",
  "2130706433",
  "0.0.0.0",
  "169.254.1.1",
  "::1",
  "::ffff:127.0.0.1",
])("an ExternalName of %s is refused", (externalName) => {
  const { problems } = modelOf([
    service("web", { spec: { type: "ExternalName", externalName } }),
    ingress("shop", { "/": "web" }),
  ]);
  expect(problems.map(({ reason }) => reason)).toEqual(["LocalBackend"]);
});

const numbered = (count: number, name: (n: number) => string) => Array.from({ length: count }, (_, n) => name(n));
const pathsOf = (paths: string[]) => Object.fromEntries(paths.map((path) => [path, "web"]));

test.for([
  ["1001 hosts and aliases, over the limit of 1000", { "/": "web" }, { hosts: numbered(1001, (n) => `h${n}.test`) }],
  ["2001 paths, over the limit of 2000", pathsOf(numbered(2001, (n) => `/${n}`)), {}],
  ["over the limit of 131072", pathsOf(numbered(200, (n) => `/${n}`.padEnd(1000, "x"))), {}],
  ["longer than the limit of 1024", pathsOf(["/".padEnd(1025, "x")]), {}],
  ["deeper than the limit of 64", pathsOf(["/x".repeat(65)]), {}],
])("an Ingress past a limit blocks no other: %s", ([message, paths, options]) => {
  const { model, warnings } = modelOf([
    service("web"),
    ingress("huge", paths, options),
    ingress("shop", { "/": "web" }),
  ]);
  expect(warnings("huge")).toEqual([expect.stringContaining(message)]);
  expect(model.hosts.filter(({ routes }) => routes.length > 0).map((table) => table.host)).toEqual([host]);
});

test("a guest cannot put a guard or an alias on a host that is shared with it", () => {
  const annotations = { "auth-tls-secret": "ca", "server-alias": "copy.test" };
  const intruder = withNginx("intruder", annotations, { "/x": "web" }, { host, namespace: "other" });
  const { model, warnings } = modelOf([
    service("web"),
    service("web", { namespace: "other" }),
    withNginx("shop", { "forecaddie.io/share-hosts": "other" }),
    intruder,
  ]);
  expect([model.clientAuth, model.hosts.map((table) => table.host)]).toEqual([[], [host]]);
  expect(explain(model, new URL(`http://${host}/`)).winner.filters).toEqual([]);
  expect(explain(model, new URL(`http://${host}/x`)).winner.closed).toContain("only the namespace that holds the host");
  expect(warnings("intruder")).toHaveLength(2);
});

test("each Ingress gets a verdict, with its problems and the rules that were left out", () => {
  const thief = ingress("thief", { "/pay": "web" }, { host, namespace: "other" });
  const { model } = modelOf([service("web"), withNginx("shop", { "proxy-body-size": "1m" }), thief]);
  expect(model.verdicts).toMatchObject([
    { object: { name: "shop" }, problems: [], findings: [{ outcome: "same" }], excluded: [] },
    { object: { name: "thief" }, problems: [{ reason: "HostHeld" }], excluded: [{ host, source: { path: "/pay" } }] },
  ]);
});

test("a canary becomes a weighted backend, and filters that are set late take their place in the order", () => {
  const { model } = modelOf([
    service("web"),
    service("next"),
    withNginx("shop", { affinity: "cookie", "denylist-source-range": "10.0.0.0/8" }, undefined, { tls: "shop" }),
    withNginx("next", { canary: "true", "canary-weight": "10" }, { "/": "next" }, { host }),
  ]);
  const [{ backends, filters }] = model.hosts[0].routes;
  expect(backends.map(({ backend, weight }) => `${backend.service} ${weight}`)).toEqual(["web 90", "next 10"]);
  expect(filters.map(({ type }) => type)).toEqual(["httpsRedirect", "addresses", "backendChoice", "cookieAffinity"]);
});
