// Rows as files, under real Caddy: what changes with no reload, and what a request can see meanwhile.
import { readdirSync } from "node:fs";
import { Agent } from "node:http";
import { join } from "node:path";
import { render } from "../../../shared/caddy/render.ts";
import { idOf } from "../../../shared/protocol/hosts.ts";
import { expect, ingress, secret, service } from "../../support/index.ts";
import { installerFor, publishedForm } from "../../support/installer.ts";
import { HASHES, PASSWORD } from "../../support/passwords.ts";
import { run, succeeds } from "../../support/programs.ts";
import { exact, modelOf, specific, test, withCaddy, withNginx } from "../../support/routes.ts";

const DENIED = { "allowlist-source-range": "192.0.2.1/32" };

function configOf(objects, values = {}) {
  const { model, options } = modelOf(objects, values);
  return publishedForm(render(model, options));
}

/** Keeps asking for these URLs until `work` ends. Returns how often each Service or status was the outcome. */
async function outcomesDuring(routes, urls: string[], work) {
  const counts = {};
  const agent = new Agent({ keepAlive: true });
  let running = true;
  const clients = [...urls, ...urls, ...urls].map(async (url) => {
    while (running) {
      const outcome = await routes.outcome(url, { agent });
      counts[outcome] = (counts[outcome] ?? 0) + 1;
    }
  });
  await work(counts).finally(() => {
    running = false;
  });
  await Promise.all(clients);
  agent.destroy();
  return counts;
}

test("hosts, paths, backends, weights and the common kinds of route need no reload", async ({ routes }) => {
  const [web, other] = [service("web"), service("other")];
  const h2c = service("h2c", { backend: false, spec: { ports: [{ port: 80, appProtocol: "kubernetes.io/h2c" }] } });
  await routes.serve([]);
  const nginx = { className: "nginx" };
  const objects = (weight: number) => [
    ...[web, other, h2c],
    ingress("plain", { "/": "web", "/a/b": exact("other"), "/gone": "gone", "/h2c": "h2c" }),
    ingress("text", { "/app": specific("web"), "/docs/": specific("web") }, nginx),
    ingress("wild", { "/": "other" }, { host: "*.example.com" }),
    withNginx("direct", { "service-upstream": "true" }),
    withNginx("vhost", { "upstream-vhost": "inner.test" }),
    withNginx("fixed", { "rewrite-target": "/inner" }, { "/outer": specific("web") }),
    withNginx("strip", { "rewrite-target": "/v1/$2" }, { "/Shop(/|$)(.*)": specific("web") }),
    withNginx("moved", { "permanent-redirect": "https://new.test/a?b" }),
    withNginx(
      "canary",
      { canary: "true", "canary-weight": String(weight) },
      { "/": "other" },
      { host: "plain.example.com" },
    ),
  ];
  await routes.serve(objects(0));
  const expected = {
    "plain.example.com/x": "web",
    "plain.example.com/a/b": "other",
    "plain.example.com/gone": 503,
    "text.example.com/application": "web",
    "text.example.com/docs": 301,
    "any.example.com/": "other",
    "direct.example.com/": "web",
  };
  for (const [url, outcome] of Object.entries(expected)) expect(await routes.outcome(url), url).toBe(outcome);
  expect((await routes.echo("vhost.example.com/")).headers.host).toBe("inner.test");
  expect((await routes.echo("fixed.example.com/outer?q")).url).toBe("/inner?q");
  expect((await routes.echo("strip.example.com/sHOP/a/b")).url).toBe("/v1/a/b");
  await expect(routes.get("moved.example.com/")).toAnswer(301, { location: "https://new.test/a?b" });

  await routes.serve(objects(100));
  expect(await routes.outcome("plain.example.com/x")).toBe("other");
  await routes.serve([]);
  expect(await routes.outcome("plain.example.com/x")).toBe(404);
  expect(routes.reloads()).toEqual({ start: 1 });
});

