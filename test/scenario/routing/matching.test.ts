import { connect } from "node:net";
import { text } from "node:stream/consumers";
import fc from "fast-check";
import { parseRow } from "../../../shared/caddy/routes/row.ts";
import { explain } from "../../../shared/inspect/reasons.ts";
import { describeRoutes } from "../../../shared/inspect/route-diff.ts";
import { callAdmin } from "../../support/caddy.ts";
import { expect, ingress, service } from "../../support/index.ts";
import { exact, specific, test, withNginx } from "../../support/routes.ts";

// The reference works on the manifests and on a request's plain form. It shares no code with the product.
function reference(ingresses, host: string, path: string) {
  const words = (text: string) => text.split("/").filter(Boolean);
  const takes = (rule) =>
    rule.pathType === "Exact" ? rule.path === path : words(rule.path).every((word, at) => words(path)[at] === word);
  const weight = (rule) => (rule.pathType === "Exact" ? 1000 : words(rule.path).length);
  const names = [host, host.replace(/^[^.]*/, "*"), undefined];
  const rulesOf = ({ spec }, name) => (spec.rules ?? []).filter((rule) => rule.host === name);
  for (const name of names) {
    const candidates = ingresses.flatMap((one) => rulesOf(one, name)).flatMap((rule) => rule.http.paths);
    const [best] = candidates.filter(takes).sort((a, b) => weight(b) - weight(a));
    if (best) return best.backend.service.name;
  }
  const offers = ingresses.filter(({ spec }) => spec.defaultBackend);
  const claims = (one, name) => rulesOf(one, name).length > 0 || (!name && !one.spec.rules);
  const fallback = names.map((name) => offers.find((one) => claims(one, name))).find(Boolean) ?? offers[0];
  return fallback?.spec.defaultBackend.service.name ?? 404;
}

const FORMAT_1 = { configFormats: [1] };
const SERVICES = ["s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7"];
const HOSTS = ["a.test", "b.test", "x.a.test", "y.x.a.test", "test"];
const word = fc.constantFrom("a", "a", "a", "b", "A", "ab", "a.b", "{x}", "é", "a b", "*", "[a]", "a|", "$");
/** As long and as deep as a path may be. The first has a segment that no file's name could hold. */
const LONGEST = [
  ["é".repeat(1022)],
  ["é".repeat(1021), "a"],
  Array(64).fill("a".repeat(15)),
  Array(63).fill("a".repeat(15)),
];
const plainPath = fc
  .tuple(
    fc.oneof(
      { weight: 8, arbitrary: fc.array(word, { maxLength: 3 }) },
      fc.constant(Array(8).fill("a")),
      fc.constantFrom(...LONGEST),
    ),
    fc.boolean(),
  )
  .map(([words, slash]) => `/${words.join("/")}${slash && words.length > 0 ? "/" : ""}`.slice(0, 1024));
const target = fc.record({
  service: fc.constantFrom(...SERVICES, "gone"),
  pathType: fc.constantFrom("Exact", "Prefix", "ImplementationSpecific"),
});
const manifest = fc.record({
  paths: fc.dictionary(plainPath, target, { maxKeys: 5 }),
  hosts: fc.uniqueArray(fc.constantFrom(...HOSTS, "*.a.test", "*.test", null), { minLength: 1, maxLength: 2 }),
  defaultBackend: fc.oneof({ weight: 6, arbitrary: fc.constant(undefined) }, fc.constantFrom(...SERVICES)),
});

const percent = (text: string) => Buffer.from(text).toString("hex").replace(/../g, "%$&");
const SLASHES = ["/", "/", "//", "/./", "/z/../", "/%2e/", "/z/%2E%2e/", "/z%2F..%2f"];
const request = fc.record({
  host: fc.constantFrom(...HOSTS, "z.a.test", "z.z.a.test", "z.y.x.a.test", "other"),
  path: plainPath,
  hostForm: fc.constantFrom("H", "H", "H:80", "H.", "H.:8080", "UPPER", "UPPER."),
  noise: fc.array(fc.nat(15), { minLength: 20, maxLength: 20 }),
});

function disguise({ host, path, hostForm, noise }) {
  const pieces = path.split(/(\/)/).filter(Boolean);
  const written = pieces.map((piece, at) => {
    if (piece !== "/") return noise[at % 20] % 3 === 0 ? percent(piece) : encodeURIComponent(piece);
    return at === pieces.length - 1 && noise[at % 20] > 12 ? "/z/.." : SLASHES[noise[at % 20] % SLASHES.length];
  });
  return {
    host: hostForm.replace(/UPPER|H/, (form) => (form === "H" ? host : host.toUpperCase())),
    uri: written.join(""),
  };
}

