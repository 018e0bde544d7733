import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { Manifests } from "../../../../infra/cli/manifests/manifests.ts";
import { review } from "../../../../infra/cli/manifests/offline.ts";
import { convert } from "../../../../infra/cli/migrate/gateway/convert.ts";
import { fromOptions } from "../../../../infra/cli/migrate/gateway/starting.ts";
import { MIGRATED_KINDS, objectsInFiles } from "../../../../infra/cli/migrate/objects.ts";
import { explainGateways } from "../../../../shared/inspect/explain-gateways.ts";
import { describeTarget, explain } from "../../../../shared/inspect/reasons.ts";
import { isGuard } from "../../../../shared/model/filters.ts";
import { buildModel } from "../../../../shared/translate/ingress/build.ts";
import { ingress, service } from "../../../support/builders.ts";
import { bareCli, ingressNginx, nginxAnnotations, yamlOf } from "../../../support/cli.ts";

const SHOP = "shop.example.com";
const ALLOW = { "allowlist-source-range": "10.0.0.0/8" };
const specific = (name) => ({ service: name, pathType: "ImplementationSpecific" });
const shop = (name, paths, annotations = {}, more = {}) =>
  ingress(name, paths, { host: SHOP, annotations: nginxAnnotations(annotations), ...more });

/** Converts the Ingresses, and gives the result to the translator that would serve it. */
async function converted(ingresses, options = {}) {
  const manifests = new Manifests([{ file: "a", text: yamlOf(...ingresses) }], MIGRATED_KINDS, "default");
  expect(manifests.findings).toEqual([]);
  const starting = await fromOptions({ nginxClasses: "nginx", ...options }, objectsInFiles(manifests));
  const { objects, notes } = convert(starting, { namespace: "infra", name: "edge", className: "caddy" });
  const services = starting.services.map((it) => ({ apiVersion: "v1", kind: "Service", ...it }));
  const option = Object.entries(options).map((pair) => pair.join("="));
  const { findings, routing } = review([{ file: "b", text: yamlOf(...objects, ...services) }], {
    namespace: "default",
    option,
  });
  expect(findings).toEqual([]);
  return {
    objects,
    before: buildModel(starting),
    named: (kind) => objects.filter((it) => it.kind === kind),
    notes: notes
      .flatMap((it) => it.notes)
      .map((it) => `${it.guard ? "guard" : it.verdict} ${it.subject.replace(/^nginx[^/]*\//, "")}`),
    async answer(url, headers = {}) {
      const { winner } =
        (await explainGateways(routing, new URL(url), { headers }, [], async () => [])).gateways[0] ?? {};
      return winner ? [...winner.targets, ...winner.behaviour].join(" | ").replaceAll("Service default/", "") : "404";
    },
  };
}

test("a host with TLS gets its listeners, its redirect, and a grant for just its Secret", async () => {
  const annotations = { "external-dns.kubernetes.io/ttl": "60", other: "x" };
  const it = await converted([ingress("shop", { "/": "web", "/cart": "cart:8080" }, { tls: "shop-tls", annotations })]);
  expect(await it.answer(`https://${SHOP}/cart/1`)).toBe("cart:8080");
  expect(await it.answer(`http://${SHOP}/cart`)).toBe("a 308 redirect to https://<host><path>");
  expect(it.named("HTTPRoute").map(({ metadata }) => metadata)).toEqual(
    ["shop", "shop-http"].map((name) => ({
      namespace: "default",
      name,
      annotations: { "external-dns.kubernetes.io/ttl": "60" },
    })),
  );
  expect(it.named("ReferenceGrant").map(({ spec }) => spec.to)).toEqual([
    [{ group: "", kind: "Secret", name: "shop-tls" }],
  ]);
  expect(it.notes).toEqual([]);
});

test("a listener admits only the namespaces that serve its host", async () => {
  const it = await converted([
    shop("a", { "/": "web" }, {}, { namespace: "a" }),
    shop("b", { "/b": "web" }, {}, { namespace: "b" }),
  ]);
  expect(it.named("Gateway")[0].spec.listeners[0].allowedRoutes.namespaces.selector.matchExpressions[0].values).toEqual(
    ["a"],
  );
  expect(await it.answer(`http://${SHOP}/b`)).toBe("Service a/web:80");
  expect(it.notes).toEqual(["change HostHeld"]);
});