test("a kind of behaviour reloads once, whatever its values, and its last user's removal does not", async ({
  routes,
}) => {
  const asked = [];
  const check = ({ url, headers }, response) => response.writeHead(asked.push(`${headers.host}${url}`) && 200).end();
  const services = [service("web"), service("auth0", { backend: check }), service("auth1", { backend: check })];
  const tenant = (n: number) => [
    withNginx(`a${n}`, { "auth-url": `http://auth${n % 2}.default.svc/check/${n}?group=g${n}` }),
    withCaddy(`s${n}`, { "rewrite-strip-prefix": `/p${n}` }),
    withNginx(`e${n}`, { "use-regex": "true" }, { [`/v${n}/[0-9]+$`]: specific("web") }),
  ];
  await routes.serve(services);
  await routes.serve([...services, ...tenant(0)]);
  const before = routes.reloads();
  expect(Object.values(before)).toEqual([1, 1]);
  await routes.serve(services);
  await routes.serve([...services, ...Array.from({ length: 50 }, (_, n) => tenant(n)).flat()]);
  expect(await routes.outcome("a37.example.com/")).toBe("web");
  expect(asked).toEqual(["auth1.default.svc/check/37?group=g37"]);
  expect((await routes.echo("s37.example.com/p37/x")).url).toBe("/x");
  expect([await routes.outcome("e37.example.com/v37/1"), await routes.outcome("e37.example.com/v36/1")]).toEqual([
    "web",
    404,
  ]);
  expect(routes.reloads()).toEqual(before);
});

test("an open route to a Service that is guarded elsewhere needs no reload", async ({ routes }) => {
  const guarded = [service("web"), withNginx("admin", DENIED)];
  await routes.serve(guarded);
  await routes.serve([...guarded, ingress("shop", { "/": "web" })]);
  const { headers } = await routes.echo("shop.example.com/", { headers: { "x-original-url": "/admin" } });
  expect(headers).not.toHaveProperty("x-original-url");
  expect(routes.reloads()).toEqual({ start: 1 });
});

test("a value stays text, however long, and a capture cannot reach into the next value", async ({ routes }) => {
  const texts = [
    "{env.HOME} {http.request.host}",
    "a~//~b",
    "/a//b/../*[",
    `é${"😀x/".repeat(300)}`,
    "=q,a,b,piece,,,",
  ];
  await routes.serve([
    service("web"),
    ...texts.map((text, n) => withNginx(`v${n}`, { "x-forwarded-prefix": text })),
    withNginx(
      "both",
      { "rewrite-target": "/$1/$2", "upstream-vhost": "inner.test" },
      { "/([^,]*),(.*)": specific("web") },
    ),
  ]);
  for (const [n, text] of texts.entries()) {
    const { headers } = await routes.echo(`v${n}.example.com/`);
    expect(Buffer.from(headers["x-forwarded-prefix"], "latin1").toString()).toBe(text);
  }
  for (const [path, url] of Object.entries({
    "/a~,/~evil": "/a~//~evil",
    "/%02,%01%7Benv.HOME%7D": "/%02/%01%7Benv.HOME%7D",
  }))
    expect(await routes.echo(`both.example.com${path}`)).toMatchObject({ url, headers: { host: "inner.test" } });
});

