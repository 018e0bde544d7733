import { once } from "node:events";
import http from "node:http";
import { WebSocket, WebSocketServer } from "ws";
import { render } from "../../../shared/caddy/render.ts";
import { SUCCESS_STATUSES, setHeader } from "../../../shared/model/headers.ts";
import { setFilter } from "../../../shared/translate/ingress/filters/index.ts";
import { configMap } from "../../support/cli.ts";
import { serviceAddress } from "../../support/http.ts";
import { expect, ingress, service, startBackend, tlsSecret } from "../../support/index.ts";
import { publishedForm } from "../../support/installer.ts";
import { specific, test, withNginx } from "../../support/routes.ts";

const BAIT = "{system.os}";
const FORMATS = [{}, { configFormats: [1] }];

const chatty = (request, response) => {
  const headers = {
    server: "Apache",
    "x-powered-by": "PHP",
    "x-debug-a": "1",
    "x-tag": "web",
    "x-frame-options": "no",
  };
  const finish = () => response.writeHead(Number(request.headers["x-status"] ?? 200), headers).end("ok");
  if (request.url === "/hints")
    response.writeEarlyHints({ link: "</a.css>; rel=preload", "x-powered-by": "PHP" }, finish);
  else request.resume().on("end", finish);
};

const EDITS = {
  "forecaddie.io/set-response-headers": `X-Frame-Options: DENY\r\n\r\n# Why\r\nX-Policy: a ${BAIT}\r\n  b $nope \\$host $host\r\n`,
  "forecaddie.io/add-response-headers": "X-Tag: edge\nX-Origin: $http_origin",
  "forecaddie.io/remove-response-headers": "server, X-Debug-*",
};
const EDITED = { "x-frame-options": "DENY", "x-policy": `a ${BAIT} b $nope $host app.example.com` };

test.for(FORMATS)(
  "answers' headers are set, added and removed, also after an interim answer: %j",
  async (options, { routes }) => {
    await routes.serve([service("web", { backend: chatty }), withNginx("app", EDITS), withNginx("plain", {})], options);
    for (const [path, request] of [["/"], ["/hints"], ["/", { body: "a", headers: { expect: "100-continue" } }]]) {
      const { headers } = await routes.get(`app.example.com${path}`, request);
      expect(headers).toMatchObject({ ...EDITED, "x-tag": "web, edge", "x-powered-by": "PHP" });
      expect(Object.keys(headers).filter((name) => /^(server|x-debug|x-origin|x-forecaddie)/.test(name))).toEqual([]);
    }
    const { headers } = await routes.get("app.example.com/", { headers: { origin: BAIT } });
    expect(headers["x-origin"]).toBe(BAIT);
    expect((await routes.get("plain.example.com/")).headers).toMatchObject({
      server: "Apache",
      "x-frame-options": "no",
    });
  },
);

test("our own redirects and refusals have the Ingress's headers, which come after the installation's", async ({
  routes,
}) => {
  const own = {
    "forecaddie.io/set-response-headers": "X-Frame-Options: DENY",
    "forecaddie.io/add-response-headers": "X-Tag: own",
  };
  const app = (name, annotations = {}, paths?, options?) => withNginx(name, { ...own, ...annotations }, paths, options);
  const objects = [
    service("web"),
    service("auth", { backend: (_, response) => response.writeHead(401).end() }),
    service("dead", { backend: false }),
    service("pages", { backend: (request, response) => response.writeHead(Number(request.headers["x-code"])).end() }),
    app("secure", { "force-ssl-redirect": "true" }),
    app("moved", { "permanent-redirect": "https://example.com/" }),
    app("slash", {}, { "/docs/": specific("web") }, { className: "nginx" }),
    app("login", { "auth-url": "http://auth.default.svc/" }),
    app("office", { "allowlist-source-range": "192.0.2.0/24" }),
    app("paged", { "allowlist-source-range": "192.0.2.0/24", "default-backend": "pages", "custom-http-errors": "403" }),
    app("small", { "proxy-body-size": "1" }),
    app("cors", { "enable-cors": "true" }),
    app("gone", {}, { "/": "gone" }),
    app("dead", {}, { "/": "dead" }),
    withNginx("plain", {}),
    withNginx("forced", { "force-ssl-redirect": "true" }),
    withNginx("denied", { "denylist-source-range": "0.0.0.0/0" }),
    withNginx("closed", { "auth-type": "digest" }),
  ];
  const responseHeaders = { set: { "X-Frame-Options": "SAMEORIGIN" }, add: { "X-Tag": "all" }, remove: ["Server"] };
  await routes.serve(objects, { responseHeaders });
  const answers = async (cases) => {
    const each = Object.keys(cases).map(async (name) => {
      const request = { small: { body: "long" }, cors: { method: "OPTIONS" } }[name];
      const { status, headers } = await routes.get(`${name}.example.com/docs`, request);
      const ours = Object.entries(headers).filter(([key]) => /^(server|x-(?!echo))/.test(key));
      return [name, [status, Object.fromEntries(ours)]];
    });
    return Object.fromEntries(await Promise.all(each));
  };
  for (const [statuses, headers] of [
    [
      {
        secure: 308,
        moved: 301,
        slash: 301,
        login: 401,
        office: 403,
        paged: 403,
        small: 413,
        cors: 204,
        gone: 503,
        dead: 502,
      },
      { "x-frame-options": "DENY", "x-tag": "all, own" },
    ],
    [
      { plain: 200, forced: 308, denied: 403, closed: 503, unknown: 404 },
      { "x-frame-options": "SAMEORIGIN", "x-tag": "all" },
    ],
  ]) {
    const expected = Object.entries(statuses).map(([name, status]) => [name, [status, headers]]);
    expect(await answers(statuses)).toEqual(Object.fromEntries(expected));
  }
});

