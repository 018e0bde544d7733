import { execFileSync } from "node:child_process";
import { eventually, expect, ingress, secret, service, slice, test } from "../../support/index.ts";
import { exact, specific, withNginx } from "../../support/routes.ts";

test("hosts, paths and ports, through the whole stack", async ({ cluster }) => {
  await cluster.apply(
    service("a"),
    service("b"),
    ingress("named", { "/": "a:http" }),
    ingress("shop", { "/admin": "a", "/": "b", "/admin/help": exact("b") }),
    ingress("wild", { "/": "a" }, { host: "*.apps.test" }),
    ingress("app", { "/": "b" }, { host: "app.apps.test" }),
    ingress("pathless", { "": "a" }),
  );
  const expected = {
    "named.example.com/": "a",
    "shop.example.com/admin": "a",
    "shop.example.com/admin/": "a",
    "shop.example.com/admin/x": "a",
    "shop.example.com/administrator": "b",
    "shop.example.com/Admin": "b",
    "shop.example.com/admin/help": "b",
    "app.apps.test/": "b",
    "other.apps.test/": "a",
    "pathless.example.com/any/path": "a",
  };
  for (const [url, name] of Object.entries(expected)) await expect(cluster.get(url)).toBeServedBy(name);
  for (const host of ["apps.test", "a.b.apps.test"]) await expect(cluster.get(host)).toAnswer(404);

  const forged = {
    "x-forwarded-for": "192.0.2.6",
    "x-forwarded-port": "1",
    "x-real-ip": "192.0.2.6",
    "x-forwarded-host": "a.test",
    "x-forwarded-proto": "https",
    forwarded: "for=192.0.2.6",
  };
  await cluster.settled();
  const { echo } = await cluster.get("Shop.example.com.:80/api/projects/team%2Fapp", { headers: forged });
  expect(echo.url).toBe("/api/projects/team%2Fapp");
  expect(echo.headers).toMatchObject({
    host: "Shop.example.com.:80",
    "x-forwarded-host": "Shop.example.com.:80",
    "x-forwarded-for": "127.0.0.1",
    "x-real-ip": "127.0.0.1",
    "x-forwarded-proto": "http",
    "x-forwarded-port": String(cluster.http),
    "x-request-id": expect.stringMatching(/^[-0-9a-f]{36}$/),
  });
  expect(echo.headers.forwarded).toBeUndefined();

  await cluster.apply(ingress("rest", {}, { defaultBackend: "b" }));
  await expect(cluster.get("unknown.test/")).toBeServedBy("b");
  await expect(cluster.get("named.example.com/")).toBeServedBy("a");
});

test("a fault affects only its own path, and its Ingress is told", async ({ cluster }) => {
  const host = "shop.example.com";
  await cluster.apply(
    service("web"),
    service("other"),
    ingress("a-old", { "/": "web", "/cart": "gone", "/port": "web:81" }, { host }),
  );
  await cluster.apply(ingress("b-young", { "/": "other", "/blog": "other" }, { host }));
  await expect(cluster.get(`${host}/blog`)).toBeServedBy("other");
  await expect(cluster.get(`${host}/`)).toBeServedBy("web");
  for (const path of ["/cart", "/port"]) await expect(cluster.get(host + path)).toAnswer(503);
  await expect(cluster.warnings("a-old")).toMention('Service "gone" does not exist');
  await expect(cluster.warnings("a-old")).toMention("no TCP port 81");
  await expect(cluster.warnings("b-young")).toMention('the older Ingress "default/a-old"');
});

test("headless and ExternalName Services", async ({ cluster }) => {
  const pod = await cluster.pod("headless");
  const outside = await cluster.pod("outside");
  const external = (name: string, externalName: string) =>
    service(name, { backend: false, spec: { type: "ExternalName", externalName, ports: [] } });
  await cluster.apply(
    service("headless", { backend: false, spec: { clusterIP: "None" } }),
    slice("headless", [pod]),
    external("outside", outside.address),
    external("local", "localhost"),
    ingress("shop", {
      "/": "headless",
      "/outside": `outside:${outside.port}`,
      "/local": `local:${cluster.ports.metrics}`,
    }),
  );
  await expect(cluster.get("shop.example.com/")).toBeServedBy("headless");
  await expect(cluster.get("shop.example.com/outside")).toBeServedBy("outside");
  await expect(cluster.get("shop.example.com/local")).toAnswer(503);
  await expect(cluster.warnings("shop")).toMention("allowLocalBackends");
  await cluster.setOptions({ allowLocalBackends: true });
  // Caddy's own status server, which has no such path.
  await expect(cluster.get("shop.example.com/local")).toAnswer(404);
});