test("a request's text is no glob, and does not leave its folder", async ({ routes }) => {
  const objects = [
    service("web"),
    service("odd"),
    ingress("shop", { "/admin": "web", "/a*": "odd", "/[b]\\?": "odd" }),
  ];
  await routes.serve([...objects, ingress("start", { "/": "web" }, { host: "start" })]);
  const paths = [
    "/*",
    "/adm*",
    "/admi%3F",
    "/[a]dmin",
    "/%5Cadmin",
    "/ad%5Cmin",
    "/admin%00",
    "/%7Cadmin",
    "/admin$",
    "/b%3F",
  ];
  const hosts = ["*", "sho*.example.com", "shop.example.co[m]", "..", ".", "+", "shop.example.com.d", "a".repeat(300)];
  // Later releases of Caddy refuse some of these hosts themselves.
  for (const url of [...paths.map((path) => `shop.example.com${path}`), ...hosts.map((host) => `${host}/admin`)])
    expect(await routes.outcome(url), url).toBeOneOf(url.startsWith("shop.example.com/") ? [404] : [400, 404]);
  for (const path of ["/a*", "/a%2A/x", "/[b]%5C%3F"])
    expect(await routes.outcome(`shop.example.com${path}`)).toBe("odd");
});

test("no request sees half of a change: a guard that moves stays shut, and an open path stays open", async ({
  routes,
}) => {
  const services = [service("web"), service("admin")];
  const wild = { host: "*.example.com" };
  const shop = { host: "shop.example.com" };
  // In each, /admin/x is refused by another rule. A request that mixed two of them would find only the open rule.
  const states = [
    [withNginx("guard", DENIED, { "/": "admin" }, shop), ingress("open", { "/public": "web" }, shop)],
    [withNginx("guard", DENIED, { "/admin": "admin" }, shop), ingress("open", { "/": "web" }, shop)],
    [withNginx("guard", DENIED, { "/admin": "admin" }, wild), ingress("open", { "/": "web" }, wild)],
    [withNginx("guard", DENIED, { "/admin/x": "admin" }, shop), ingress("open", { "/": "web" }, wild)],
    [withNginx("guard", DENIED, { "/admin": "admin" }, wild), ingress("open", { "/": "web" }, wild)],
  ].map((ingresses) => [...services, ...ingresses]);
  await routes.serve(states[0]);
  const { document } = configOf(states[0]);
  const configs = states.map((objects) => ({ ...configOf(objects), document }));
  const guarded = outcomesDuring.bind(null, routes, ["shop.example.com/admin/x", "shop.example.com/admin%2Fx"]);
  let open: object;
  const shut = await guarded(async (counts) => {
    open = await outcomesDuring(routes, ["shop.example.com/public"], async () => {
      let { install } = routes;
      for (let round = 0; round < Number(process.env.PROPERTY_RUNS ?? 200) || (counts[403] ?? 0) < 1000; round++) {
        // Now and then the worker is replaced, and writes a tree of its own.
        if (round % 40 === 39) ({ install } = installerFor(routes.layout, routes));
        await install(configs[round % configs.length]);
      }
    });
  });
  expect([Object.keys(shut), Object.keys(open)]).toEqual([["403"], ["web"]]);
  expect(routes.reloads()).toEqual({ start: 1 });
});

test("when Caddy runs out of file descriptors, a guarded path does not fall to an open one", async ({ routes }) => {
  const redirect = withNginx("open", { "permanent-redirect": "/open" }, undefined, { host: "*.example.com" });
  await routes.serve([service("web"), redirect, withNginx("shop", DENIED, { "/admin": "web" })]);
  const limit = (files: string) => succeeds(run("prlimit", [`--pid=${routes.pid}`, `--nofile=${files}:`]));
  const { stdout: usual } = await succeeds(
    run("prlimit", [`--pid=${routes.pid}`, "--nofile", "--noheadings", "-oSOFT"]),
  );
  const counts = await outcomesDuring(routes, ["shop.example.com/admin"], async (counts) => {
    await expect.poll(() => counts[403]).toBeGreaterThan(20);
    try {
      await limit("1");
      await expect.poll(() => counts[503]).toBeGreaterThan(20);
    } finally {
      await limit(usual.trim());
    }
  });
  expect(Object.keys(counts)).toEqual(["403", "503"]);
});