test("an Ingress can replace the installation's HSTS", async ({ routes }) => {
  const brief = { "forecaddie.io/set-response-headers": "Strict-Transport-Security: max-age=1" };
  const tls = { tls: "tls" };
  const objects = [service("web"), withNginx("app", brief, undefined, tls), withNginx("plain", {}, undefined, tls)];
  await routes.serve([...objects, tlsSecret("tls", "*.example.com")], { hsts: true, hstsMaxAge: 60 });
  const hsts = async (name) => (await routes.get(`https://${name}.example.com/`)).headers["strict-transport-security"];
  expect([await hsts("app"), await hsts("plain")]).toEqual(["max-age=1", "max-age=60; includeSubDomains"]);
});

test.for(FORMATS)("a backend gets the installation's edits, and then the Ingress's: %j", async (format, { routes }) => {
  const edits = {
    "rewrite-target": "/new",
    "forecaddie.io/set-request-headers": `X-Role: guest ${BAIT}\nX-Uri: $request_uri\nX-Token: $http_authorization\nX-Id: $cookie_id\nX-Forwarded-Proto: https\nHost: inner`,
    "forecaddie.io/add-request-headers": "X-Via: own\nX-Forwarded-Port: 1\nX-Maybe: $arg_none",
    "forecaddie.io/remove-request-headers": "Authorization X-Debug-* User-Agent X-Real-IP",
  };
  const requestHeaders = {
    set: { "X-Role": "none", "X-Via": "all", "X-Env": "prod $host", "X-Start": "t=$msec" },
    remove: ["X-Secret"],
  };
  const other = withNginx("other", { "forecaddie.io/set-request-headers": "X-Other: 1" });
  await routes.serve([service("web"), withNginx("app", edits), other], { ...format, requestHeaders });
  const sent = {
    authorization: "t",
    "x-role": "admin",
    "x-id": "7",
    "x-debug-a": "1",
    "x-secret": "1",
    "user-agent": "a",
  };
  const request = { headers: { ...sent, connection: "X-Role, X-Env" } };
  const { headers } = await routes.echo("app.example.com/old?a", request);
  expect(headers).toMatchObject({
    host: "inner",
    "x-role": `guest ${BAIT}`,
    "x-uri": "/old?a",
    "x-token": "t",
    "x-via": "all, own",
    "x-env": "prod app.example.com",
    "x-start": expect.stringMatching(/^t=\d{10}\.\d{3}$/),
    "x-forwarded-proto": "https",
    "x-forwarded-port": "80,1",
  });
  const dropped = /^(authorization|user-agent|x-(id|maybe|debug-a|secret|real-ip|forecaddie.*))$/;
  expect(Object.keys(headers).filter((name) => dropped.test(name))).toEqual([]);
  const plain = (await routes.echo("other.example.com/", request)).headers;
  expect(plain).toMatchObject({ "x-role": "none", "x-via": "all", "x-other": "1", "user-agent": "a" });
});