test("what is over the API's limits goes into ListenerSets and further routes", async () => {
  const hosts = Array.from({ length: 40 }, (_, n) => `h${n}.example.com`);
  const paths = Object.fromEntries(Array.from({ length: 20 }, (_, n) => [`/p${n}`, `s${n}`]));
  const it = await converted(
    [ingress("many", { "/": "web" }, { hosts }), shop("shop", paths), shop("shop-http", { "/x": "x" })],
    { email: "a@example.com" },
  );
  expect(it.named("ListenerSet")).toHaveLength(1);
  expect(await Promise.all(hosts.map((host) => it.answer(`https://${host}/`)))).toEqual(hosts.map(() => "web:80"));
  expect(await Promise.all(Object.keys(paths).map((path) => it.answer(`https://${SHOP}${path}`)))).toEqual(
    Object.values(paths).map((name) => `${name}:80`),
  );
});

test("a budget that has no room for the routes beside their Ingresses is named", async () => {
  const paths = Object.fromEntries(Array.from({ length: 6 }, (_, n) => [`/p${n}`, "web"]));
  const it = await converted([shop("shop", paths)], { budget: '{"rows": 10}' });
  expect(it.notes).toEqual(["change BudgetExceeded"]);
});

test("a canary keeps its weight, header and cookie", async () => {
  const canary = { canary: "true", "canary-weight": "10", "canary-by-header": "X-Next", "canary-by-cookie": "next" };
  const it = await converted([shop("shop", { "/": "web" }), shop("next", { "/": "next" }, canary)]);
  const asked = [
    {},
    { "x-next": "always" },
    { cookie: "a=1; next=always" },
    { cookie: "next=always", "x-next": "never" },
  ];
  expect(await Promise.all(asked.map((headers) => it.answer(`http://${SHOP}/`, headers)))).toEqual([
    "90%: web:80 | 10%: next:80",
    "next:80",
    "next:80",
    "web:80",
  ]);
});

describe("an annotation", () => {
  const CLOSED = "500, because the rule has no backend with any weight";
  test.for([
    [
      "/app(/|$)(.*)",
      { "rewrite-target": "/$2" },
      "web:80 | rewrites the path to /<rest>",
      ["differs path /app(/|$)(.*)"],
    ],
    [
      "/app/(.*)",
      { "rewrite-target": "/v1/$1" },
      "web:80 | rewrites the path to /v1/<rest>",
      ["differs path /app/(.*)"],
    ],
    ["/app/(.*)", { "rewrite-target": "/v1$1" }, CLOSED, ["change rewrite-target"]],
    ["/(\\w+)/(.*)", { "rewrite-target": "/$2/$1" }, CLOSED, ["change rewrite-target"]],
    ["/a.p/[a-z]", { "use-regex": "true" }, "web:80", ["differs path /a.p/[a-z]"]],
    ["/(?!admin).*", { "use-regex": "true" }, CLOSED, ["change path /(?!admin).*"]],
    [
      "/",
      { "permanent-redirect": "https://new.example.com:8443/a%20b" },
      "a 301 redirect to https://new.example.com:8443/a%20b",
      [],
    ],
    [
      "/",
      { "temporal-redirect": "https://new.example.com$request_uri" },
      "a 302 redirect to https://new.example.com<path>",
      [],
    ],
    ["/", { "temporal-redirect": "https://new.example.com/?from=old" }, CLOSED, ["change temporal-redirect"]],
    ["/", { "upstream-vhost": "Inner.example.com" }, "web:80 | in the request, sets Host", []],
    [
      "/",
      { "x-forwarded-prefix": "/$host" },
      "web:80 | in the request, removes X-Forwarded-Prefix",
      ["change x-forwarded-prefix"],
    ],
    ["/", { "enable-cors": "true" }, "web:80 | answers CORS preflights", []],
    [
      "/",
      { "backend-protocol": "HTTPS" },
      "web:80; speaks TLS, and checks the certificate for web.default.svc",
      ["change backend-protocol"],
    ],
    ["/", { "backend-protocol": "GRPC" }, "web:80", ["change backend-protocol"]],
    [
      "/",
      { "proxy-body-size": "1m", "proxy-read-timeout": "90" },
      "web:80",
      ["change proxy-body-size", "differs proxy-read-timeout"],
    ],
    ["/", ALLOW, CLOSED, ["guard allowlist-source-range"]],
    ["/", { "limit-rps": "5" }, CLOSED, ["guard limit-rps"]],
    ["/", { "enable-modsecurity": "true" }, CLOSED, ["guard enable-modsecurity", "guard path /"]],
  ])("on %s: %j", async ([path, annotations, answer, notes]) => {
    const it = await converted([shop("shop", { [path]: specific("web") }, annotations)]);
    expect([await it.answer(`http://${SHOP}/app/x`), it.notes]).toEqual([answer, notes]);
  });

  test("for CORS lets no more origins send credentials than before", async () => {
    const corsOf = async (more) =>
      (await converted([shop("shop", { "/": "web" }, { "enable-cors": "true", ...more })])).named("HTTPRoute")[0].spec
        .rules[0].filters[0].cors;
    expect(await corsOf({})).toMatchObject({ allowOrigins: ["*"], allowCredentials: undefined });
    expect(await corsOf({ "cors-allow-origin": "https://a.example.com" })).toMatchObject({ allowCredentials: true });
  });
});

