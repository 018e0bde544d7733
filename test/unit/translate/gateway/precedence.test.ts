// The translator merges routes into tables ahead of time. The oracle here decides each request from the objects alone.
import fc from "fast-check";
import { expect, test } from "vitest";
import { gateway, grpcRoute, httpRoute, listener } from "../../../support/gateway-objects.ts";
import { translated } from "./translated.ts";

const NAMES = ["a.test", "x.a.test", "y.x.a.test", "b.org"];
const hostname = fc.constantFrom(...NAMES, "*.test", "*.a.test", "*.x.a.test");
const PATHS = ["/", "/a", "/a/", "/a/b", "/ab"];
const optional = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const fields = (...names) => fc.subarray(names).map((some) => some.map((name) => ({ name, value: "1" })));

const match = fc.record({
  path: optional(
    fc.record({ type: fc.constantFrom("Exact", "PathPrefix", "PathPrefix"), value: fc.constantFrom(...PATHS) }),
  ),
  method: optional(fc.constantFrom("GET", "POST")),
  headers: optional(fields("One", "two")),
  queryParams: optional(fields("p", "q")),
});
const route = fc.record({
  namespace: fc.constantFrom("one", "one", "one-b"),
  second: fc.nat(2),
  section: fc.option(fc.nat(2), { nil: undefined, freq: 2 }).map((at) => (at === 0 ? at : undefined)),
  hostnames: fc.uniqueArray(hostname, { maxLength: 2 }),
  rules: fc.array(fc.record({ matches: fc.array(match, { maxLength: 2 }) }), { minLength: 1, maxLength: 3 }),
});
const listeners = fc.uniqueArray(
  fc.record({ hostname: optional(hostname), from: fc.constantFrom("All", "All", "Same") }),
  {
    selector: (it) => it.hostname,
    minLength: 1,
    maxLength: 3,
  },
);
const request = fc.record({
  host: fc.constantFrom(...NAMES, "z.y.x.a.test", "c.test"),
  path: fc.constantFrom(...PATHS, "/a/b/c"),
  method: fc.constantFrom("GET", "POST"),
  headers: fc.subarray(["one", "two"]),
  query: fc.subarray(["p", "q"]),
});

const covers = (pattern, host) =>
  !pattern || pattern === host || (pattern[0] === "*" && host.endsWith(pattern.slice(1)));
const hostScore = (pattern = "") => [pattern[0] === "*" ? 0 : pattern.length, pattern.length];
const highestFirst = (a, b) => a.map((value, at) => b[at] - value).find(Boolean) ?? 0;

/** Undefined if the match does not hold. */
function matchScore(
  { path: { type, value } = { type: "PathPrefix", value: "/" }, method, headers = [], queryParams = [] },
  wanted,
) {
  const prefix = value.replace(/\/$/, "");
  const holds =
    (type === "Exact" ? wanted.path === value : `${wanted.path}/`.startsWith(`${prefix}/`)) &&
    (method ?? wanted.method) === wanted.method &&
    headers.every(({ name }) => wanted.headers.includes(name.toLowerCase())) &&
    queryParams.every(({ name }) => wanted.query.includes(name));
  return holds
    ? [Number(type === "Exact"), prefix.length, Number(!!method), headers.length, queryParams.length]
    : undefined;
}

function oracle(allListeners, routes, wanted) {
  const [taker] = allListeners
    .filter((it) => covers(it.hostname, wanted.host))
    .sort((a, b) => highestFirst(hostScore(a.hostname), hostScore(b.hostname)));
  const attached = routes.filter(
    ({ section, namespace }) =>
      taker &&
      (section === undefined || allListeners[section] === taker) &&
      (taker.from === "All" || namespace === "one"),
  );
  const candidates = attached.flatMap(({ name, namespace, second, hostnames, rules }) =>
    (hostnames.length > 0 ? hostnames.filter((it) => covers(it, wanted.host)) : [taker.hostname]).flatMap((matching) =>
      rules.flatMap(({ matches }, index) =>
        (matches.length > 0 ? matches : [{}])
          .map((one) => matchScore(one, wanted))
          .filter(Boolean)
          .map((score) => ({ key: `${namespace}/${name}`, index, score: [...hostScore(matching), ...score, -second] })),
      ),
    ),
  );
  const [best] = candidates.sort(
    (a, b) => highestFirst(a.score, b.score) || Number(a.key > b.key) - Number(a.key < b.key) || a.index - b.index,
  );
  return best && `${best.key} ${best.index}`;
}

