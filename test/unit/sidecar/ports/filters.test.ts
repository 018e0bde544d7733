import { expect } from "vitest";
import { service } from "../../../support/builders.ts";
import { port, route, test } from "../../../support/listeners.ts";

const HOSTILE = "{env.HOME} \\{file./etc/hostname} $1 ~n~//~s\t%2F*";
const pairs = (values) => Object.entries(values).map(([name, value]) => ({ name, value }));
const answering = (name, headers) =>
  service(name, {
    backend: (_, response) =>
      response.writeEarlyHints({ link: "</a>; rel=preload" }, () => response.writeHead(200, headers).end()),
  });

/** Serves these routes, and checks that this took no reload. Returns a function that makes a request. */
async function serve({ ports, routes }, all, objects = [], values = {}, settings = {}) {
  await ports.serve([port(ports.a, {}, settings)], [], values);
  const before = routes.reloads();
  await ports.serve([port(ports.a, { "": all }, settings)], objects, values);
  expect(routes.reloads()).toEqual(before);
  return (path, options) => ports.get(ports.a, `shop.example.com${path}`, options);
}

test("a request's headers are changed, the proxy's own too", async ({ ports, routes }) => {
  const set = pairs({ "x-set": HOSTILE, "X-Forwarded-Proto": "https", "X-Real-IP": "none", host: "inner.example" });
  const own = {
    type: "requestHeaders",
    set,
    add: pairs({ "X-Add": "two" }),
    remove: ["x-drop", "X-Forwarded-For", "Via", "User-Agent"],
  };
  const ofBackend = { type: "requestHeaders", add: pairs({ "X-Add": "three" }) };
  const changed = route("/changed", { name: "web", filters: [ofBackend] }, { filters: [own] });
  const get = await serve({ ports, routes }, [changed, route("/", "web")], [], {}, { publicPort: 8080 });
  const forged = {
    "x-forwarded-for": "192.0.2.1",
    "x-forwarded-host": "evil",
    "x-forwarded-user": "admin",
    forwarded: "for=x",
  };
  const headers = {
    ...forged,
    "x-set": "old",
    "x-add": "one",
    "x-drop": "1",
    connection: "x-set, x-real-ip",
    "user-agent": "a",
  };
  const common = {
    "x-forwarded-host": "shop.example.com",
    "x-forwarded-port": "8080",
    "x-request-id": expect.any(String),
  };
  expect((await get("/changed", { headers })).echo.headers).toEqual({
    ...common,
    host: "inner.example",
    "x-set": HOSTILE,
    "x-add": "one, two, three",
    "x-forwarded-proto": "https",
    "x-real-ip": "none",
  });
  expect((await get("/", { headers: forged })).echo.headers).toEqual({
    ...common,
    host: "shop.example.com",
    via: "HTTP/1.1 Caddy",
    "x-forwarded-for": "127.0.0.1",
    "x-forwarded-proto": "http",
    "x-real-ip": "127.0.0.1",
  });
});

test("an answer's headers are changed, after the installation's changes", async ({ ports, routes }) => {
  const many = (start) =>
    pairs(Object.fromEntries(Array.from({ length: 40 }, (_, index) => [`${start}${index}`, `${index}`])));
  const own = {
    type: "responseHeaders",
    set: [...pairs({ "x-set": HOSTILE, "X-Both": "route" }), ...many("s")],
    add: pairs({ "Set-Cookie": "b=2" }),
    remove: ["X-Drop", "Server"],
  };
  const ofBackend = { type: "responseHeaders", add: [...many("a"), ...pairs({ "Set-Cookie": "c=3" })] };
  const all = [route("/changed", { name: "web", filters: [ofBackend] }, { filters: [own] }), route("/", "web")];
  const web = answering("web", { "x-set": "old", "x-drop": "1", "set-cookie": "a=1" });
  const get = await serve({ ports, routes }, all, [web], {
    responseHeaders: { set: { "X-Both": "all", "X-All": "all" } },
  });
  const { headers } = await get("/changed");
  expect(headers).toMatchObject({
    "x-set": HOSTILE,
    "set-cookie": ["a=1", "b=2", "c=3"],
    "x-both": "route",
    "x-all": "all",
  });
  expect(headers).toMatchObject({ s0: "0", s39: "39", a0: "0", a39: "39" });
  expect(Object.keys(headers).filter((name) => /^(x-drop|server|x-forecaddie|$)/.test(name))).toEqual([]);
  expect((await get("/")).headers).toMatchObject({ "x-set": "old", "x-both": "all", server: "Caddy" });
});