describe("for any Ingresses", () => {
  const PATHS = ["/", "/a", "/a/", "/a/b", "/ab", "/b"];
  const EXPRESSIONS = ["/(.*)", "/a(/|$)(.*)", "/a/(.*)", "/.*b", "/[ab]/b", "/(?!a).*"];
  const URLS = [SHOP, "blog.example.com", "other.test"].flatMap((host) =>
    [...PATHS, "/A", "/A/b", "/a/b/c", "/a/c", "/abc", "/b/b", "/c"].map((path) => `http://${host}${path}`),
  );
  const anyIngresses = (rule) =>
    fc
      .array(fc.record({ rule, host: fc.constantFrom(SHOP, SHOP, "*.example.com", ""), guarded: fc.boolean() }), {
        minLength: 1,
        maxLength: 5,
      })
      .map((all) =>
        all.map(({ rule: [path, pathType, className, regex], host, guarded }, n) =>
          shop(
            `i${n}`,
            { [path]: { service: `s${n}`, pathType } },
            { ...(guarded && ALLOW), ...(regex && { "use-regex": "true" }) },
            { host, className },
          ),
        ),
      );
  const plain = fc.tuple(fc.constantFrom(...PATHS), fc.constantFrom("Exact", "Prefix"), fc.constant("caddy"));
  const loose = fc.tuple(
    fc.constantFrom(...PATHS, ...EXPRESSIONS),
    fc.constant("ImplementationSpecific"),
    fc.constantFrom("caddy", "nginx"),
    fc.boolean(),
  );
  const holds = (rule, check) =>
    fc.assert(
      fc.asyncProperty(anyIngresses(rule), async (ingresses) => {
        const { before, answer } = await converted(ingresses);
        for (const url of URLS) check(explain(before, new URL(url)).winner, await answer(url), url);
      }),
      { seed: 20, numRuns: 60 },
    );

  test("of exact paths and prefixes, each request reaches the same backend", () =>
    holds(plain, (winner, answer, url) => {
      const open = winner ? describeTarget(winner).replace("Service default/", "") : "404";
      expect(answer.replace(/^500.*/, "500"), url).toBe(winner?.filters.some(isGuard) ? "500" : open);
    }));

  test("no request that meets a guard now reaches a backend", () =>
    holds(fc.oneof(plain, loose), (winner, answer, url) => {
      if (winner?.filters.some(isGuard)) expect(answer, url).toMatch(/^500/);
    }));
});

test("the command prints only objects, takes an old controller's settings, and fails on a lost guard", async () => {
  const nginx = shop("shop", { "/": "web" }, {}, { className: "nginx" });
  const run = (objects, ...flags) =>
    bareCli(["migrate", "-", "--to", "gateway", ...flags], { input: yamlOf(...objects) });
  const [own, guarded, none] = await Promise.all([
    run([shop("shop", { "/": "web" }), service("web")], "--gateway", "infra/edge", "--gateway-class", "public"),
    run([nginx, ...ingressNginx({ "whitelist-source-range": "10.0.0.0/8" })]),
    run([shop("shop", { "/": "web" }, {}, { className: "traefik" })]),
  ]);
  expect(own).toMatchObject({ code: 0, stderr: "1 Ingress to 1 Gateway, 1 HTTPRoute.\n" });
  expect(parseAllDocuments(own.stdout).map((it) => it.toJS())).toMatchObject([
    { kind: "Gateway", metadata: { namespace: "infra", name: "edge" }, spec: { gatewayClassName: "public" } },
    { kind: "HTTPRoute", spec: { parentRefs: [{ namespace: "infra", name: "edge" }], hostnames: [SHOP] } },
  ]);
  expect(guarded).toMatchObject({ code: 1, stderr: expect.stringMatching(/GUARD +addresses, from/) });
  expect(guarded.stdout).not.toContain("backendRefs");
  expect(none).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining("classNames=NAME") });
});
