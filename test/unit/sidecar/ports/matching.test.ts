import { createServer } from "node:net";
import fc from "fast-check";
import { expect } from "vitest";
import { listen } from "../../../../infra/local/ports.ts";
import { render } from "../../../../shared/caddy/render.ts";
import { matchesRequest } from "../../../../shared/model/listener-routes.ts";
import { ingress, service } from "../../../support/builders.ts";
import { port, route, test } from "../../../support/listeners.ts";

test("a route answers only on its own port", async ({ ports, routes }) => {
  const { a, b, c } = ports;
  const all = [port(a, { "shop.example.com": [route("/", "a")] }), port(b, { "": [route("/", "b")] }), port(c, {})];
  await ports.serve(all, [service("web"), ingress("blog", { "/": "web" })]);
  const outcomes = (host) => Promise.all([...[a, b, c].map((it) => ports.outcome(it, host)), routes.outcome(host)]);
  expect(await outcomes("shop.example.com")).toEqual(["a", "b", 404, 404]);
  expect(await outcomes("blog.example.com")).toEqual([404, "b", 404, "web"]);
  expect(await outcomes(`shop.example.com:${a}`)).toEqual(["a", "b", 404, 404]);
  expect(await routes.outcome(`shop.example.com:${a}:80`)).toBe(404);
  expect(await ports.outcome(b, `shop.example.com:${a}:80`)).toBe("b");
});

test("the most specific hostname takes a request, and a wildcard covers many labels", async ({ ports }) => {
  const hosts = {
    "": [route("/", "any")],
    "*.com": [route("/", "com")],
    "*.example.com": [route("/", "wide")],
    "*.a.b.c.example.com": [route("/", "deep")],
    "*.empty.example.com": [],
    "shop.example.com": [route("/cart", "shop")],
  };
  await ports.serve([port(ports.a, hosts)]);
  const expected = {
    "SHOP.example.com.:80/cart": "shop",
    "shop.example.com/": 404,
    "x.shop.example.com": "wide",
    "example.com": "com",
    com: "any",
    "1.2.3.4.5.6.7.8.9.example.com": "wide",
    "1.2.3.4.5.a.b.c.example.com": "deep",
    "1.2.3.example.com": "wide",
    "1.2.3.4.example.com": "wide",
    "a.b.c.example.com": "wide",
    "1.2.3.4.5.6.7.8.example.org": "any",
    "x.y.empty.example.com": 404,
    "*.a$b.example.com": "wide",
    "[::1]:80": "any",
    [`${"x.".repeat(5000)}org`]: "any",
  };
  for (const [url, outcome] of Object.entries(expected))
    expect(await ports.outcome(ports.a, url), url.slice(0, 50)).toBe(outcome);
});

test("a request takes the first route that matches it, whatever the text, and no change reloads", async ({
  ports,
  routes,
}) => {
  const texts = ["1", "one,two", "{env.HOME}", "*", "a/b ~//~ $1", "x".repeat(700), "a\tb"];
  const field = (...names) =>
    fc.oneof(
      { weight: 3, arbitrary: fc.record({ name: fc.constantFrom(...names), equals: fc.constantFrom(...texts) }) },
      fc.record({
        name: fc.constantFrom(...names),
        pattern: fc.constantFrom(".*", "\\d|on", "one,.{3}", "(?i)A\t.", "x+"),
      }),
    );
  const matches = fc.record(
    {
      path: fc.constantFrom("/", "/a", "/a/b", "=/a", "=/"),
      method: fc.constantFrom("GET", "PUT"),
      headers: fc.array(field("X-One", "x-two"), { maxLength: 2 }),
      query: fc.array(field("q", "Q"), { maxLength: 1 }),
      pathPattern: fc.constantFrom(undefined, undefined, "/[^/]+/b", "/A"),
    },
    { requiredKeys: ["path"] },
  );
  const requests = fc.record({
    path: fc.constantFrom("/", "/a", "/a/b", "/ab", "/a/b/c"),
    method: fc.constantFrom("GET", "PUT"),
    headers: fc.dictionary(fc.constantFrom("x-one", "x-two"), fc.constantFrom(...texts), { noNullPrototype: true }),
    query: fc.array(fc.tuple(fc.constantFrom("q", "Q"), fc.constantFrom(...texts)), { maxLength: 3 }),
  });
  await ports.serve([port(ports.a, {})]);
  const before = routes.reloads();
  for (const written of fc.sample(fc.array(matches, { minLength: 6, maxLength: 14 }), { seed: 20, numRuns: 10 })) {
    const numbered = (index) => [{ type: "redirect", status: 302, host: `r${index}` }];
    const all = written.map(({ path, ...match }, index) => route(path, [], { ...match, filters: numbered(index) }));
    await ports.serve([port(ports.a, { "shop.example.com": all })]);
    for (const { query: pairs, ...request } of fc.sample(requests, { seed: written.length, numRuns: 30 })) {
      const query = new URLSearchParams(pairs);
      const { headers } = await ports.get(ports.a, "shop.example.com", {
        ...request,
        path: `${request.path}?${query}`,
      });
      const taken = Number(/^http:..r(\d+)/.exec(headers.location)?.[1] ?? -1);
      const expected = all.findIndex(({ match }) => matchesRequest(match, { ...request, query }));
      expect(taken, JSON.stringify([request, pairs, written[taken], written[expected]])).toBe(expected);
    }
  }
  expect(routes.reloads()).toEqual(before);
});

