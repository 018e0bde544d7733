// Most limits here are one request a minute, so that nothing drains while a test runs.
import { writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { formatRow, parseRow } from "../../../shared/caddy/routes/row.ts";
import { expect, ingress, secret, service, temporaryDirectory, tlsSecret } from "../../support/index.ts";
import { startNginx } from "../../support/nginx.ts";
import { HASHES, PASSWORD } from "../../support/passwords.ts";
import { test, withNginx } from "../../support/routes.ts";

const SHOP = "shop.example.com/";
const BALANCER = "127.0.0.9";
/** Admits two requests. */
const TIGHT = { "limit-rpm": "1", "limit-burst-multiplier": "1" };

/** How many of these parallel requests got each status. `optionsOf` takes a request's number. */
async function tally(target, url: string, count: number, optionsOf = (_: number) => ({})) {
  const answers = await Promise.all(Array.from({ length: count }, (_, n) => target.get(url, optionsOf(n))));
  const groups = Map.groupBy(answers, ({ status }) => status);
  return Object.fromEntries([...groups].map(([status, { length }]) => [status, length]));
}

async function inTurn(target, requests: [url: string, options?: object][]) {
  const statuses = [];
  for (const [url, options] of requests) statuses.push((await target.get(url, options)).status);
  return statuses;
}

test("of 100 parallel requests with forged headers, exactly the burst passes", async ({ routes }) => {
  await routes.serve([
    service("web"),
    withNginx("shop", { "limit-rpm": "1", "forecaddie.io/set-response-headers": "X-Site: shop" }),
    withNginx("blog", { "limit-rpm": "1" }),
  ]);
  const forged = (n: number) => {
    const names = ["x-forwarded-for", "x-real-ip", "true-client-ip"].map((name) => [name, `192.0.2.${n}`]);
    const question = `default shop 192.0.2.${n} 0 0 1 0`;
    return { headers: { ...Object.fromEntries(names), question, connection: "Question" } };
  };
  expect(await tally(routes, SHOP, 100, forged)).toEqual({ 200: 6, 503: 94 });
  expect(await tally(routes, SHOP, 7, () => ({ localAddress: "127.0.0.2" }))).toEqual({ 200: 6, 503: 1 });
  expect(await tally(routes, "blog.example.com/", 7)).toEqual({ 200: 6, 503: 1 });
  await expect(await routes.get(SHOP)).toAnswer(503, { "x-site": "shop" });
  expect(routes.log()).not.toContain(`${routes.layout.runDirectory}/limits`);
});

test("limit-rps lets the burst pass, refuses the rest, and admits the client again", async ({ routes }) => {
  await routes.serve([service("web"), withNginx("shop", { "limit-rps": "1" })]);
  const began = Date.now();
  const { 200: passed, 503: refused } = await tally(routes, SHOP, 100);
  expect(passed).toBeGreaterThanOrEqual(6);
  expect(passed).toBeLessThanOrEqual(6 + (Date.now() - began) / 1000);
  expect(refused).toBe(100 - passed);
  await expect(routes.get(SHOP)).toBeServedBy("web");
});

test("one count covers all of an Ingress's hosts, paths and spellings", async ({ routes }) => {
  const own = { "forecaddie.io/requests-per-minute": "1", "forecaddie.io/burst-multiplier": "1" };
  const annotations = { ...own, "forecaddie.io/requests-per-second": "1000", "server-alias": "store.example.com" };
  await routes.serve(
    [
      service("web"),
      withNginx("shop", annotations, { "/login": "web", "/pay": "web" }),
      ingress("open", { "/": "web" }, { host: "shop.example.com" }),
    ],
    { rateLimitStatus: 429 },
  );
  const urls = [
    `${SHOP}login`,
    "store.example.com/pay",
    `${SHOP}pay`,
    `${SHOP}login;jsessionid=1`,
    `${SHOP}/login`,
    SHOP,
  ];
  expect(
    await inTurn(
      routes,
      urls.map((url) => [url]),
    ),
  ).toEqual([200, 200, 429, 429, 429, 200]);
});

test("behind a trusted proxy the client is the one that it names, in any spelling", async ({ routes }) => {
  const many = Array.from({ length: 40 }, (_, n) => `198.18.${n}.0/24`);
  const exempt = ["203.0.113.0/24", "2001:db8:1::/48"];
  await routes.serve(
    [
      service("web"),
      withNginx("shop", { ...TIGHT, "limit-allowlist": exempt.join() }),
      withNginx("old", { ...TIGHT, "limit-whitelist": [...many, ...exempt].join() }),
      withNginx("six", { ...TIGHT, "forecaddie.io/limit-exempt": "::/0" }),
    ],
    { trustedProxies: [BALANCER] },
  );
  const from = (url: string, ...clients: string[]) =>
    inTurn(
      routes,
      clients.map((client) => [url, { localAddress: BALANCER, headers: { "x-forwarded-for": client } }]),
    );
  for (const url of [SHOP, "old.example.com/"]) {
    expect(await from(url, "198.51.100.7", "::ffff:198.51.100.7", "203.0.113.1, ::FFFF:c633:6407")).toEqual([
      200, 200, 503,
    ]);
    expect(await from(url, "2001:db8::1", "[2001:DB8:0::1]:99", "2001:db8::0:1", "2001:db8::2")).toEqual([
      200, 200, 503, 200,
    ]);
    for (const client of ["203.0.113.9", "::ffff:203.0.113.8", "2001:db8:1::5"])
      expect(await from(url, client, client, client)).toEqual([200, 200, 200]);
  }
  expect(await from("six.example.com/", "192.0.2.1", "192.0.2.1", "192.0.2.1")).toEqual([200, 200, 503]);
});

test("with the PROXY protocol the client is the one in its header", async ({ routes }) => {
  await routes.serve([service("web"), withNginx("shop", TIGHT)], {
    proxyProtocol: true,
    proxyProtocolFrom: "127.0.0.1",
  });
  const statuses = [];
  for (const client of ["198.51.100.7", "198.51.100.7", "198.51.100.8", "198.51.100.7"]) {
    const socket = connect(routes.http, "127.0.0.1");
    socket.write(`PROXY TCP4 ${client} 192.0.2.1 5000 80\r\n`);
    socket.write("GET / HTTP/1.1\r\nHost: shop.example.com\r\nConnection: close\r\n\r\n");
    statuses.push(Number((await text(socket)).split(" ")[1]));
  }
  expect(statuses).toEqual([200, 200, 200, 503]);
});

/** nginx with a server for each host, which has these directives and `TIGHT`'s limit. */
function startLimitedNginx(directives: Record<string, string>) {
  const dir = temporaryDirectory();
  writeFileSync(join(dir, "users"), `ann:${HASHES.apr1}`);
  const server = (address: string, name: string, own: string) =>
    `limit_req_zone $binary_remote_addr zone=${name}:1m rate=1r/m;
    server { listen ${address}; server_name ${name}.example.com; root ${dir}; auth_basic_user_file ${dir}/users;
      location / { limit_req zone=${name} burst=1 nodelay; ${own} try_files /users =404; } }`;
  return startNginx((address) =>
    Object.entries(directives)
      .map((entry) => server(address, ...entry))
      .join("\n"),
  );
}

const GONE = "if ($request_method = PUT) { return 410; }";

test("it acts in nginx's order: after redirects and preflights, before address lists and passwords", async ({
  routes,
  onTestFinished,
}) => {
  const nginx = await startLimitedNginx({
    moved: "return 301 https://new.example.com/;",
    gone: GONE,
    denied: "deny all;",
    staff: "auth_basic staff;",
    api: "if ($request_method = OPTIONS) { return 204; }",
  });
  onTestFinished(nginx.stop);
  await routes.serve([
    service("web"),
    secret("users", { auth: `ann:${HASHES.bcrypt}` }),
    tlsSecret("shop", "shop.example.com"),
    withNginx("moved", { ...TIGHT, "permanent-redirect": "https://new.example.com/" }),
    withNginx("gone", { ...TIGHT, "configuration-snippet": GONE }),
    withNginx("denied", { ...TIGHT, "denylist-source-range": "0.0.0.0/0" }),
    withNginx("staff", { ...TIGHT, "auth-type": "basic", "auth-secret": "users" }),
    withNginx("api", { ...TIGHT, "enable-cors": "true", "cors-allow-origin": "https://app.test" }),
    withNginx("shop", TIGHT, undefined, { tls: "shop" }),
  ]);
  const origin = { headers: { origin: "https://app.test" } };
  const [preflight, signedIn] = [{ ...origin, method: "OPTIONS" }, { auth: `ann:${PASSWORD}` }];
  const put = { method: "PUT" };
  const cases = [
    ["moved", [{}, {}, {}], [301, 301, 301]],
    ["gone", [put, put, put, {}, {}, {}, put], [410, 410, 410, 200, 200, 503, 410]],
    ["denied", [{}, {}, {}], [403, 403, 503]],
    ["staff", [{}, signedIn, signedIn], [401, 200, 503]],
    ["api", [preflight, preflight, origin, origin, origin, preflight], [204, 204, 200, 200, 503, 204]],
  ];
  for (const [name, requests, statuses] of cases) {
    const all = requests.map((options) => [`${name}.example.com/`, options]);
    expect([name, await inTurn(nginx, all), await inTurn(routes, all)]).toEqual([name, statuses, statuses]);
  }
  const refusal = await routes.get("api.example.com/", origin);
  await expect(refusal).toAnswer(503, { "access-control-allow-origin": "https://app.test" });
  expect(await routes.status("api.example.com/", { method: "OPTIONS" })).toBe(503);
  expect(await tally(routes, SHOP, 3)).toEqual({ 308: 3 });
  expect(await tally(routes, `https://${SHOP}`, 3)).toEqual({ 200: 2, 503: 1 });
});

test("an error backend renders a refusal, and later errors keep their status", async ({ routes }) => {
  await routes.serve([
    service("web"),
    service("errors"),
    service("down", { backend: false }),
    withNginx("shop", { ...TIGHT, "default-backend": "errors", "custom-http-errors": "503" }),
    withNginx("silent", { ...TIGHT, "auth-url": "http://down.default.svc/" }),
    withNginx("broken", { ...TIGHT, "proxy-body-size": "1" }, { "/": "down" }),
  ]);
  await tally(routes, SHOP, 2);
  expect(await routes.echo(SHOP)).toMatchObject({ service: "errors", headers: { "x-code": "503" } });
  const broken = "broken.example.com/";
  expect(await inTurn(routes, [["silent.example.com/"], [broken], [broken, { body: "long" }]])).toEqual([
    500, 502, 413,
  ]);
});

test("a changed, removed or restored limit needs no reload", async ({ routes }) => {
  const web = service("web");
  const serve = (annotations) => routes.serve([web, withNginx("shop", annotations)]);
  await serve(TIGHT);
  const reloads = routes.reloads();
  expect(await tally(routes, SHOP, 9)).toEqual({ 200: 2, 503: 7 });
  await serve({ "limit-rpm": "1", "limit-connections": "50" });
  expect(await tally(routes, SHOP, 9)).toEqual({ 200: 4, 503: 5 });
  for (const annotations of [{ ...TIGHT, "limit-allowlist": "127.0.0.0/8" }, {}]) {
    await serve(annotations);
    expect(await tally(routes, SHOP, 9)).toEqual({ 200: 9 });
  }
  await serve(TIGHT);
  expect(await routes.status(SHOP)).toBe(503);
  expect(routes.reloads()).toEqual(reloads);
});

test("a published row cannot make Caddy ask another socket, and gets 503 once Caddy gives up", async ({ routes }) => {
  const { document, hosts } = await routes.serve([service("web"), withNginx("shop", TIGHT)]);
  const entry = hosts.get("shop.example.com");
  const row = parseRow(entry.rows[0].text);
  // This path leads to the real queue, which would admit the request.
  const rowText = formatRow({ ...row, values: row.values.with(0, `../limits/${row.values[0]}`) });
  const forged = { ...entry, rows: [{ ...entry.rows[0], text: rowText }] };
  await routes.install({ document, hosts: new Map(hosts).set("shop.example.com", forged) });
  expect(await routes.status(SHOP)).toBe(503);
});
