import { hashSync } from "bcryptjs";
import { certificate, expect, ingress, secret, service, tlsSecret } from "../../support/index.ts";
import { exact, specific, test, withCaddy, withNginx } from "../../support/routes.ts";

const from = (localAddress: string, headers = {}) => ({ localAddress, headers });
const ANN = { authorization: `Basic ${btoa("ann:sesame")}` };
const PASSWORDS = secret("users", { auth: `ann:${hashSync("sesame", 4)}\n` });
const BASIC = { "auth-type": "basic", "auth-secret": "users" };

test("address lists, on the Ingress and in the options", async ({ routes }) => {
  const objects = [
    service("web"),
    withNginx("allow", { "allowlist-source-range": " 127.0.0.8/30,\r\n::1,", "denylist-source-range": "127.0.0.9" }),
    withNginx("white", { "whitelist-source-range": "127.0.0.8" }),
    ingress("plain", { "/": "web" }),
  ];
  const statuses = (name: string) =>
    Promise.all(
      [1, 8, 9, 20].map((last) =>
        routes.status(`${name}.example.com/`, from(`127.0.0.${last}`, { "x-forwarded-for": "127.0.0.8" })),
      ),
    );
  await routes.serve(objects);
  expect(await statuses("allow")).toEqual([403, 200, 403, 403]);
  expect(await statuses("white")).toEqual([403, 200, 403, 403]);
  await routes.serve(objects, { allowlistSourceRange: ["127.0.0.0/28"], denylistSourceRange: ["127.0.0.9"] });
  expect(await statuses("plain")).toEqual([200, 200, 403, 403]);
  expect(await statuses("white")).toEqual([403, 200, 403, 403]);
});

test("another namespace's passwords count only if the operator shares them", async ({ routes }) => {
  const inOps = (name) => ({ ...PASSWORDS, metadata: { namespace: "ops", name } });
  const using = (name) => withNginx(name, { ...BASIC, "auth-secret": `ops/${name}` });
  const objects = [service("web"), inOps("staff"), inOps("root"), using("staff"), using("root")];
  await routes.serve(objects, { sharedSecrets: ["ops/staff"] });
  expect(await routes.status("staff.example.com/")).toBe(401);
  expect(await routes.status("staff.example.com/", { headers: ANN })).toBe(200);
  expect(await routes.status("root.example.com/", { headers: ANN })).toBe(503);
});

test("basic authentication, from an htpasswd file or a key for each user", async ({ routes }) => {
  await routes.serve([
    service("web"),
    PASSWORDS,
    secret("map", { ann: hashSync("sesame", 4) }),
    withNginx("file", { ...BASIC, "auth-realm": "Staff {only}" }),
    withNginx("map", { "auth-type": "Basic", "auth-secret": "default/map", "auth-secret-type": "auth-map" }),
    withNginx("either", { ...BASIC, satisfy: "any", "allowlist-source-range": "127.0.0.8" }),
    withNginx("both", { ...BASIC, "allowlist-source-range": "127.0.0.8" }),
  ]);
  await expect(routes.get("file.example.com/")).toAnswer(401, { "www-authenticate": 'Basic realm="Staff {only}"' });
  await expect(routes.get("file.example.com/", { headers: { authorization: `Basic ${btoa("ann:no")}` } })).toAnswer(
    401,
  );
  expect((await routes.echo("file.example.com/", { headers: ANN })).headers.authorization).toBeUndefined();
  await expect(routes.get("map.example.com/", { headers: ANN })).toBeServedBy("web");
  const tries = [from("127.0.0.8"), from("127.0.0.1", ANN), from("127.0.0.1"), from("127.0.0.8", ANN)];
  const statuses = (name: string) =>
    Promise.all(tries.map((options) => routes.status(`${name}.example.com/`, options)));
  expect(await statuses("either")).toEqual([200, 200, 401, 200]);
  expect(await statuses("both")).toEqual([401, 403, 403, 200]);
});

