import { expect, ingress, service, tlsSecret } from "../../support/index.ts";
import { specific, test, withCaddy, withNginx } from "../../support/routes.ts";

test("rewrite-target replaces the path, with captures, and keeps the query", async ({ routes }) => {
  const { problems } = await routes.serve([
    service("web"),
    withNginx(
      "dash",
      { "rewrite-target": "/$2", "x-forwarded-prefix": "/dash" },
      { "/dash(/|$)(.*)": specific("web") },
    ),
    withNginx("fixed", { "rewrite-target": "/index.html" }, { "/app": "web" }),
    withNginx("same", { "rewrite-target": "/" }, { "/": "web" }),
    withNginx("query", { "rewrite-target": "/find?q=$1" }, { "/s/(.*)": specific("web") }),
    withNginx("bare", { "rewrite-target": "/$1?" }, { "/s/(.*)": specific("web") }),
  ]);
  const expected = {
    "dash.example.com/dash": "/",
    "dash.example.com/DASH/a/b/?x=1&y=%20": "/a/b/?x=1&y=%20",
    "dash.example.com/dash/a%20b%3Fc%23d%252e%C3%A9": "/a%20b%3Fc%23d%252e%C3%A9",
    "dash.example.com/dash/%7Benv.HOME%7D?a={env.HOME}": "/%7Benv.HOME%7D?a={env.HOME}",
    "dash.example.com/dash/$1~//~x": "/$1~/~x",
    "fixed.example.com/app/x?y=1": "/index.html?y=1",
    "same.example.com/a%2Fb": "/a%2Fb",
    "query.example.com/s/a%26b?page=2": "/find?q=a%26b&page=2",
    "bare.example.com/s/a?page=2": "/a",
  };
  for (const [url, sent] of Object.entries(expected)) expect((await routes.echo(url))?.url, url).toBe(sent);
  expect(await routes.status("dash.example.com/dashboard")).toBe(404);
  const { headers } = await routes.echo("dash.example.com/dash/x");
  expect(headers["x-forwarded-prefix"]).toBe("/dash");
  expect(Object.keys(headers).join()).not.toContain("forecaddie");
  expect(problems).toEqual([]);
});

test("use-regex tries the longest text first, and an expression that RE2 lacks affects only its path", async ({
  routes,
}) => {
  const paths = { "/a/.*": specific("short"), "/a/[0-9]{3}$": specific("long"), "/b/(?=y)": specific("long") };
  const { warnings } = await routes.serve([
    service("short"),
    service("long"),
    withNginx("shop", { "use-regex": "true" }, paths),
  ]);
  expect(await routes.outcome("shop.example.com/A/123")).toBe("long");
  expect(await routes.outcome("shop.example.com/a/1234")).toBe("short");
  expect(await routes.outcome("shop.example.com/b/y")).toBe(404);
  expect(warnings("shop")).toEqual([expect.stringMatching(/"\/b\/\(\?=y\)".*look-ahead/)]);
});

test("a rewrite-target that is a URL redirects", async ({ routes }) => {
  await routes.serve([
    withNginx("old", { "rewrite-target": "https://new.example.com/$1" }, { "/old/(.*)": specific("none") }),
    withNginx("glued", { "rewrite-target": "https://new.example.com$1" }, { "/go(.*)": specific("none") }),
    withNginx("whole", { "rewrite-target": "$scheme://new.example.com$request_uri" }, { "/": "none" }),
  ]);
  await expect(routes.get("old.example.com/old/a?x=1")).toAnswer(302, { location: "https://new.example.com/a?x=1" });
  await expect(routes.get("glued.example.com/go@other.test")).toAnswer(302, {
    location: "https://new.example.com/@other.test",
  });
  await expect(routes.get("whole.example.com/a%20b?x=1")).toAnswer(302, {
    location: "http://new.example.com/a%20b?x=1",
  });
});

