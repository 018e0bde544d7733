import { once } from "node:events";
import http from "node:http";
import { hashSync } from "bcryptjs";
import { eventually, expect, ingress, secret, service, tlsSecret } from "../../support/index.ts";
import { test, withNginx } from "../../support/routes.ts";

/** The log's entry for a request, which it finds by the field `at`. */
const entryAt = (routes, at: string) =>
  eventually(() => JSON.parse(new RegExp(`^.*"at":"${at}".*$`, "m").exec(routes.log())[0]));

const named = (...names: string[]) => Object.fromEntries(names.map((name) => [name, `$${name}`]));

test("the log has the chosen fields, and no others", async ({ routes }) => {
  const backend = (request, response) =>
    request.resume().on("end", () => response.writeHead(201, { "x-cache": "HIT", "content-length": 5 }).end("hello"));
  const objects = [
    ...[service("web", { backend }), service("next", { backend }), tlsSecret("shop", "shop.example.com")],
    secret("users", { auth: `ann:${hashSync("sesame", 4)}` }),
    withNginx("shop", { "auth-type": "basic", "auth-secret": "users", "rewrite-target": "/new" }, undefined, {
      tls: "shop",
    }),
    withNginx("next", { canary: "true", "canary-weight": "100" }, { "/": "next" }, { host: "shop.example.com" }),
  ];
  const expected = {
    time_iso8601: expect.stringMatching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\+00:00$/),
    time_local: expect.stringMatching(/^\d\d\/\w{3}\/\d{4}:\d\d:\d\d:\d\d [-+]\d{4}$/),
    msec: expect.stringMatching(/^\d{10}\.\d{3}$/),
    ...{ status: 201, body_bytes_sent: 5, request_length: 3, request_time: expect.any(Number) },
    ...{ req_id: "id-1", remote_addr: "192.0.2.7", remote_port: expect.stringMatching(/^\d+$/), remote_user: "ann" },
    ...{ proxy_protocol_addr: "127.0.0.1", proxy_add_x_forwarded_for: "192.0.2.7, 127.0.0.1" },
    ...{ server_addr: "127.0.0.1", server_port: "443", server_protocol: "HTTP/1.1", scheme: "https" },
    ...{ request: "POST /cart?q=1 HTTP/1.1", request_method: "POST", request_uri: "/cart?q=1", uri: "/cart" },
    ...{ args: "q=1", is_args: "?", arg_q: "1", host: "shop.example.com", http_host: "Shop.example.com" },
    ...{ content_length: "3", content_type: "", http_user_agent: '{env.HOME} "$host"', http_referer: "" },
    ...{ ssl_protocol: "TLSv1.3", ssl_cipher: expect.stringMatching(/^TLS_/), ssl_client_s_dn: "" },
    ...{ namespace: "default", ingress_name: "shop", service_name: "web", service_port: "80" },
    ...{ proxy_upstream_name: "default-web-80", proxy_alternative_upstream_name: "default-next-80" },
    ...{
      upstream_status: "201",
      upstream_response_length: "5",
      upstream_http_x_cache: "HIT",
      sent_http_x_cache: "HIT",
    },
    ...{ upstream_response_time: expect.any(Number), upstream_header_time: expect.any(Number) },
    ...{ http_authorization: "REDACTED", http_cookie: "REDACTED", cookie_session: "REDACTED" },
    opentelemetry_trace_id: expect.stringMatching(/^[\da-f]{32}$/),
  };
  // biome-ignore lint/suspicious/noTemplateCurlyInString: this is nginx's way to end a variable's name.
  const more = { at: "$uri", "@url": "{$scheme}://${host}_", fixed: "host", empty: "" };
  const accessLogFields = { ...named(...Object.keys(expected), "upstream_addr"), ...more };
  const options = {
    accessLogs: true,
    accessLogFields,
    trustedProxies: "127.0.0.1",
    tracingEndpoint: "http://127.0.0.1",
  };
  await routes.serve(objects, options);
  const headers = {
    ...{ "x-request-id": "id-1", "x-forwarded-for": "192.0.2.7", "user-agent": '{env.HOME} "$host"' },
    ...{ cookie: "session=hush", authorization: `Basic ${btoa("ann:sesame")}` },
  };
  await routes.get("https://Shop.example.com/cart?q=1", { headers, body: "abc" });
  expect(await entryAt(routes, "/cart")).toEqual({
    ...expected,
    ...{ upstream_addr: `${objects[1].spec.clusterIP}:80`, at: "/cart", "@url": "{https}://shop.example.com_" },
    ...{ fixed: "host", empty: "" },
  });

  await routes.serve(objects, { ...options, accessLogCredentials: true });
  await routes.get("https://shop.example.com/told", { headers });
  expect(await entryAt(routes, "/told")).toMatchObject({ cookie_session: "hush", http_cookie: "session=hush" });
});

test("requests that fail, are blocked or are abandoned are logged, and skipped URIs are not", async ({ routes }) => {
  const endless = (_, response) => response.writeHead(200).write("...");
  const objects = [
    ...[service("web"), service("dead", { backend: false }), service("endless", { backend: endless })],
    ingress("shop", { "/": "web", "/endless": "endless" }),
    withNginx("checked", { "auth-url": "http://web.default.svc/" }, { "/": "dead" }),
  ];
  const accessLogFields = { at: "$request_uri", ...named("status", "ingress_name", "upstream_status") };
  const options = { accessLogs: true, accessLogFields, accessLogSkip: "/healthz, ~^/probe/", blockUserAgents: "bot" };
  await routes.serve(objects, options);
  for (const path of ["/healthz", "/probe/1"]) expect(await routes.outcome(`shop.example.com${path}`)).toBe("web");
  await routes.get("checked.example.com/failed");
  await routes.get("shop.example.com/blocked", { headers: { "user-agent": "bot" } });
  await routes.get("other.test/unknown");
  const target = { host: "127.0.0.1", port: routes.http, path: "/endless", headers: { host: "shop.example.com" } };
  (await once(http.get(target), "response"))[0].destroy();

  for (const [at, status, ingress_name] of [
    ["/failed", 502, "checked"],
    ["/blocked", 403, "shop"],
    ["/unknown", 404, ""],
  ]) {
    expect(await entryAt(routes, at)).toEqual({ at, status, ingress_name, upstream_status: "" });
  }
  expect(await entryAt(routes, "/endless")).toMatchObject({ status: 200, ingress_name: "shop" });
  expect(routes.log()).not.toMatch(/"at":"\/(healthz|probe)/);
});
