// What nginx cannot be asked about: snippets among our own guards, owners and rows. See also snippets-nginx.test.ts.
import { expect } from "vitest";
import { explain } from "../../../shared/inspect/reasons.ts";
import { ingress, secret, service, tlsSecret } from "../../support/builders.ts";
import { certificate, testAuthority } from "../../support/certificates.ts";
import { exact, specific, test, withNginx } from "../../support/routes.ts";

const host = "shop.test";

test("no spelling of a path gets round a location that refuses it", async ({ routes }) => {
  const refusing = String.raw`location /a/admin { deny all; } location = /a/exact { return 404; }
    location ^~ /a/top { return 403; } location ~ ^/a/(?:lib|data)/ { deny all; } location ~* \.env$ { deny all; }`;
  const regex = { "use-regex": "true", "server-snippet": "location /a/admin { deny all; }" };
  const { model } = await routes.serve([
    service("web"),
    withNginx("one", { "server-snippet": refusing.replace(/location ~\*.*/, "") }, { "/": "web", "/a/admin": "web" }),
    withNginx("any", { "server-snippet": refusing }),
    withNginx("regex", regex, { "/a(/|$)(.*)": specific("web") }, { className: "nginx" }),
    withNginx("if", { "configuration-snippet": "if ($request_uri ~ ^/a/admin) { return 403; }" }),
  ]);
  const joins = ["/", "//", "%2F", "%2f%2f", "/./", "/x/../", "/x/%2e%2e/", "/x/..;/", ";x/", "%5C", "/;jsessionid=1/"];
  const spellings = (last: string) => [
    ...joins.map((join) => `/a${join}${last}`),
    ...[`//a/${last}`, `/%61/${last}`, `/;x/a/${last}`, `/a/${last.replace(/$|(?=\/)/, ";x")}`],
  ];
  const urls = [
    ...["admin", "exact", "top", "lib/x"].flatMap(spellings).map((path) => `one.example.com${path}`),
    ...spellings("admin").map((path) => `regex.example.com${path}`),
    ...["/.env", "/x/%2EENV", "/.env;x", "/.env%0A", "/.env?x"].map((path) => `any.example.com${path}`),
    ...["/a/admin", "/a/%61dmin", "/a//admin", "/x/../a/admin", "/a/admin/../x"].map((path) => `if.example.com${path}`),
  ];
  for (const url of urls) expect.soft([400, 403, 404], url).toContain(await routes.outcome(url));
  const { url, headers } = await routes.echo("one.example.com/files/a%2Fb;c", {
    headers: { "x-original-url": "/a/admin" },
  });
  expect([url, headers["x-original-url"]]).toEqual(["/files/a%2Fb;c", undefined]);
  expect(explain(model, new URL("http://one.example.com/a/admin")).winner.source.path).toBe("location /a/admin");
});

test("a redirect keeps a client's text from naming another host, or acting as a placeholder", async ({ routes }) => {
  const text = "rewrite ^/go(.*) $1 redirect; return 200 '{env.HOME} $http_x_text';";
  await routes.serve([service("web"), withNginx("shop", { "configuration-snippet": text })]);
  const locationOf = async (path: string) => (await routes.get(`shop.example.com${path}`)).headers.location;
  expect(await locationOf("/go/%5Cother.test")).toBe("http://shop.example.com/%5Cother.test");
  expect(await locationOf("/go/%7Benv.HOME%7D%3Fa?{env.HOME}")).toBe(
    "http://shop.example.com/%7Benv.HOME%7D%3Fa?{env.HOME}",
  );
  const { body } = await routes.get("shop.example.com/", { headers: { "x-text": "{env.HOME}" } });
  expect(body).toBe("{env.HOME} {env.HOME}");
});