test("a host that waits for a reload keeps its rows and their Secret, while others change", async ({ routes }) => {
  const fixed = [
    service("web"),
    service("new"),
    ...["one", "two"].map((name) => secret(name, { auth: `${name}:${HASHES.bcrypt}` })),
  ];
  const guarded = (name: string) => withNginx("shop", { "auth-type": "basic", "auth-secret": name });
  const values = { reloadsPerMinute: 1 };
  await routes.serve(fixed, values);
  await routes.serve([...fixed, guarded("one")], values);
  const later = [...fixed, guarded("two"), ingress("blog", { "/": "new" }), withNginx("fresh", DENIED)];
  await routes.installer.install(configOf(later, values));
  expect(await routes.outcome("blog.example.com/")).toBe("new");
  expect(await routes.outcome("shop.example.com/", { auth: `one:${PASSWORD}` })).toBe("web");
  expect(await routes.outcome("fresh.example.com/")).toBe(404);

  // Another namespace's reload brings what the first one waits for.
  await routes.serve(
    [...later, withNginx("tenant", { "proxy-body-size": "1k" }, undefined, { namespace: "tenant" })],
    values,
  );
  expect(await routes.outcome("shop.example.com/", { auth: `two:${PASSWORD}` })).toBe("web");
  expect(await routes.outcome("fresh.example.com/")).toBe(403);
  expect(routes.reloads()).toEqual({ start: 1, profile: 2 });
});

test("a host that is edited during its reload gets the rows of that reload, also from a new worker", async ({
  routes,
}) => {
  const web = service("web");
  const values = { reloadsPerMinute: 1 };
  const allowing = (range: string) => configOf([web, withNginx("shop", { "allowlist-source-range": range })], values);
  await routes.serve([web, ingress("shop", { "/": "web" })], values);
  const { installer } = installerFor(routes.layout, routes);
  await installer.reloader.observe();
  const [first, second] = ["192.0.2.1/32", "127.0.0.0/8"].map(allowing);
  await installer.install(first);
  await expect.poll(() => installer.reloader.counts.get("profile")).toBe(1);
  await installer.install({ ...second, document: first.document });
  await expect(routes.get("shop.example.com/")).toAnswer(403);
  expect(installer.installed).toBe(first);
});

test("a structure whose own parts Caddy refuses is refused whole", async ({ routes }) => {
  const { document, hosts } = await routes.serve([service("web"), ingress("shop", { "/": "web" })]);
  const broken = { expression: "[" };
  const parts = { ...document.parts, [idOf(broken)]: broken };
  await expect(routes.install({ document: { ...document, parts }, hosts })).rejects.toThrow("missing closing ]");
  expect(await routes.outcome("shop.example.com/")).toBe("web");
});

test("an expression that Caddy refuses closes its own routes, and keeps out no other host's", async ({ routes }) => {
  const objects = [
    service("web"),
    withNginx("bad", { "use-regex": "true" }, { "/x[12]": specific("web"), "/": specific("web") }),
  ];
  await routes.serve(objects.slice(0, 1));
  await routes.serve([objects[0], ingress("shop", { "/": "web" })]);
  const config = configOf([...objects, withNginx("good", { "proxy-body-size": "1k" })]);
  const entry = config.hosts.get("bad.example.com");
  const broken = { expression: "[" };
  entry.parts = { [idOf(broken)]: broken };
  entry.rows[0].expression = idOf(broken);
  await routes.install(config);
  expect([await routes.outcome("bad.example.com/x1"), await routes.outcome("good.example.com/")]).toEqual([503, "web"]);
  expect(routes.installer.failure).toMatch(/^Caddy refuses a setting of host "bad.example.com".*missing closing \]/);
});

test("replaced tables are removed", async ({ routes }) => {
  const web = service("web");
  for (const path of ["/a", "/b", "/c"]) await routes.serve([web, ingress("shop", { [path]: "web" })]);
  // The two tables that are always there, and the shop's.
  await expect.poll(() => readdirSync(join(routes.layout.runDirectory, "routes/tables"))).toHaveLength(3);
});