test.for([
  { format: 2, runs: 30 },
  { format: 1, runs: 8 },
])(
  "in format $format, Caddy and explain choose what a reference matcher does, however a request is spelt",
  async ({ format, runs }, { routes }) => {
    const services = SERVICES.map((name) => service(name));
    const property = fc.asyncProperty(
      fc.array(manifest, { minLength: 1, maxLength: 8, size: "max" }),
      fc.array(request, { minLength: 40, maxLength: 40 }),
      async (manifests, requests) => {
        const ingresses = manifests.map(({ paths, ...options }, index) => ingress(`i${index}`, paths, options));
        const { model } = await routes.serve([...services, ...ingresses], { configFormats: [format] });
        for (const one of requests) {
          const { host, uri } = disguise(one);
          const chosen = reference(ingresses, one.host, one.path);
          const expected = chosen === "gone" ? 503 : chosen;
          const { echo, status } = await routes.get(host + uri);
          expect(echo?.service ?? status, host + uri).toBe(expected);
          if (echo) expect(echo.headers.host).toBe(host);
          if (echo && echo.url !== uri) expect(decodeURIComponent(echo.url)).toBe(one.path);
          const backend = explain(model, new URL(`http://${host}${encodeURI(one.path)}`)).winner?.backends[0].backend;
          expect(backend?.why ? 503 : (backend?.service ?? 404)).toBe(expected);
        }
      },
    );
    await fc.assert(property, { seed: 2, numRuns: Number(process.env.PROPERTY_RUNS ?? runs), endOnFailure: true });
  },
);

test("in format 1, every host is found when there are enough for several buckets", async ({ routes }) => {
  const plain = Array.from({ length: 800 }, (_, n) => ingress(`p${n}`, { "/": "even", [`/${n}`]: "odd" }));
  const regex = Array.from({ length: 250 }, (_, n) =>
    withNginx(`r${n}`, { "use-regex": "true" }, { [`/${n}$`]: "odd" }),
  );
  await routes.serve([service("even"), service("odd"), ...plain, ...regex], FORMAT_1);
  for (let n = 0; n < 800; n += 7) {
    expect(await routes.outcome(`P${n}.example.com./${n}/x`)).toBe("odd");
    expect(await routes.outcome(`p${n}.example.com/${n + 1}`)).toBe("even");
    expect(await routes.outcome(`r${n}.example.com/${n}`)).toBe(n < 250 ? "odd" : 404);
  }
});

test("with no Ingress, every request is 404", async ({ routes }) => {
  await routes.serve([]);
  expect(await routes.status("shop.example.com/")).toBe(404);
});

test("a request target with no path is the root, and one that is no path is refused", async ({ routes }) => {
  await routes.serve([
    service("root"),
    service("web"),
    ingress("shop", { "/": exact("root") }),
    ingress("rest", { "/": "web" }, { host: "shop.example.com" }),
  ]);
  const send = (target: string) => {
    const socket = connect(routes.http, "127.0.0.1");
    socket.write(`GET ${target} HTTP/1.1\r\nHost: shop.example.com\r\nConnection: close\r\n\r\n`);
    return text(socket);
  };
  expect(await send("http://shop.example.com")).toContain("X-Echo: root");
  expect(await send("http:admin")).toContain("400 Bad Request");
});

test("a class marked as ingress-nginx's gets its path rules", async ({ routes }) => {
  const nginx = { className: "nginx" };
  await routes.serve([
    ...["a", "b", "c", "any"].map((name) => service(name)),
    ingress("text", { "/app": specific("a"), "/api": "b", "/docs/": specific("c") }, nginx),
    ingress("ours", { "/app": specific("a") }),
    ingress("anywhere", { "/elsewhere": "any" }, { host: null }),
    withNginx("regex", { "use-regex": "true" }, { "/v[0-9]+/": specific("a") }, nginx),
    ingress("neighbour", { "/shop": exact("b") }, { ...nginx, host: "regex.example.com" }),
    ingress("stranger", { "/cart": "c" }, { host: "regex.example.com" }),
  ]);
  const expected = {
    "text.example.com/application": "a",
    "text.example.com/App": 404,
    "text.example.com/api/x": "b",
    "text.example.com/apis": 404,
    "text.example.com/elsewhere": 404,
    "ours.example.com/application": 404,
    "ours.example.com/elsewhere": "any",
    "regex.example.com/V12/x": "a",
    "regex.example.com/SHOPPING": "b",
    "regex.example.com/cart/x": "c",
    "regex.example.com/carts": 404,
  };
  for (const [url, outcome] of Object.entries(expected)) expect(await routes.outcome(url), url).toBe(outcome);
  await expect(routes.get("text.example.com/docs?x=1")).toAnswer(301, { location: "/docs/?x=1" });
});