test("a guard on a path holds under every spelling, before and after a rewrite", async ({ routes }) => {
  const deny = { "denylist-source-range": "0.0.0.0/0" };
  await routes.serve([
    service("web"),
    ingress("open", { "/": "web" }, { host: "plain.test" }),
    withNginx("shut", deny, { "/admin": "web", "/keys/": exact("web") }, { host: "plain.test" }),
    withNginx("public", { "rewrite-target": "/public/$1" }, { "/pub(.*)": specific("web") }, { host: "rewrite.test" }),
    withNginx(
      "secret",
      { ...deny, "rewrite-target": "/public/secret$1" },
      { "/pub/secret(.*)": specific("web") },
      { host: "rewrite.test" },
    ),
    withCaddy("strip", { "rewrite-strip-prefix": "/app" }, { "/": "web" }, { host: "strip.test" }),
    withNginx("inner", deny, { "/app/admin": "web" }, { host: "strip.test" }),
  ]);
  const spellings = [
    "/admin",
    "/%61dmin",
    "//admin",
    "/./admin",
    "/x/../admin",
    "/x/%2e%2E/admin",
    "/x%2F..%2Fadmin",
    "/../admin/",
    "/admin%2Fx",
    "/keys/.",
    "/keys/x/..",
    "/keys//",
  ];
  for (const path of spellings) expect(await routes.status(`Plain.test.:80${path}`), path).toBe(403);
  for (const path of ["/pub/%73ecret", "/pub//secret", "/pub/x/..%2Fsecret", "/PUB/secret%0A"]) {
    expect(await routes.status(`rewrite.test${path}`), path).toBe(403);
  }
  for (const path of ["/pub../admin", "/pub%2e%2e%2Fadmin", "/pub./secret"])
    expect(await routes.status(`rewrite.test${path}`), path).toBe(400);
  expect((await routes.echo("rewrite.test/pub%252e%252e/admin")).url).toBe("/public/%252e%252e/admin");
  expect(await routes.status("strip.test/app//%61dmin")).toBe(403);
  expect((await routes.echo("strip.test/APP/admin")).url).toBe("/APP/admin");
  expect((await routes.echo("strip.test/app/admin/%2e%2e/x")).url).toBe("/x");
});

test("a guard that cannot be honoured closes its routes until it is waived", async ({ routes }) => {
  const faults = {
    "whitelist-source-range": "10.0.0.0/33",
    "whitelist-source-rnage": "10.0.0.0/8",
    "auth-url": "ftp://auth.test",
    "auth-type": "basic",
    "auth-tls-secret": "elsewhere/ca",
    "configuration-snippet": "valid_referers none;",
    "modsecurity-snippet": "SecRuleEngine On",
    "ssl-passthrough": "true",
    "ingress.kubernetes.io/auth-url": "http://auth.test",
  };
  const all = (extra) =>
    Object.entries(faults).map(([name, value], n) => withNginx(`i${n}`, { [name]: value, ...extra(name) }));
  const statuses = () => Promise.all(Object.keys(faults).map((_, n) => routes.status(`i${n}.example.com/`)));
  const web = service("web");
  const { warnings } = await routes.serve([web, ...all(() => ({}))]);
  expect(new Set(await statuses())).toEqual(new Set([503]));
  for (const [n, name] of Object.keys(faults).entries())
    expect(warnings(`i${n}`)).toEqual([expect.stringMatching(`${name}".*503`)]);

  await routes.serve([web, ...all((name) => ({ "forecaddie.io/waive": name }))]);
  expect(new Set(await statuses())).toEqual(new Set([200]));
  const { problems } = await routes.serve([web, ...all(() => ({}))], { waivedAnnotations: Object.keys(faults) });
  expect(new Set(await statuses())).toEqual(new Set([200]));
  expect(problems).toEqual([]);
});