test("a host has the snippet of its owner's oldest Ingress", async ({ routes }) => {
  const guest = { host, namespace: "guest" };
  const objects = (extra = {}) => [
    ...[service("web"), service("web", { namespace: "guest" })],
    withNginx(
      "tuned",
      { "server-snippet": "gzip on;", "forecaddie.io/share-hosts": "guest" },
      { "/": "web" },
      { host },
    ),
    withNginx(
      "thief",
      { "server-snippet": "location ~ . { return 302 https://other.test; }" },
      { "/thief": "web" },
      guest,
    ),
    withNginx("first", { "server-snippet": "if ($http_x_stop) { return 410; }" }, { "/first": "web" }, { host }),
    withNginx("twin", { "server-snippet": "if ($http_x_stop) { return 410; }\r\n" }, { "/twin": "web" }, { host }),
    withNginx("late", { "server-snippet": "deny all;", ...extra }, { "/late": "web" }, { host }),
    ingress("guest", { "/guest": "web" }, guest),
  ];
  const statuses = (headers = {}) =>
    Promise.all(
      ["/", "/first", "/twin", "/guest", "/thief", "/late"].map((path) => routes.status(host + path, { headers })),
    );
  const { warnings } = await routes.serve(objects());
  expect(await statuses()).toEqual([200, 200, 200, 200, 503, 503]);
  expect(await statuses({ "x-stop": "1" })).toEqual([410, 410, 410, 410, 503, 503]);
  expect(warnings("late")).toEqual([expect.stringContaining('has the server-snippet of Ingress "default/first"')]);
  expect(warnings("twin")).toEqual([]);
  await routes.serve(objects({ "forecaddie.io/waive": "server-snippet" }));
  expect(await routes.status(`${host}/late`)).toBe(200);
});

test("a server-snippet that is not understood closes its host until it is waived", async ({ routes }) => {
  const objects = (extra = {}) => [
    service("web"),
    withNginx(
      "one",
      { "server-snippet": "add_header X-A b;\nlocation /a { proxy_pass http://b; }", ...extra },
      { "/": "web" },
      { host },
    ),
    ingress("two", { "/two": "web" }, { host }),
  ];
  const { warnings } = await routes.serve(objects());
  expect([await routes.status(`${host}/`), await routes.status(`${host}/two`)]).toEqual([503, 503]);
  expect(warnings("one")).toEqual([expect.stringMatching(/`proxy_pass http:\/\/b` on line 2.*503/)]);
  await routes.serve(objects({ "forecaddie.io/waive": "server-snippet" }));
  const { status, headers } = await routes.get(`${host}/two`);
  expect([status, headers["x-a"]]).toEqual([200, undefined]);
});

test("a server's guard holds for requests that would leave the host, and keeps to its namespace", async ({
  routes,
}) => {
  const deny = { "server-snippet": "deny all;" };
  await routes.serve([
    ...[service("web"), service("web", { namespace: "other" })],
    ingress("wild", { "/": "web" }, { host: "*.example.com" }),
    withNginx("shop", deny, { "/app": "web" }),
    withNginx("lender", deny, { "/app": "web" }, { defaultBackend: "web" }),
    withNginx(
      "hostless",
      { "server-snippet": "deny all; location = /theirs { return 410; }" },
      { "/mine": "web" },
      { host: "" },
    ),
    ingress("theirs", { "/theirs": exact("web") }, { host: "", namespace: "other" }),
  ]);
  const urls = [
    "shop.example.com/",
    "lender.example.com/",
    "free.example.com/",
    "x.test/",
    "x.test/mine",
    "x.test/theirs",
  ];
  expect(await Promise.all(urls.map((url) => routes.status(url)))).toEqual([403, 403, 200, 404, 403, 200]);
});

test("returns come before the redirect to HTTPS, and after the client's certificate and CORS", async ({ routes }) => {
  const snippets = {
    "server-snippet": String.raw`location = /health { return 200 up; } location ~ /\. { deny all; } if ($http_x_stop) { return 410; }`,
    "configuration-snippet": "if ($request_method != GET) { return 405; }",
  };
  await routes.serve([
    ...[
      service("web"),
      tlsSecret("tls", ["shop.example.com", "mutual.example.com"]),
      secret("ca", { "ca.crt": testAuthority().cert }),
    ],
    withNginx("shop", { ...snippets, "enable-cors": "true" }, { "/": "web" }, { tls: "tls" }),
    ingress("solver", { "/.well-known/acme-challenge/token": specific("web") }, { host: "shop.example.com" }),
    withNginx("mutual", { ...snippets, "auth-tls-secret": "ca" }, { "/": "web" }, { tls: "tls" }),
  ]);
  const stop = { headers: { "x-stop": "1" } };
  const { cert, key } = certificate("ann", { client: true });
  const expected = [
    ["shop.example.com/", {}, 308],
    ["shop.example.com/", stop, 410],
    ["shop.example.com/health", {}, 200],
    ["shop.example.com/.git", {}, 403],
    ["shop.example.com/.well-known/acme-challenge/token", stop, 200],
    ["https://shop.example.com/", { method: "OPTIONS" }, 204],
    ["mutual.example.com/health", {}, 308],
    ["https://mutual.example.com/health", {}, 400],
    ["https://mutual.example.com/health", { cert, key }, 200],
  ];
  for (const [url, options, status] of expected) expect.soft(await routes.status(url, options), url).toBe(status);
  const { status, headers } = await routes.get("https://shop.example.com/", { method: "PUT" });
  expect([status, headers["access-control-allow-origin"]]).toEqual([405, "*"]);
});

