// Sends the same requests to nginx and to Caddy, each with the same snippets, and compares the answers.
import { expect, onTestFinished } from "vitest";
import { service } from "../../support/builders.ts";
import { startNginx } from "../../support/nginx.ts";
import { test, withNginx } from "../../support/routes.ts";
import { CASES } from "./snippet-cases.ts";

const OWN_HEADERS = /^x-(forwarded-|real-ip|request-id|scheme|original-)/;
const only = (headers, wanted: (name: string) => boolean) =>
  Object.fromEntries(
    Object.entries(headers)
      .filter(([name]) => wanted(name))
      .sort(),
  );

function backend({ method, url, headers }, response) {
  response.writeHead(Number(/^\/status\/(\d+)/.exec(url)?.[1] ?? 200), {
    "content-type": "application/json",
    "cache-control": "private",
    ...Object.fromEntries(
      ["one", "two", "many", "powered-by", "secret-a", "secret-b"].map((it) => [`x-${it}`, "backend"]),
    ),
  });
  response.end(
    JSON.stringify({ method, url, headers: only(headers, (name) => /^x-/.test(name) && !OWN_HEADERS.test(name)) }),
  );
}

function authService({ headers }, response) {
  const asked = ["x-forwarded-host", "x-tenant", "x-gone"].map((name) => headers[name]).join();
  response.writeHead(headers["x-user"] ? 200 : 401, { "x-asked": asked, "x-name": headers["x-user"] ?? "" }).end();
}

/** The part of an answer that does not depend on which server wrote it. */
async function comparable(answering) {
  const answer = await answering.catch(({ code }) => ({ code }));
  if (!answer.status) return answer;
  const isStock = answer.body.startsWith("<html>") || ["", "404 Not Found\n"].includes(answer.body);
  const compared = /^(x-|access-control-|location$|cache-control$)/;
  const headers = only(answer.headers, (name) => compared.test(name) || (name === "content-type" && !isStock));
  return { status: answer.status, headers, body: isStock ? "" : answer.body };
}

/** One path's locations, with the directives that ingress-nginx puts before the snippet and that bear on it. */
function locations(path: string, settings, regex: boolean, addresses, id: string): string {
  const { "auth-url": auth, "denylist-source-range": deny, "allowlist-source-range": allow } = settings;
  const inside = `set $namespace default; set $service_name web; set $service_port 80;
    ${deny ? `deny ${deny};` : ""} ${allow ? `allow ${allow}; deny all;` : ""}
    ${auth ? `auth_request /_${id}; auth_request_set $auth_cookie $upstream_http_set_cookie; add_header Set-Cookie $auth_cookie;` : ""}
    proxy_set_header Host $http_host; client_max_body_size 1m;
    ${settings["configuration-snippet"] ?? ""}
    proxy_pass http://${addresses.web};`;
  const check = `location = /_${id} { internal; proxy_set_header Content-Length ""; ${settings["auth-snippet"] ?? ""}
    proxy_pass http://${addresses.auth}/check; }`;
  const matches = regex ? [`~* "^${path}"`] : path === "/" ? ["/"] : [`= ${path}`, `${path}/`];
  return [auth ? check : "", ...matches.map((match) => `location ${match} { ${inside} }`)].join("\n");
}

function server(address: string, host: string, ingresses, addresses): string {
  const regex = ingresses.some((it) => it["use-regex"]);
  const paths = ingresses.flatMap((it, n) =>
    it.paths.map((path, m) => locations(path, it, regex, addresses, `${n}-${m}`)),
  );
  const hasRoot = ingresses.some((it) => it.paths.includes("/"));
  return `server { listen ${address}; server_name ${host} ${ingresses[0]["server-alias"]?.replace(",", "") ?? ""};
    ${ingresses.find((it) => it["server-snippet"])?.["server-snippet"] ?? ""}
    ${paths.join("\n")} ${hasRoot ? "" : `location ${regex ? "~* ^/" : "/"} { }`} }`;
}

test("snippets mean what they do in nginx", async ({ routes }) => {
  const hosts = Object.entries(CASES).map(([name, { requests, others = [], paths = ["/"], ...first }], index) => {
    return { name, requests, host: `h${index}.test`, ingresses: [{ paths, ...first }, ...others] };
  });
  const [web, auth] = [service("web", { backend }), service("auth", { backend: authService })];
  const objects = hosts.flatMap(({ host, ingresses }) =>
    ingresses.map(({ paths, ...annotations }, index) => {
      const targets = Object.fromEntries(paths.map((path) => [path, "web"]));
      return withNginx(`${host}-${index}`, annotations, targets, { host, className: "nginx" });
    }),
  );
  const { problems } = await routes.serve([web, auth, ...objects]);
  expect(problems.map(({ message }) => message)).toEqual([
    expect.stringContaining("has the server-snippet of Ingress"),
    expect.stringContaining("have an allow list already"),
  ]);

  const addresses = { web: web.spec.clusterIP, auth: auth.spec.clusterIP };
  const nginx = await startNginx(
    (address) => `default_type text/html; types { text/plain txt; } port_in_redirect off;
      ${hosts.map(({ host, ingresses }) => server(address, host, ingresses, addresses)).join("\n")}`,
  );
  onTestFinished(nginx.stop);
  for (const { name, host, requests } of hosts) {
    for (const request of requests) {
      const [path, options] = [request].flat();
      const [ours, theirs] = await Promise.all([routes, nginx].map((it) => comparable(it.get(host + path, options))));
      expect.soft(ours, `${name}: ${JSON.stringify(request)}`).toEqual(theirs);
    }
  }
});