test("ingress-nginx's redirects", async ({ routes }) => {
  const { problems } = await routes.serve(
    [
      service("web"),
      withNginx("moved", { "permanent-redirect": "https://new.example.com$request_uri" }, { "/": "none" }),
      withNginx("coded", { "permanent-redirect": "https://new.example.com", "permanent-redirect-code": "308" }),
      withNginx("both", { "permanent-redirect": "https://a.test", "temporal-redirect": "https://b.test/{env.HOME}" }),
      withNginx("away", { "temporal-redirect": "/later", "temporal-redirect-code": "307" }),
      withNginx("root", { "app-root": "/app" }),
      withNginx("apex", { "from-to-www-redirect": "true" }),
      withNginx("www", { "from-to-www-redirect": "true" }, undefined, { host: "www.shop.test" }),
    ],
    { publicHttpPort: 8080 },
  );
  await expect(routes.get("moved.example.com/a?b=1")).toAnswer(301, { location: "https://new.example.com/a?b=1" });
  await expect(routes.get("coded.example.com/a")).toAnswer(308, { location: "https://new.example.com" });
  await expect(routes.get("both.example.com/")).toAnswer(302, { location: "https://b.test/{env.HOME}" });
  await expect(routes.get("away.example.com/")).toAnswer(307, { location: "/later" });
  await expect(routes.get("root.example.com/")).toAnswer(302, { location: "http://root.example.com/app" });
  await expect(routes.get("root.example.com/app")).toBeServedBy("web");
  await expect(routes.get("www.apex.example.com/a?b")).toAnswer(308, { location: "http://apex.example.com:8080/a?b" });
  await expect(routes.get("shop.test/")).toAnswer(308, { location: "http://www.shop.test:8080/" });
  expect(problems).toEqual([]);
});

test("server-alias serves the whole host under other names, guards included, and a real host beats it", async ({
  routes,
}) => {
  const { warnings } = await routes.serve([
    service("web"),
    service("real"),
    withNginx("shop", { "server-alias": "Shop.test, *.shops.test,real.example.com" }),
    withNginx("admin", { "denylist-source-range": "127.0.0.1" }, { "/admin": "web" }, { host: "shop.example.com" }),
    ingress("real", { "/": "real" }),
  ]);
  expect(await routes.outcome("shop.test/")).toBe("web");
  expect(await routes.outcome("a.shops.test/")).toBe("web");
  expect(await routes.outcome("shop.test/admin")).toBe(403);
  expect(await routes.outcome("real.example.com/")).toBe("real");
  expect(warnings("shop")).toEqual([expect.stringContaining('"default/real" has "real.example.com"')]);
});

test("caddyserver/ingress's rewrites and redirects", async ({ routes }) => {
  const { warnings } = await routes.serve([
    service("web"),
    withCaddy("to", { "rewrite-to": "/new" }),
    withCaddy("query", { "rewrite-to": "/new?a=1" }),
    withCaddy("strip", { "rewrite-strip-prefix": "/api/v1/" }),
    withCaddy("both", { "rewrite-to": "/api/x", "rewrite-strip-prefix": "api" }),
    withCaddy("braces", { "rewrite-to": "/{env.HOME}?a={env.HOME}" }),
    withCaddy("moved", { "permanent-redirect": "https://new.example.com/$1" }),
    withCaddy("coded", { "permanent-redirect": "https://new.example.com", "permanent-redirect-code": "308" }),
    withCaddy("away", { "temporal-redirect": "https://new.example.com" }),
    withCaddy("clash", { "temporal-redirect": "https://a.test", "permanent-redirect": "https://b.test" }),
  ]);
  const expected = {
    "to.example.com/old?x=1": "/new?x=1",
    "query.example.com/old?x=1": "/new?a=1",
    "strip.example.com/api/v1": "/",
    "strip.example.com/api/v1/team%2Fapp/?x=1": "/team%2Fapp/?x=1",
    "strip.example.com/%61pi%2Fv1%2Fx": "/x",
    "strip.example.com/z/%2e%2e//api/v1/x": "/x",
    "strip.example.com/api/v1x": "/api/v1x",
    "both.example.com/": "/x",
    "braces.example.com/": "/%7Benv.HOME%7D?a=%7Benv.HOME%7D",
  };
  for (const [url, sent] of Object.entries(expected)) expect((await routes.echo(url))?.url, url).toBe(sent);
  await expect(routes.get("moved.example.com/a")).toAnswer(301, { location: "https://new.example.com/$1" });
  await expect(routes.get("coded.example.com/")).toAnswer(308);
  await expect(routes.get("away.example.com/")).toAnswer(302, { location: "https://new.example.com" });
  expect(warnings("clash").join()).toContain("cannot have both");
  expect(warnings("braces").join()).toContain("not a Caddy placeholder");
});