test("cookie affinity, hashing and service-upstream choose among pods", async ({ cluster }) => {
  const cookie = {
    affinity: "cookie",
    "affinity-mode": "persistent",
    "session-cookie-name": "route",
    "session-cookie-path": "/",
    "session-cookie-domain": "example.com",
    "session-cookie-samesite": "lax",
    "session-cookie-secure": "true",
    "session-cookie-max-age": "60",
  };
  const [web] = await cluster.apply(
    service("web", { pods: 4 }),
    ingress("plain", { "/": "web" }),
    withNginx(
      "sticky",
      { affinity: "cookie", "session-cookie-expires": "90", "rewrite-target": "/$2" },
      { "/app(/|$)(.*)": specific("web") },
    ),
    withNginx("named", cookie),
    withNginx("hashed", { "upstream-hash-by": "$arg_user-$host" }),
    withNginx("direct", { "service-upstream": "true" }),
  );
  const pods = async (url: (n: number) => string, options = {}) => {
    const answers = await Promise.all(Array.from({ length: 20 }, (_, n) => cluster.get(url(n), options)));
    return [...new Set(answers.map(({ echo }) => echo?.pod))];
  };
  await cluster.settled();
  await eventually(async () => expect(await pods(() => "plain.example.com/")).toHaveLength(4));
  expect(await pods(() => "direct.example.com/")).toEqual([web.spec.clusterIP]);
  expect(await pods((n) => `hashed.example.com/${n}?user=ann`)).toHaveLength(1);
  expect((await pods((n) => `hashed.example.com/?user=${n}`)).length).toBeGreaterThan(1);

  const first = await cluster.get("sticky.example.com/app/x");
  const [given] = first.headers["set-cookie"];
  expect(given).toMatch(/^INGRESSCOOKIE=\w+; Path=\/app; HttpOnly; Max-Age=90$/);
  expect(await pods(() => "sticky.example.com/app", { headers: { cookie: given.split(";")[0] } })).toEqual([
    first.echo.pod,
  ]);
  expect((await cluster.get("named.example.com/")).headers["set-cookie"]).toEqual([
    expect.stringMatching(/^route=\w+; Path=\/; HttpOnly; Domain=example.com; Max-Age=60; Secure; SameSite=Lax$/),
  ]);
});

test("a backend with no pods leaves its requests to the default backend, and a canary to the main one", async ({
  cluster,
}) => {
  await cluster.apply(
    service("web"),
    service("empty"),
    slice("empty", []),
    withNginx("spare", { "default-backend": "web" }, { "/": "empty" }),
    ingress("shop", { "/": "web" }),
    withNginx("next", { canary: "true", "canary-weight": "100" }, { "/": "empty" }, { host: "shop.example.com" }),
  );
  await cluster.settled();
  await expect(cluster.get("spare.example.com/")).toBeServedBy("web");
  await expect(cluster.get("shop.example.com/")).toBeServedBy("web");
});

test("basic authentication takes htpasswd's default hash, and is closed without its Secret", async ({ cluster }) => {
  await cluster.apply(service("web"), withNginx("shop", { "auth-type": "basic", "auth-secret": "users" }));
  const as = (password: string) =>
    cluster.get("shop.example.com/", { headers: { authorization: `Basic ${btoa(`ann:${password}`)}` } });
  await expect(as("sesame")).toAnswer(503);
  const hash = execFileSync("openssl", ["passwd", "-apr1", "sesame"], { encoding: "utf8" });
  await cluster.apply(secret("users", { auth: `ann:${hash}` }));
  await expect(as("sesame")).toBeServedBy("web");
  await expect(as("other")).toAnswer(401);
});