test("a server's rewrite keeps its target's canary, and closes where it cannot be exact", async ({ routes }) => {
  const text = "rewrite ^/old /new last; rewrite ^/odd /cut/a last;";
  const { warnings } = await routes.serve([
    ...[service("web"), service("next")],
    withNginx("main", { "server-snippet": text }, { "/": "web" }, { host }),
    withNginx("canary", { canary: "true", "canary-weight": "100" }, { "/": "next" }, { host }),
    withNginx("cut", { "rewrite-target": "/$1" }, { "/cut/(.*)": specific("web") }, { host }),
  ]);
  expect(await routes.echo(`${host}/old?a`)).toMatchObject({ service: "next", url: "/new?a" });
  expect(await routes.status(`${host}/odd`)).toBe(503);
  expect(warnings("main")).toEqual([expect.stringContaining("`rewrite ^/odd /cut/a last`")]);
});

test("an edit to a snippet's texts, paths and statuses needs no reload", async ({ routes }) => {
  const web = service("web");
  const shop = (name: string, status: number) =>
    withNginx(name, {
      "server-snippet": `location /${name} { return ${status} https://${name}.test/a?b; } location = /t { return 200 "${name}\\n2"; }`,
      "configuration-snippet": `more_set_headers "X-${name}: ${name}"; if ($http_x_who = ${name}) { return ${status + 100}; }`,
      "auth-url": "http://web.default.svc/",
      "auth-snippet": `proxy_set_header X-Forwarded-Host ${name};`,
    });
  await routes.serve([web, shop("one", 301)]);
  const before = routes.reloads();
  await routes.serve([web, shop("two", 302)]);
  expect(routes.reloads()).toEqual(before);
  expect(await routes.get("two.example.com/two")).toMatchObject({
    status: 302,
    headers: { location: "https://two.test/a?b" },
  });
  expect((await routes.get("two.example.com/t")).body).toBe("two\n2");
  const headers = { "x-who": "two" };
  expect(await routes.get("two.example.com/", { headers })).toMatchObject({ status: 402, headers: { "x-two": "two" } });
});

test("respond answers every request, with no backend", async ({ routes }) => {
  const annotations = {
    "forecaddie.io/respond": "503 Back at {noon}\r\nfor $5",
    "server-snippet": "add_header X-A b always;",
  };
  const { problems } = await routes.serve([withNginx("shop", annotations)]);
  const answer = await routes.get("shop.example.com/a");
  expect(answer).toMatchObject({ status: 503, body: "Back at {noon}\nfor $5", headers: { "x-a": "b" } });
  expect(problems).toEqual([]);
});

test("a host with no paths can redirect by either snippet", async ({ routes }) => {
  const redirect = "return 301 https://new.test$request_uri;";
  const pathless = (name: string, annotations) =>
    withNginx(name, annotations, {}, { className: "nginx", spec: { rules: [{ host: `${name}.test` }] } });
  const { problems } = await routes.serve([
    pathless("server", { "server-snippet": redirect }),
    pathless("path", { "configuration-snippet": redirect }),
    pathless("some", { "configuration-snippet": "rewrite ^/a /b redirect;", "server-snippet": "add_header A b;" }),
  ]);
  expect([await routes.status("some.test/a"), await routes.status("some.test/c")]).toEqual([302, 404]);
  for (const name of ["server", "path"])
    expect((await routes.get(`${name}.test/a?b`)).headers.location).toBe("https://new.test/a?b");
  expect(problems).toEqual([]);
});