test("each request gets the rule that Gateway API's order of precedence gives it, whatever the order of the objects", () => {
  let answered = 0;
  const inputs = [
    listeners,
    fc.array(route, { minLength: 2, maxLength: 6 }),
    fc.array(request, { minLength: 20, maxLength: 20 }),
  ];
  const property = fc.property(...inputs, (all, drawn, requests) => {
    const routes = drawn.map((one, at) => ({ ...one, name: `r${(at * 5) % 7}` }));
    const objects = routes.map(({ name, section, rules, second, ...options }) => {
      const object = httpRoute(name, section === undefined ? "one/edge" : `one/edge#l${section}`, rules, options);
      return { ...object, metadata: { ...object.metadata, creationTimestamp: new Date(second * 1000).toISOString() } };
    });
    const edge = gateway(
      "edge",
      all.map((it, at) => listener(`l${at}`, it)),
      { namespace: "one" },
    );
    const { routeFor } = translated([edge, ...objects]);
    for (const wanted of requests) {
      const { host, path, method, query } = wanted;
      const headers = Object.fromEntries(wanted.headers.map((name) => [name, "1"]));
      const { source } =
        routeFor(`${host}${path}?${query.map((name) => `${name}=1`).join("&")}`, { method, headers }) ?? {};
      expect(source && `${source.object.namespace}/${source.object.name} ${source.field[2]}`).toBe(
        oracle(all, routes, wanted),
      );
      answered += Number(source !== undefined);
    }
  });
  fc.assert(property, { seed: 20, numRuns: Number(process.env.PROPERTY_RUNS ?? 200) });
  expect(answered).toBeGreaterThan(500);
});

test("an expression comes after exact paths and before prefixes, and must match the whole path", () => {
  const rule = (type, value) => ({ name: type, matches: [{ path: { type, value } }] });
  const rules = [
    rule("PathPrefix", "/users/long"),
    rule("RegularExpression", "/users/[a-z]+"),
    rule("Exact", "/users/me"),
  ];
  const { routeFor } = translated([gateway("edge"), httpRoute("shop", "edge", rules)]);
  const labels = ["me", "long", "long/1"].map((path) => routeFor(`shop.example.com/users/${path}`).source.label);
  expect(labels).toEqual(['rule "Exact"', 'rule "RegularExpression"', 'rule "PathPrefix"']);
});

test("a gRPC call goes by the longest service, then the longest method, then the most headers", () => {
  const matches = [
    {},
    { headers: [{ name: "beta", value: "1" }] },
    { method: { method: "Get" } },
    { method: { service: "shop.Cart" } },
    { method: { service: "shop.Cart", method: "Get" } },
    { method: { type: "RegularExpression", service: "^blog\\..+$", method: "Put|Post" } },
  ];
  const { routeFor } = translated([
    gateway("edge"),
    grpcRoute(
      "api",
      "edge",
      matches.map((it) => ({ matches: [it] })),
    ),
  ]);
  const ruleFor = (call, headers = { beta: "1" }) => routeFor(`api.example.com/${call}`, { headers }).source.field[2];
  expect([
    ruleFor("a.B/C", {}),
    ...["a.B/C", "a.B/Get", "shop.Cart/Put", "shop.Cart/Get", "blog.Posts/Put"].map((it) => ruleFor(it)),
  ]).toEqual([0, 1, 2, 3, 4, 5]);
  expect(ruleFor("shop.Carts/Put")).toBe(1);
});