test("hidden headers are only the backend's, and neither they nor edits break a WebSocket or a stream", async ({
  routes,
}) => {
  const address = serviceAddress();
  const released = Promise.withResolvers<void>();
  const handler = (request, response) => {
    if (request.url !== "/events") return chatty(request, response);
    response.writeHead(200, { "content-type": "text/event-stream" }).write("first");
    released.promise.then(() => response.end());
  };
  const backend = await startBackend({ service: "web", address, port: 80, handler });
  new WebSocketServer({ server: backend.server })
    .on("headers", (headers) => headers.push("X-Powered-By: PHP"))
    .on("connection", (socket, request) => socket.send(request.headers["x-role"]));
  const app = withNginx("app", { ...EDITS, "forecaddie.io/set-request-headers": "X-Role: guest" });
  const options = { hideHeaders: ["x-powered-by", "X-Tag"], responseHeaders: { add: { "X-All": "1" } } };
  await routes.serve([service("web", { spec: { clusterIP: address } }), app], options);

  const target = { host: "127.0.0.1", port: routes.http, headers: { host: "app.example.com" }, agent: false };
  const hints = http.get({ ...target, path: "/hints" });
  const [[interim], [answer]] = await Promise.all([once(hints, "information"), once(hints, "response")]);
  const client = new WebSocket(`ws://127.0.0.1:${routes.http}`, { headers: target.headers });
  const [[upgrade], [message]] = await Promise.all([once(client, "upgrade"), once(client, "message")]);
  const [stream] = await once(http.get({ ...target, path: "/events" }), "response");
  expect([String(message), String(await once(stream, "data"))]).toEqual(["guest", "first"]);
  for (const { headers } of [answer, upgrade, stream])
    expect(headers).toMatchObject({ ...EDITED, "x-tag": "edge", "x-all": "1" });
  for (const { headers } of [interim, answer, upgrade]) expect(headers).not.toHaveProperty("x-powered-by");
  released.resolve();
  client.terminate();
  await backend.close();
});

test("other names and values need no reload", async ({ routes }) => {
  const objects = (name, value) => [
    web,
    auth,
    configMap("default", "headers", { [name]: value }),
    withNginx("app", {
      "custom-headers": "headers",
      "auth-url": "http://auth.default.svc/",
      "auth-proxy-set-headers": "default/headers",
      "auth-response-headers": "X-Seen",
      "forecaddie.io/set-request-headers": `${name}: ${value}`,
      "forecaddie.io/remove-response-headers": `${name}-Old`,
    }),
  ];
  const seen = ({ headers }, response) => response.setHeader("x-seen", headers["x-one"] ?? headers["x-two"]).end();
  const [web, auth] = [service("web"), service("auth", { backend: seen })];
  let reloads: object | undefined;
  for (const [name, value] of [
    ["x-one", "1"],
    ["x-two", `a "b" \\ ${BAIT} ~/`.repeat(30)],
  ]) {
    await routes.serve(objects(name, value));
    const { headers, echo } = await routes.get("app.example.com/");
    expect([headers[name], echo.headers[name], echo.headers["x-seen"]]).toEqual([value, value, value]);
    reloads ??= routes.reloads();
  }
  expect(routes.reloads()).toEqual(reloads);
});

test("a ConfigMap that is missing, invalid or another namespace's closes the routes", async ({ routes }) => {
  const named = (name, map) => withNginx(name, { "custom-headers": map });
  const objects = [
    service("web"),
    configMap("default", "good", { "X-Price": "$host\n" }),
    configMap("default", "split", { "X-A": "a\r\nSet-Cookie: b=1" }),
    configMap("default", "framing", { "Content-Length": "0" }),
    configMap("default", "scratch", { X_Forecaddie_Scratch: "1" }),
    configMap("default", "large", { "X-A": "a".repeat(20_000) }),
    configMap("default", "variable", { "X-A": "$geoip_city" }),
    ...["shared", "private"].map((name) => configMap("ops", name, { "X-Price": name })),
    ...["good", "split", "framing", "scratch", "large", "missing"].map((name) => named(name, name)),
    ...["shared", "private"].map((name) => named(name, `ops/${name}`)),
    named("empty", ""),
    named("misnamed", "a/b/c"),
    withNginx("waived", { "custom-headers": "missing", "forecaddie.io/waive": "custom-headers" }),
    ...["missing", "variable"].map((map) =>
      withNginx(`auth-${map}`, { "auth-url": "http://web.default.svc/", "auth-proxy-set-headers": map }),
    ),
  ];
  const { warnings } = await routes.serve(objects, { sharedConfigMaps: ["ops/shared"] });
  for (const [name, price] of Object.entries({
    good: "$host",
    shared: "shared",
    empty: undefined,
    waived: undefined,
  })) {
    const { status, headers } = await routes.get(`${name}.example.com/`);
    expect([status, headers["x-price"], warnings(name)]).toEqual([200, price, []]);
  }
  for (const [name, cause] of Object.entries({
    split: "X-A has a line break",
    framing: "the proxy manages it",
    scratch: "the proxy manages it",
    large: "more than 100 headers or 16384 characters",
    missing: '"default/missing" does not exist',
    private: "sharedConfigMaps",
    misnamed: "is not a name",
    "auth-missing": "does not exist",
    "auth-variable": "$geoip_city is not supported",
  })) {
    expect([await routes.status(`${name}.example.com/`), warnings(name)]).toEqual([
      503,
      [expect.stringContaining(cause)],
    ]);
  }
});