test("hundreds of routes can differ in one header's value", async ({ ports }) => {
  const forTenant = (name, path = "/") =>
    route(path, [], {
      headers: [{ name: "Tenant", equals: name }],
      filters: [{ type: "redirect", status: 302, host: name }],
    });
  const tenants = Array.from({ length: 400 }, (_, index) => forTenant(`t${index}`));
  const onHost = route("/", "host", { headers: [{ name: "Host", equals: "other.example.com" }] });
  await ports.serve([port(ports.a, { "": [route("/open", "open"), ...tenants, onHost, route("/", "rest")] })]);
  const as = (tenant, url = "shop.example.com/x") => ports.get(ports.a, url, { headers: { tenant } });
  for (const name of ["t0", "t1", "t37", "t200", "t399", "t99"])
    expect((await as(name)).headers.location).toBe(`http://${name}/x`);
  for (const name of ["t", "t400", "u", ""]) expect((await as(name)).echo.service).toBe("rest");
  expect((await as("t1", "shop.example.com/open")).echo.service).toBe("open");
  expect((await as("u", "other.example.com")).echo.service).toBe("host");
});

test("each backend gets its share, and a missing one's share is an error", async ({ ports }) => {
  const marked = { type: "requestHeaders", set: [{ name: "Backend", value: "c" }] };
  const backends = [
    { name: "a", weight: 1_000_000 },
    { name: "idle", weight: 0 },
    { name: "gone", weight: 500_000 },
    { name: "b", weight: 250_000 },
    { name: "c", weight: 250_000, filters: [marked] },
  ];
  const others = [
    route("/none", []),
    route("/zero", { name: "a", weight: 0 }),
    route("/closed", "a", { closed: "a filter is unknown" }),
    route("/rpc", "gone", { grpc: true }),
  ];
  await ports.serve([port(ports.a, { "shop.example.com": [...others, route("/", backends)] })]);
  const counts = { a: 0, 500: 0, b: 0, c: 0 };
  for (let count = 0; count < 600; count++) {
    const { echo, status } = await ports.get(ports.a, "shop.example.com");
    counts[echo?.service ?? status]++;
    expect(echo?.headers.backend).toBe(echo?.service === "c" ? "c" : undefined);
  }
  // Each bound is over five standard deviations away.
  expect(Object.keys(counts)).toHaveLength(4);
  for (const [name, mean] of Object.entries({ a: 300, 500: 150, b: 75, c: 75 }))
    expect(Math.abs(counts[name] - mean), name).toBeLessThan(5 * Math.sqrt(mean));
  const statuses = others.map(({ match }) => ports.outcome(ports.a, `shop.example.com${match.path.value}`));
  expect(await Promise.all(statuses)).toEqual([500, 500, 500, 503]);
});

test("a port that is in use stays closed, and the others are served", async ({ ports, routes, onTestFinished }) => {
  const other = createServer();
  await listen(other, ports.b);
  onTestFinished(() => void other.close());
  const all = [port(ports.a, { "": [route("/", "a")] }), port(ports.b, { "": [route("/", "b")] })];
  await ports.serve(all);
  expect(await ports.outcome(ports.a, "shop.example.com")).toBe("a");
  expect(routes.installer.failure).toContain(`port ${ports.b} is in use`);
  expect(ports.report().listeners).toHaveLength(1);

  await new Promise((resolve) => other.close(resolve));
  await ports.serve(all);
  expect(await ports.outcome(ports.b, "shop.example.com")).toBe("b");
  expect(routes.installer.failure).toBeUndefined();
});

test("the usual ports' server is the same with further ports as without", async ({ ports }) => {
  const { document, model, options } = await ports.serve([port(ports.a, {})]);
  const { servers } = JSON.parse(JSON.stringify(render(model, { ...options, gatewayApi: false }).document)).caddy.apps
    .http;
  const { ingress: usual } = JSON.parse(JSON.stringify(render(model, options).document)).caddy.apps.http.servers;
  expect(servers).toEqual({ ingress: usual });
  expect(document.caddy.apps.http.servers.ports).toBeDefined();
});