test("a path is rewritten, and the rest of it keeps its encoding", async ({ ports, routes }) => {
  const rewrite = (path, replace, value) =>
    route(path, "web", { filters: [{ type: "rewrite", path: { replace, value } }] });
  const get = await serve({ ports, routes }, [
    rewrite("/one/two", "prefix", "/new/"),
    rewrite("/strip", "prefix", "/"),
    rewrite("/empty", "prefix", ""),
    rewrite("/whole", "whole", "/a%20b/{env.HOME}$1?~//~%"),
    rewrite("/", "prefix", "/root"),
  ]);
  const expected = {
    "/one/two": "/new",
    "/one/two/": "/new/",
    "/one/two/a%2Fb//$1%7Benv.HOME%7D?q={env.HOME}": "/new/a%2Fb//$1%7Benv.HOME%7D?q={env.HOME}",
    "/%6fne//two/x": "/new/x",
    "/one/two/x/../../../strip/y": "/y",
    "/strip": "/",
    "/strip//other.example/x": "/other.example/x",
    "/strip%2Fx": "/x",
    "/empty/x": "/x",
    "/whole/x?q=1": "/a%20b/%7Benv.HOME%7D$1%3F~//~%25?q=1",
    "/x": "/root/x",
  };
  for (const [path, url] of Object.entries(expected)) expect((await get(path)).echo?.url, path).toBe(url);
});

test("a redirect takes what it does not name from the request and the listener", async ({ ports, routes }) => {
  const expected = [
    [{}, "http://shop.example.com:8080/0/x%2Fy?q=1"],
    [{ scheme: "https", status: 308 }, "https://shop.example.com/1/x%2Fy?q=1"],
    [{ scheme: "https", port: 80, host: "example.org" }, "https://example.org:80/2/x%2Fy?q=1"],
    [{ port: 80, path: { replace: "whole", value: "/new" } }, "http://shop.example.com/new?q=1"],
    [{ scheme: "http", path: { replace: "prefix", value: "/new" } }, "http://shop.example.com/new/x%2Fy?q=1"],
  ];
  const marked = { type: "responseHeaders", set: pairs({ "Cache-Control": "no-store" }) };
  const all = expected.map(([it], index) =>
    route(`/${index}`, [], { filters: [{ type: "redirect", status: 302, ...it }, marked] }),
  );
  const get = await serve({ ports, routes }, all, [], {}, { publicPort: 8080 });
  for (const [index, [{ status = 302 }, location]] of expected.entries())
    expect(await get(`:1234/${index}/x%2Fy?q=1`)).toMatchObject({
      status,
      headers: { location, "cache-control": "no-store" },
    });
  expect((await ports.get(ports.a, "[::1]:80/1")).headers.location).toBe("https://[::1]/1");
});