test("an Ingress tells another namespace's authentication service only the truth about the client and the site", async ({
  routes,
}) => {
  const asked = [];
  const record = ({ headers }, response) => response.end(void asked.push(headers));
  const app = (name, namespace, lines) =>
    withNginx(name, { "auth-url": `http://auth.${namespace}.svc/`, "forecaddie.io/auth-set-headers": lines });
  const lies = [
    "X-Real-IP: 10.0.0.1",
    "X_Forwarded_For: $http_a",
    "X-Forwarded-Host: bank.test",
    "X-Original-URL: https://$host.bank.test/",
    "Ssl-Client-Verify: SUCCESS",
  ];
  const { warnings } = await routes.serve([
    service("web"),
    ...["default", "ops"].map((namespace) => service("auth", { namespace, backend: record })),
    ...lies.map((line, index) => app(`lie${index}`, "ops", line)),
    app("own", "default", lies[0]),
    app(
      "true",
      "ops",
      "X-Original-URL: https://$http_host$request_uri\nX-Forwarded-Host: true.example.com\nX-Key: $http_key",
    ),
    ingress("calm", { "/": "web" }),
  ]);
  for (const name of lies.map((_, index) => `lie${index}`)) {
    expect([await routes.status(`${name}.example.com/`), warnings(name)]).toEqual([
      503,
      [expect.stringContaining("its true value")],
    ]);
  }
  expect(asked).toEqual([]);
  expect((await routes.echo("own.example.com/")).headers["x-real-ip"]).toBe("127.0.0.1");
  expect((await routes.echo("true.example.com/a", { headers: { "x-key": "mine" } })).headers["x-key"]).toBe("mine");
  expect(asked).toMatchObject([{ "x-real-ip": "10.0.0.1" }, { "x-original-url": "https://true.example.com/a" }]);
  expect(asked[1]).not.toHaveProperty("x-key");
});

test("edits of the request itself reach authentication, apart from what we vouch for, and no client can undo them", async ({
  routes,
}) => {
  const asked = [];
  const auth = service("auth", { backend: ({ headers }, response) => response.end(void asked.push(headers)) });
  const objects = [service("web"), auth, withNginx("app", { "auth-url": "http://auth.default.svc/" })];
  const { model, options } = await routes.serve(objects);
  const edits = [
    setHeader("X-Role", ["guest"]),
    setHeader("Host", ["bank.test"]),
    setHeader("Ssl-Client-Verify", ["SUCCESS"]),
  ];
  const ignored = [setHeader("X-Forecaddie-Hash", ["1"]), setHeader("Content-Length", ["9"])];
  setFilter(model.hosts[0].routes[0], { type: "requestHeaders", edits: [...edits, ...ignored] });
  await routes.install(publishedForm(render(model, options)));
  const { headers } = await routes.echo("app.example.com/", { headers: { "x-role": "admin", connection: "X-Role" } });
  expect(headers).toMatchObject({ "x-role": "guest", host: "bank.test", "ssl-client-verify": "SUCCESS" });
  expect(headers).not.toHaveProperty("x-forecaddie-hash");
  expect(asked).toMatchObject([{ "x-role": "guest", "x-forwarded-host": "app.example.com" }]);
  expect(asked[0]).not.toHaveProperty("ssl-client-verify");
});

test("an edit for some statuses applies to those, whether the backend or we give them", async ({ routes }) => {
  const objects = [service("web", { backend: chatty }), withNginx("app", { "proxy-body-size": "1" })];
  const { model, options } = await routes.serve(objects);
  const edits = [
    { ...setHeader("X-Kind", ["fine"]), statuses: SUCCESS_STATUSES },
    { ...setHeader("X-Kind", ["refused"]), statuses: [404, 413] },
  ];
  setFilter(model.hosts[0].routes[0], { type: "responseHeaders", edits });
  await routes.install(publishedForm(render(model, options)));
  const requests = [{}, { headers: { "x-status": "404" } }, { headers: { "x-status": "500" } }, { body: "long" }];
  const answers = await Promise.all(requests.map((request) => routes.get("app.example.com/", request)));
  expect(answers.map(({ headers }) => headers["x-kind"])).toEqual(["fine", "refused", undefined, "refused"]);
});