test("a trailing star is text, unless an option makes it a wildcard", async ({ routes }) => {
  const objects = [service("web"), ingress("shop", { "/api/*": specific("web") })];
  const { warnings } = await routes.serve(objects);
  expect(await routes.outcome("shop.example.com/api/x")).toBe(404);
  expect(warnings("shop")).toEqual([expect.stringContaining("trailingWildcards")]);
  expect((await routes.serve(objects, { trailingWildcards: true })).problems).toEqual([]);
  expect(await routes.outcome("shop.example.com/api/x")).toBe("web");
});

test("1,000 Ingresses that differ only in values share their handlers", async ({ routes }) => {
  const annotations = {
    "enable-cors": "true",
    "proxy-body-size": "8m",
    "allowlist-source-range": "127.0.0.0/8",
    affinity: "cookie",
  };
  const tenants = (count: number) =>
    Array.from({ length: count }, (_, n) => [
      withNginx(
        `t${n}`,
        { ...annotations, "rewrite-target": `/${n}/$2`, "upstream-vhost": `t${n}.test` },
        { [`/app${n}(/|$)(.*)`]: specific("web") },
        { namespace: `n${n}` },
      ),
      service("web", { namespace: `n${n}`, backend: n === 700 ? undefined : false }),
    ]).flat();
  const { hosts } = await routes.serve(tenants(1000));
  const profiles = [...hosts.values()].map(({ rows }) => parseRow(rows[0].text).main.profile);
  expect([profiles.length, new Set(profiles).size]).toEqual([1000, 1]);
  expect((await routes.echo("t700.example.com/app700/x")).url).toBe("/700/x");
});

test("each of many different settings reaches its own handlers", async ({ routes }) => {
  const all = Array.from({ length: 200 }, (_, n) =>
    withNginx(`v${n}`, { "enable-cors": "true", "cors-max-age": `${n + 1}` }),
  );
  await routes.serve([service("web"), ...all]);
  for (let n = 0; n < 200; n++)
    expect((await routes.get(`v${n}.example.com/`)).headers["access-control-max-age"]).toBe(`${n + 1}`);
  expect(await routes.status("v200.example.com/")).toBe(404);
});

test("in format 1, a prefix that repeats the one above it costs Caddy no row, and can still be read back", async ({
  routes,
}) => {
  const paths = { "/": "web", "/a": "web", "/a/b": "api", "/a/b/c": "web", "/a/b/d/e": "api" };
  const config = await routes.serve([service("web"), service("api"), ingress("shop", paths)], FORMAT_1);
  for (const [path, backend] of Object.entries(paths)) {
    expect(await routes.outcome(`shop.example.com${path}`)).toBe(backend);
    expect(describeRoutes(config)).toContainEqual(
      expect.stringContaining(`com${path} (Prefix) -> Service default/${backend}`),
    );
  }
  const loaded = JSON.stringify(await callAdmin(routes.admin, "/config/"));
  expect(loaded.match(/(?<="input":"shop.example.com )[^"]*/g)).toEqual(["/a/b/c", "/a/b", ""]);
});

test.for([1, 2])("the routes of format %i can be read back", async (format, { routes }) => {
  const config = await routes.serve(
    [
      service("web", { spec: { clusterIP: "10.0.0.1" } }),
      ingress("shop", { "/": "web", "/cart": exact("gone") }, { defaultBackend: "web" }),
      withNginx("api", { "use-regex": "true", "force-ssl-redirect": "true" }, { "/v[12]": "web" }),
    ],
    { configFormats: [format] },
  );
  expect(describeRoutes(config)).toEqual(
    [
      "* (defaultBackend) -> Service default/web at 10.0.0.1:80, from Ingress default/shop",
      "api.example.com/v[12] (expression) -> Service default/web at 10.0.0.1:80, from Ingress default/api, HTTPS only",
      "shop.example.com/ (Prefix) -> Service default/web at 10.0.0.1:80, from Ingress default/shop",
      "shop.example.com/cart (Exact) -> 503 (Service default/gone cannot be used), from Ingress default/shop",
      // In format 2, each host has just the rows that its requests can reach.
      `${format === 1 ? "shop" : "api"}.example.com (defaultBackend) -> Service default/web at 10.0.0.1:80, from Ingress default/shop`,
    ].sort(),
  );
});
