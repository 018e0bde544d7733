import { expect, ingress, service } from "../../support/index.ts";
import { exact, specific, test, withNginx } from "../../support/routes.ts";

function pair(name: string, rule, main = {}, path = "/") {
  const host = `${name}.example.com`;
  return [
    withNginx(`${name}-canary`, { canary: "true", ...rule }, { [path]: specific("new") }, { host }),
    withNginx(name, main, { [path]: specific("old") }),
  ];
}

const both = () => [service("old"), service("new")];

test("the header decides first, then the cookie, then the weight", async ({ routes }) => {
  const { problems } = await routes.serve([
    ...both(),
    ...pair("none", { "canary-by-header": "x-try", "canary-by-cookie": "try", "canary-weight": "0" }),
    ...pair("all", { "canary-by-header": "x-try", "canary-by-cookie": "try", "canary-weight": "100" }),
    ...pair("value", { "canary-by-header": "X-Team", "canary-by-header-value": "{b*}" }),
    ...pair("pattern", { "canary-by-header": "X-Team", "canary-by-header-pattern": "^(b.*)?$" }),
  ]);
  const cases = [
    ["none", {}, "old"],
    ["none", { "x-try": "always", cookie: "try=never" }, "new"],
    ["none", { "x-try": "other", cookie: "a=1; try=always" }, "new"],
    ["all", {}, "new"],
    ["all", { cookie: "try=never" }, "old"],
    ["all", { "x-try": "never", cookie: "try=always" }, "old"],
    ["value", { "x-team": "{b*}" }, "new"],
    ["value", { "x-team": "always" }, "old"],
    ["pattern", { "x-team": "blue" }, "new"],
    ["pattern", { "x-team": "red" }, "old"],
    ["pattern", {}, "old"],
  ];
  for (const [name, headers, expected] of cases) {
    expect(await routes.outcome(`${name}.example.com/`, { headers }), JSON.stringify([name, headers])).toBe(expected);
  }
  expect(problems).toEqual([]);
});

test("the weight is a share of the total", async ({ routes }) => {
  await routes.serve([...both(), ...pair("shop", { "canary-weight": "250", "canary-weight-total": "1000" })]);
  let picked = 0;
  for (let sent = 0; sent < 600; sent++) if ((await routes.outcome("shop.example.com/")) === "new") picked++;
  // 150, give or take six standard deviations.
  expect(picked).toBeGreaterThan(86);
  expect(picked).toBeLessThan(214);
});

test("a canary inherits the main Ingress's rewrite and guards", async ({ routes }) => {
  const main = { "rewrite-target": "/$1", "denylist-source-range": "127.0.0.9" };
  await routes.serve([...both(), ...pair("shop", { "canary-weight": "100" }, main, "/app/(.*)")]);
  expect(await routes.echo("shop.example.com/app/x")).toMatchObject({ service: "new", url: "/x" });
  expect(await routes.status("shop.example.com/app/x", { localAddress: "127.0.0.9" })).toBe(403);
});

test("with affinity a client stays on its side, unless the behaviour is legacy", async ({ routes }) => {
  const sticky = { affinity: "cookie" };
  const legacy = { "canary-weight": "50", "affinity-canary-behavior": "legacy" };
  await routes.serve([
    ...both(),
    ...pair("shop", { "canary-weight": "50" }, sticky),
    ...pair("legacy", legacy, sticky),
  ]);
  const first = await routes.get("shop.example.com/");
  const headers = { cookie: first.headers["set-cookie"][0].split(";")[0] };
  const sides = async (name: string) =>
    new Set(await Promise.all(Array.from({ length: 40 }, () => routes.outcome(`${name}.example.com/`, { headers }))));
  expect(await sides("shop")).toEqual(new Set([first.echo.service]));
  expect(await sides("legacy")).toEqual(new Set(["old", "new"]));
});

test("a canary that cannot stand beside a main Ingress gets no requests, and is told why", async ({ routes }) => {
  const all = { canary: "true", "canary-weight": "100" };
  const objects = [
    ...both(),
    service("new", { namespace: "other" }),
    withNginx("alone", all, { "/": "new" }),
    ...pair("guarded", { ...all, "allowlist-source-range": "10.0.0.0/8" }),
    ingress("shop", { "/": "old" }),
    withNginx("foreign", all, { "/": "new" }, { host: "shop.example.com", namespace: "other" }),
  ];
  const { warnings } = await routes.serve(objects);
  expect(await routes.outcome("alone.example.com/")).toBe(404);
  expect(warnings("alone").join()).toContain("no other Ingress has that host and path");
  expect(await routes.outcome("guarded.example.com/")).toBe("old");
  expect(warnings("guarded-canary").join()).toContain("allowlist-source-range");
  expect(await routes.outcome("shop.example.com/")).toBe("old");
  expect(warnings("foreign").join()).toContain("crossNamespaceCanaries");
  await routes.serve(objects, { crossNamespaceCanaries: true });
  expect(await routes.outcome("shop.example.com/")).toBe("new");
});

test("canaries that repeat each other's paths with the stable Services each get their own", async ({ routes }) => {
  const canary = (name: string, paths) =>
    withNginx(name, { canary: "true", "canary-weight": "100" }, paths, { host: "shop.example.com" });
  const { problems } = await routes.serve([
    ...["web", "api", "new-web", "new-api"].map((name) => service(name)),
    ingress("shop", { "/": "web", "/api": "api" }),
    canary("first", { "/": "new-web", "/api": "api:http" }),
    canary("second", { "/": "web", "/api": "new-api" }),
  ]);
  expect(await routes.outcome("shop.example.com/")).toBe("new-web");
  expect(await routes.outcome("shop.example.com/api")).toBe("new-api");
  expect(problems).toEqual([]);
});

test.for(["caddy", "nginx"])(
  "in class %s, a Prefix's trailing slash makes no difference",
  async (className, { routes }) => {
    const options = { host: "shop.example.com", className };
    const paths = { "/api/": "new", "/docs": "new", "/docs/": "new" };
    const { problems } = await routes.serve([
      ...both(),
      ingress("exact", { "/api/": exact("old") }, options),
      ingress("shop", { "/api": "old", "/docs/": "old" }, options),
      withNginx("canary", { canary: "true", "canary-weight": "100" }, paths, options),
    ]);
    const outcomes = ["/api", "/api/x", "/docs/x", "/api/"].map((path) => routes.outcome(`shop.example.com${path}`));
    expect(await Promise.all(outcomes)).toEqual(["new", "new", "new", "old"]);
    expect(problems).toEqual([]);
  },
);