test("a guarded path that cannot be served does not fall to an open one", async ({ routes }) => {
  const guard = { "allowlist-source-range": "10.0.0.0/8" };
  const host = "shop.test";
  const many = Object.fromEntries(Array.from({ length: 2001 }, (_, n) => [`/many/${n}`, "web"]));
  const { warnings } = await routes.serve([
    service("web"),
    ingress("open", { "/": "web" }, { host }),
    withNginx("ahead", { ...guard, "use-regex": "true" }, { "/admin/.*(?!public)": specific("web") }, { host }),
    withNginx("deep", guard, { ["/deep".repeat(70)]: "web" }, { host }),
    withNginx("many", guard, many, { host }),
  ]);
  for (const path of ["/admin/x", "/deep".repeat(70), "/many/7"]) expect(await routes.status(host + path)).toBe(503);
  expect(await routes.status(`${host}/other`)).toBe(200);
  expect(warnings("many")).toEqual([expect.stringContaining("2001 paths, over the limit of 2000")]);
});

test("the paths of an Ingress over the limit stay closed beside older rules that start alike", async ({ routes }) => {
  const guarded = {
    ...Object.fromEntries(Array.from({ length: 2001 }, (_, n) => [`/n${n}`, "web"])),
    "/a/b/secret": "web",
    "/a/x": "web",
    "/e": { service: "web", pathType: "Exact" },
    "/s/x": "web",
    "/s/y": "web",
  };
  const open = Object.fromEntries(["/", "/a", "/a/b", "/a/a-longer-path", "/e", "/s/y"].map((path) => [path, "web"]));
  const classes = ["caddy", "nginx"];
  const objects = classes.flatMap((name) => {
    const host = `${name}.test`;
    return [
      ingress(`open-${name}`, open, { host }),
      withNginx(`many-${name}`, { "allowlist-source-range": "10.0.0.0/8" }, guarded, { host }),
    ].map((object) => ({ ...object, spec: { ...object.spec, ingressClassName: name } }));
  });
  await routes.serve([service("web"), ...objects]);
  for (const name of classes) {
    const statuses = (paths) => Promise.all(paths.map((path) => routes.status(`${name}.test${path}`)));
    expect(await statuses(["/a/b/secret", "/a/x", "/e", "/s/x", "/n2000"])).toEqual([503, 503, 503, 503, 503]);
    expect(await statuses(["/other", "/a/a-longer-path", "/s/y"])).toEqual([200, 200, 200]);
  }
});

