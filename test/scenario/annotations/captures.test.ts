import { expect, service } from "../../support/index.ts";
import { specific, test, withNginx } from "../../support/routes.ts";

const TENANT = { "/(t[0-9]+)/(.*)": specific("web") };
const ANY = { "/go(.*)": specific("web") };
const regex = (name: string, annotations, paths = TENANT) =>
  withNginx(name, { "use-regex": "true", ...annotations }, paths);
const toLogin = (_, response) =>
  response.writeHead(302, { location: "/login", refresh: "0; url=/login", "set-cookie": "a=1; Path=/" }).end();

test.for([2, 1])("in format %i, captures work wherever nginx expands them", async (format, { routes }) => {
  const { problems } = await routes.serve(
    [
      service("web"),
      service("login", { backend: toLogin }),
      service("auth", { backend: (_, response) => response.writeHead(401).end() }),
      regex(
        "edit",
        { "proxy-redirect-from": "/", "proxy-redirect-to": "/$1/", "proxy-cookie-path": "/ /$1/" },
        { "/(t[0-9]+)/(.*)": specific("login") },
      ),
      regex("headers", { "x-forwarded-prefix": "/$1$3", "upstream-vhost": "$1.internal", "rewrite-target": "/$2" }),
      regex("moved", { "permanent-redirect": "https://$1.example.org/$2$is_args$args" }),
      regex("rewritten", { "rewrite-target": "https://$1.example.org/$2" }),
      regex("guarded", { "auth-url": "http://auth.default.svc/", "auth-signin": "https://id.test/$1?rd=x" }),
      withNginx("text", { "temporal-redirect": "https://example.org/a$1" }),
    ],
    { configFormats: [format] },
  );
  expect(problems).toEqual([]);
  await expect(routes.get("edit.example.com/t7/x")).toAnswer(302, {
    location: "/t7/login",
    refresh: "0; url=/t7/login",
    "set-cookie": ["a=1; Path=/t7/"],
  });
  expect(await routes.echo("headers.example.com/t7/x")).toMatchObject({
    url: "/x",
    headers: { "x-forwarded-prefix": "/t7", host: "t7.internal" },
  });
  const locations = {
    "moved.example.com/t7/a/b?c=1": "https://t7.example.org/a/b?c=1",
    "rewritten.example.com/t7/a/b?c=1": "https://t7.example.org/a/b?c=1",
    "guarded.example.com/t7/x": "https://id.test/t7?rd=x",
    "text.example.com/x": "https://example.org/a",
  };
  for (const [url, location] of Object.entries(locations))
    expect((await routes.get(url)).headers.location, url).toBe(location);
});

test("what a client puts into a capture stays one piece of a path", async ({ routes }) => {
  await routes.serve([
    service("web"),
    service("login", { backend: toLogin }),
    regex("headers", { "x-forwarded-prefix": "$1", "rewrite-target": "$1" }, ANY),
    regex("moved", { "permanent-redirect": "/$1" }, ANY),
    regex(
      "edit",
      { "proxy-redirect-from": "/", "proxy-redirect-to": "/$1/", "proxy-cookie-path": "/ $1" },
      { "/go(.*)": specific("login") },
    ),
  ]);
  const odd = "/a%0D%0AX:%20b%3F%23%25%241%3BDomain=x%5C";
  const { headers, url } = await routes.echo(`headers.example.com/go${odd}`);
  expect([headers["x-forwarded-prefix"], decodeURIComponent(url)]).toEqual([odd, decodeURIComponent(odd)]);
  expect((await routes.echo("headers.example.com/go/%7Benv.HOME%7D")).headers["x-forwarded-prefix"]).toBe(
    "/{env.HOME}",
  );
  await expect(routes.get(`edit.example.com/go${odd}`)).toAnswer(302, {
    location: `${odd}/login`,
    "set-cookie": [`a=1; Path=${odd}`],
  });
  await expect(routes.get("edit.example.com/go")).toAnswer(302, { location: "/login" });
  await expect(routes.get("moved.example.com/go/other.test")).toAnswer(301, {
    location: "http://moved.example.com//other.test",
  });
});

test("a client cannot choose what the authentication service is asked", async ({ routes }) => {
  const { warnings } = await routes.serve([service("web"), regex("shop", { "auth-url": "http://web.default.svc/$2" })]);
  expect(await routes.status("shop.example.com/t7/healthz")).toBe(503);
  expect(warnings("shop")).toEqual([expect.stringContaining("captures")]);
});

test("redirects and cookies are edited by expressions, variables and quoted words too", async ({ routes }) => {
  const backend = (request, response) => response.writeHead(302, JSON.parse(request.headers["x-answer"])).end();
  const redirect = (from: string, to: string) => ({ "proxy-redirect-from": from, "proxy-redirect-to": to });
  const [secure, port] = [redirect("~^http://([^/]+)/(.*)$", "https://$1/$2$3"), redirect("~*A:\\d{4}(/.*)", "/$1")];
  const cases = [
    [secure, "location", "http://a.test/$1/b", "https://a.test/$1/b"],
    [secure, "location", "/x?to=http://a.test/b", "/x?to=http://a.test/b"],
    [secure, "refresh", "0; URL=http://a.test/b", "0; URL=https://a.test/b"],
    [port, "location", "http://a:8080/b", "/b"],
    [port, "location", "http://a:80/b", "http://a:80/b"],
    [redirect("~\\{(a)\\}", "/{$1}$"), "location", "/{a}", "/{a}$"],
    [redirect("http://$host/", "$scheme://$host/$/"), "location", "http://HOST/b", "http://HOST/$/b"],
    [redirect("http://$host/", "/app/"), "location", "http://other.test/b", "http://other.test/b"],
    [{ "proxy-cookie-path": "~*^/.* /" }, "set-cookie", "a=/1; Path=/x/y; Secure", "a=/1; Path=/; Secure"],
    [{ "proxy-cookie-path": "~^/x([^/]*)$ /y$1" }, "set-cookie", "a=1; path=/x1; Secure", "a=1; path=/y1; Secure"],
    [{ "proxy-cookie-path": '/ "/; SameSite=Strict"' }, "set-cookie", "a=1; Path=/", "a=1; Path=/; SameSite=Strict"],
    [
      { "proxy-cookie-domain": "~^(.+)\\.svc$ $1.test" },
      "set-cookie",
      "a=1; Domain=b.SVC; Path=/",
      "a=1; Domain=b.test; Path=/",
    ],
    [{ "proxy-cookie-domain": "~.* $host" }, "set-cookie", "a=1; Path=/", "a=1; Path=/"],
  ];
  const { problems } = await routes.serve([
    service("web", { backend }),
    ...cases.map(([annotations], n) => withNginx(`e${n}`, annotations)),
  ]);
  expect(problems).toEqual([]);
  for (const [n, [, name, ...texts]] of cases.entries()) {
    const [sent, expected] = texts.map((text) => text.replace("HOST", `e${n}.example.com`));
    const { headers } = await routes.get(`e${n}.example.com/`, {
      headers: { "x-answer": JSON.stringify({ [name]: sent }) },
    });
    expect(String(headers[name]), sent).toBe(expected);
  }
});