test("CORS answers preflights, and marks only the answers to allowed origins", async ({ ports, routes }) => {
  const origins = ["https://www.foo.com:443", "https://*.bar.com"];
  const listed = {
    type: "cors",
    origins,
    methods: ["GET", "PUT"],
    headers: ["x-a", "x-b"],
    exposeHeaders: ["x-c"],
    credentials: true,
    maxAge: 60,
  };
  const open = {
    type: "cors",
    origins: ["*"],
    methods: ["*"],
    headers: ["*"],
    exposeHeaders: [],
    credentials: false,
    maxAge: 5,
  };
  const all = [
    route("/open", "web", { filters: [open] }),
    route("/none", "web", { filters: [{ ...open, origins: [] }] }),
    route("/gone", "gone", { filters: [listed] }),
    route("/", "web", { filters: [listed] }),
  ];
  const web = answering("web", {
    "access-control-allow-origin": "*",
    "access-control-allow-credentials": "true",
    vary: "Accept",
  });
  const get = await serve({ ports, routes }, all, [web]);
  const ask = async (path, origin, method = "GET") => {
    const asked = { "access-control-request-method": "POST", "access-control-request-headers": "x-z" };
    const { status, headers } = await get(path, { method, headers: { ...(origin && { origin }), ...asked } });
    const own = Object.entries(headers).filter(([name]) => name.startsWith("access-control-"));
    expect(headers.vary).toContain("Origin");
    return { status, ...Object.fromEntries(own.map(([name, value]) => [name.slice(15), value])) };
  };
  for (const origin of ["https://www.foo.com", "https://a.b.bar.com"]) {
    const marks = { "allow-origin": origin, "allow-credentials": "true", "expose-headers": "x-c" };
    const lists = { "allow-methods": "GET, PUT", "allow-headers": "x-a, x-b", "max-age": "60" };
    expect(await ask("/", origin, "OPTIONS")).toEqual({ status: 204, ...marks, ...lists });
    expect(await ask("/", origin)).toEqual({ status: 200, ...marks });
    expect(await ask("/gone", origin)).toEqual({ status: 500, ...marks });
  }
  for (const origin of [
    "https://bar.com",
    "https://www.foo.com.evil.example",
    "https://wwwxfoo.com",
    "http://a.bar.com",
  ]) {
    expect(await ask("/", origin, "OPTIONS")).toEqual({ status: 204 });
    expect(await ask("/", origin)).toEqual({ status: 200 });
  }
  expect(await ask("/", undefined, "OPTIONS")).toEqual({ status: 200 });
  expect(await ask("/none", "https://x.example")).toEqual({ status: 200 });
  const echoed = { "allow-origin": "http://x:81", "allow-methods": "POST", "allow-headers": "x-z", "max-age": "5" };
  expect(await ask("/open", "http://x:81", "OPTIONS")).toEqual({ status: 204, ...echoed });
});

test("filters that are too large close only their route", async ({ ports, routes }) => {
  const large = { type: "requestHeaders", set: pairs({ A: "~".repeat(70_000) }) };
  const get = await serve({ ports, routes }, [route("/large", "web", { filters: [large] }), route("/", "web")]);
  expect([(await get("/large")).status, (await get("/")).status]).toEqual([500, 200]);
});

test("a trusted proxy's word counts, and the installation's changes come before a route's", async ({
  ports,
  routes,
}) => {
  const own = { type: "requestHeaders", set: pairs({ "X-Both": "route", Via: "route" }) };
  const all = [
    route("/moved", [], { filters: [{ type: "redirect", status: 302, host: "new.example" }] }),
    route("/own", "web", { filters: [own] }),
    route("/", "web"),
  ];
  const requestHeaders = { set: { "X-Both": "all" }, remove: ["Via"] };
  const get = await serve({ ports, routes }, all, [], { trustedProxies: ["127.0.0.1/32"], requestHeaders });
  const headers = { "x-forwarded-for": "192.0.2.1", "x-forwarded-proto": "https", "x-forwarded-host": "outer.example" };
  const usual = (await get("/", { headers })).echo.headers;
  expect(usual).toMatchObject({ ...headers, "x-forwarded-port": "443", "x-both": "all" });
  expect(usual).not.toHaveProperty("via");
  expect((await get("/own", { headers })).echo.headers).toMatchObject({ ...headers, "x-both": "route", via: "route" });
  expect((await get("/moved", { headers })).headers.location).toBe("https://new.example/moved");
});

test("the options for balancing and compression apply", async ({ ports, routes }) => {
  const body = "text ".repeat(1000);
  const web = service("web", { backend: (_, response) => response.setHeader("content-type", "text/plain").end(body) });
  const marked = { type: "responseHeaders", add: pairs({ "X-Mark": "1" }) };
  const values = { compression: true, loadBalancing: "leastConnections", tracingEndpoint: "http://127.0.0.1:4317" };
  const get = await serve({ ports, routes }, [route("/", "web", { filters: [marked] })], [web], values);
  expect((await get("/", { headers: { "accept-encoding": "gzip" } })).headers).toMatchObject({
    "content-encoding": "gzip",
    "x-mark": "1",
  });
});