test("client certificates", async ({ routes }) => {
  const authority = certificate("Clients", { ca: true });
  const other = certificate("Others", { ca: true });
  const ann = certificate("ann", { client: true, issuer: authority });
  const bob = certificate("bob", { client: true, issuer: authority });
  const eve = certificate("eve", { client: true, issuer: other });
  const mutual = (name: string, more = {}, options = {}) =>
    withNginx(name, { "auth-tls-secret": "default/ca", "ssl-redirect": "false", ...more }, undefined, {
      tls: "all",
      ...options,
    });
  await routes.serve([
    service("web"),
    tlsSecret("all", ["*.example.com", "*.wild.test"]),
    secret("ca", { "ca.crt": authority.cert }),
    secret("other", { "ca.crt": other.cert }),
    mutual("on", { "auth-tls-verify-depth": "1", "auth-tls-pass-certificate-to-upstream": "true" }),
    ingress("sibling", { "/sibling": "web" }, { host: "on.example.com" }),
    mutual("optional", { "auth-tls-verify-client": "optional" }),
    mutual("off", { "auth-tls-verify-client": "off" }),
    mutual("named", { "auth-tls-match-cn": "CN=(ann|cy)$", "auth-tls-error-page": "https://help.test/" }),
    mutual("others", { "auth-tls-secret": "other" }),
    mutual("missing", { "auth-tls-secret": "none" }),
    mutual("hostless", {}, { host: null, tls: undefined }),
    mutual("wild", {}, { host: "*.wild.test" }),
    withNginx("inside", { "auth-tls-secret": "other" }, { "/own": "web" }, { host: "in.wild.test" }),
  ]);
  const as = ({ cert, key }, more = {}) => ({ cert, key, ...more });
  const { headers } = await routes.echo(
    "https://on.example.com/",
    as(ann, { headers: { connection: "ssl-client-verify" } }),
  );
  expect(headers).toMatchObject({
    "ssl-client-verify": "SUCCESS",
    "ssl-client-subject-dn": "CN=ann",
    "ssl-client-issuer-dn": "CN=Clients",
  });
  expect(decodeURIComponent(headers["ssl-client-cert"])).toBe(ann.cert);
  for (const url of ["https://on.example.com/", "on.example.com/", "https://on.example.com/sibling"])
    expect(await routes.status(url), url).toBe(400);
  await expect(routes.status("https://on.example.com/", as(eve))).rejects.toThrow(
    /alert|ECONNRESET|EPIPE|socket hang up/,
  );
  expect(await routes.status("https://on.example.com/", as(eve, { servername: "others.example.com" }))).toBe(421);

  const forged = { headers: { "ssl-client-verify": "SUCCESS", "ssl-client-subject-dn": "CN=ann" } };
  const anonymous = (await routes.echo("https://optional.example.com/", forged)).headers;
  expect([anonymous["ssl-client-verify"], anonymous["ssl-client-subject-dn"]]).toEqual(["NONE", undefined]);
  expect((await routes.echo("https://optional.example.com/", as(ann))).headers["ssl-client-cert"]).toBeUndefined();
  expect(await routes.status("https://off.example.com/")).toBe(200);
  expect(await routes.status("https://named.example.com/", as(ann))).toBe(200);
  expect(await routes.status("https://named.example.com/", as(bob))).toBe(403);
  await expect(routes.get("https://named.example.com/")).toAnswer(302, { location: "https://help.test/" });
  expect(await routes.status("https://missing.example.com/", as(ann))).toBe(503);
  expect(await routes.status("unknown.test/")).toBe(503);
  expect(await routes.status("https://a.wild.test/", as(ann))).toBe(200);
  expect(await routes.status("https://in.wild.test/own", as(eve))).toBe(200);
  expect(await routes.status("https://in.wild.test/", as(eve))).toBe(404);
});

test("CORS", async ({ routes }) => {
  const own = (_, response) => response.setHeader("access-control-allow-origin", "https://backend.test").end();
  await routes.serve([
    service("web", { backend: own }),
    PASSWORDS,
    withNginx("any", { "enable-cors": "true", ...BASIC }),
    withNginx("some", {
      "enable-cors": "true",
      "cors-allow-origin": "https://app.test:8443, https://*.shop.test",
      "cors-allow-methods": "GET,PUT",
      "cors-allow-headers": "X-One, X-Two",
      "cors-expose-headers": "*, X-Three",
      "cors-allow-credentials": "false",
      "cors-max-age": "600",
    }),
  ]);
  const ask = (name: string, origin: string, method = "OPTIONS") =>
    routes.get(`${name}.example.com/`, { method, headers: { origin } });
  await expect(ask("any", "https://a.test")).toAnswer(204, {
    "access-control-allow-origin": "*",
    "access-control-allow-credentials": "true",
    "access-control-allow-methods": "GET, PUT, POST, DELETE, PATCH, OPTIONS",
    "access-control-max-age": "1728000",
  });
  await expect(ask("any", "https://a.test", "GET")).toAnswer(401, { "access-control-allow-origin": "*" });
  await expect(ask("some", "https://eu.shop.test", "GET")).toAnswer(200, {
    "access-control-allow-origin": "https://eu.shop.test",
    "access-control-allow-methods": "GET, PUT",
    "access-control-allow-headers": "X-One, X-Two",
    "access-control-expose-headers": "*, X-Three",
    "access-control-max-age": "600",
    vary: "Origin",
  });
  const allowed = await ask("some", "https://app.test:8443");
  expect([allowed.status, allowed.headers["access-control-allow-credentials"]]).toEqual([204, undefined]);
  for (const origin of ["https://a.b.shop.test", "https://eu.shop.test.other.test", "https://appxtest:8443"]) {
    await expect(ask("some", origin)).toAnswer(200, { "access-control-allow-origin": "https://backend.test" });
  }
});