test("HTTP is sent to HTTPS where a host has TLS, unless that is turned off", async ({ routes }) => {
  const tls = { tls: "all" };
  const token = "/.well-known/acme-challenge/t0k-en";
  const objects = [
    service("web"),
    service("solver"),
    tlsSecret("all", "*.example.com"),
    ingress("shop", { "/": "web" }, tls),
    ingress("solver", { [token]: specific("solver") }, { host: "shop.example.com" }),
    ingress("plain", { "/": "web" }),
    withNginx("off", { "ssl-redirect": "false" }, undefined, tls),
    withNginx("on", { "ssl-redirect": "True" }, undefined, tls),
    withNginx("forced", { "force-ssl-redirect": "true" }),
    withCaddy("disabled", { "disable-ssl-redirect": "true" }, undefined, tls),
  ];
  await routes.serve(objects);
  await expect(routes.get("Shop.example.com:80/a%2Fb/?c")).toAnswer(308, {
    location: "https://shop.example.com/a%2Fb/?c",
  });
  await expect(routes.get("shop.example.com/", { headers: { "x-forwarded-proto": "https" } })).toAnswer(308);
  await expect(routes.get("https://shop.example.com/")).toBeServedBy("web");
  await expect(routes.get(`shop.example.com${token}`)).toBeServedBy("solver");
  await expect(routes.get(`shop.example.com${token}/../../../x`)).toAnswer(308);
  for (const name of ["plain", "off", "disabled"]) await expect(routes.get(`${name}.example.com/`)).toBeServedBy("web");
  await expect(routes.get("forced.example.com/")).toAnswer(308);

  await routes.serve(objects, { sslRedirect: false, publicHttpsPort: 8443 });
  await expect(routes.get("shop.example.com/")).toBeServedBy("web");
  await expect(routes.get("on.example.com/")).toAnswer(308, { location: "https://on.example.com:8443/" });
});

test("a rule with a host and no http stands for /, unless another rule has that", async ({ routes }) => {
  const bare = (name: string, annotations, host = `${name}.example.com`, spec = {}) =>
    withNginx(name, annotations, {}, { spec: { rules: [{ host }], ...spec } });
  const moved = { "permanent-redirect": "https://new.example.com$request_uri" };
  const defaultBackend = { service: { name: "web", port: { number: 80 } } };
  const { problems } = await routes.serve([
    service("web"),
    bare("old", { "rewrite-target": "https://new.example.com/" }),
    bare("moved", moved),
    ingress("api", { "/api": "web" }, { host: "moved.example.com" }),
    bare("guarded", { ...moved, "denylist-source-range": "127.0.0.0/8" }),
    bare("snippet", { "configuration-snippet": "rewrite ^/(a.*) https://new.example.com/$1 permanent;" }),
    bare("server", { "server-snippet": "return 301 https://new.example.com$request_uri;" }),
    bare("taken", moved),
    ingress("written", { "/": "web" }, { host: "taken.example.com" }),
    bare("first", {}, undefined, { defaultBackend }),
    bare("second", moved, "first.example.com"),
    bare("index", { "rewrite-target": "/index.html" }, undefined, { defaultBackend }),
    bare("idle", { "proxy-body-size": "1m" }, "idle.wild.test"),
    ingress("wild", { "/": "web" }, { host: "*.wild.test" }),
  ]);
  expect(problems).toEqual([]);
  await expect(routes.get("old.example.com/a?b=1")).toAnswer(302, { location: "https://new.example.com/?b=1" });
  for (const name of ["moved", "snippet", "server"])
    await expect(routes.get(`${name}.example.com/a?b=1`)).toAnswer(301, { location: "https://new.example.com/a?b=1" });
  expect(await routes.status("snippet.example.com/b")).toBe(404);
  expect(await routes.status("guarded.example.com/")).toBe(403);
  expect((await routes.echo("index.example.com/a")).url).toBe("/index.html");
  for (const url of ["moved.example.com/api", "taken.example.com/", "first.example.com/", "idle.wild.test/"])
    expect(await routes.outcome(url), url).toBe("web");
});
