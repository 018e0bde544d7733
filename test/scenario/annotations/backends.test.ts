import { once } from "node:events";
import https from "node:https";
import { Readable } from "node:stream";
import { setTimeout as pause } from "node:timers/promises";
import grpc from "@grpc/grpc-js";
import {
  certificate,
  eventually,
  expect,
  ingress,
  secret,
  service,
  testAuthority,
  tlsSecret,
} from "../../support/index.ts";
import { test, withCaddy, withNginx } from "../../support/routes.ts";
import { startStuckListener } from "../../support/stuck-listener.ts";

function serviceAt(name: string, port: number) {
  return service(name, { port, spec: { clusterIP: "127.0.0.1" } });
}

async function startTlsBackend(onTestFinished, options) {
  const server = https.createServer(options, ({ headers, socket }, response) =>
    response.end(
      JSON.stringify({ host: headers.host, sni: socket.servername, client: socket.getPeerCertificate().subject?.CN }),
    ),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return server.address().port;
}

test("TLS to the backend, which gets the client's Host", async ({ routes, onTestFinished }) => {
  const identity = certificate(["inner.test", "web.default.svc"]);
  const port = await startTlsBackend(onTestFinished, { ...identity, requestCert: true, rejectUnauthorized: false });
  const paths = { "/": `web:${port}` };
  const client = certificate("caddy", { client: true });
  const checked = { "backend-protocol": "HTTPS", "proxy-ssl-secret": "default/trust", "proxy-ssl-verify": "on" };
  const { warnings } = await routes.serve([
    serviceAt("web", port),
    tlsSecret("all", "*.example.com"),
    secret("trust", { "ca.crt": testAuthority().cert, "tls.crt": client.cert, "tls.key": client.key }),
    withNginx("nginx", { "backend-protocol": "https" }, paths),
    withNginx("auto", { "backend-protocol": "AUTO_HTTP", "ssl-redirect": "false" }, paths, { tls: "all" }),
    withNginx("checked", checked, paths),
    withNginx("named", { ...checked, "proxy-ssl-name": "inner.test", "proxy-ssl-server-name": "on" }, paths),
    withNginx("wrong", { ...checked, "proxy-ssl-name": "other.test" }, paths),
    withNginx("passed", { "backend-protocol": "HTTPS", "ssl-passthrough": "true" }, paths, { tls: "all" }),
    withNginx("bare", { "backend-protocol": "HTTPS", "ssl-passthrough": "true" }, paths),
    withCaddy("caddy", { "backend-protocol": "HTTPS" }, paths),
    withCaddy("strict", { "backend-protocol": "https", "insecure-skip-verify": "false" }, paths),
  ]);
  const seen = async (url: string) => JSON.parse((await routes.get(url)).body);
  expect((await seen("Nginx.example.com:80/")).host).toBe("Nginx.example.com:80");
  for (const name of ["auto", "passed"])
    expect((await seen(`https://${name}.example.com/`)).host).toBe(`${name}.example.com`);
  expect((await seen("caddy.example.com/")).host).toBe("caddy.example.com");
  expect(await seen("checked.example.com/")).toMatchObject({ sni: "web.default.svc", client: "caddy" });
  expect((await seen("named.example.com/")).sni).toBe("inner.test");
  for (const name of ["wrong", "strict", "auto"]) expect(await routes.status(`${name}.example.com/`), name).toBe(502);
  expect(warnings("passed")).toEqual([expect.stringContaining("TLS ends at Caddy")]);
  expect(await routes.status("bare.example.com/")).toBe(503);
});

test("a backend's chain may have as many intermediates as the depth says", async ({ routes, onTestFinished }) => {
  const middle = certificate("Middle", { ca: true, issuer: testAuthority() });
  const own = certificate("web.default.svc", { issuer: middle });
  const port = await startTlsBackend(onTestFinished, { key: own.key, cert: own.cert + middle.cert });
  const checked = { "backend-protocol": "HTTPS", "proxy-ssl-secret": "trust", "proxy-ssl-verify": "on" };
  await routes.serve([
    serviceAt("web", port),
    secret("trust", { "ca.crt": testAuthority().cert }),
    ...["0", "1"].map((depth) =>
      withNginx(`d${depth}`, { ...checked, "proxy-ssl-verify-depth": depth }, { "/": `web:${port}` }),
    ),
  ]);
  expect([await routes.status("d0.example.com/"), await routes.status("d1.example.com/")]).toEqual([502, 200]);
});

const asIs = (bytes: Buffer) => bytes;
const CHAT = {
  path: "/test.Echo/Chat",
  requestStream: true,
  responseStream: true,
  requestSerialize: asIs,
  requestDeserialize: asIs,
  responseSerialize: asIs,
  responseDeserialize: asIs,
};

test.for(["GRPC", "GRPCS"])(
  "backend-protocol %s carries a two-way gRPC stream and its status",
  async (protocol, { routes, onTestFinished }) => {
    const server = new grpc.Server();
    const chat = (call) =>
      call
        .on("data", (bytes) => call.write(bytes))
        .on("end", () => call.emit("error", { code: grpc.status.NOT_FOUND, details: "over" }));
    server.addService({ chat: CHAT }, { chat });
    const { cert, key } = certificate("inner.test");
    const credentials =
      protocol === "GRPC"
        ? grpc.ServerCredentials.createInsecure()
        : grpc.ServerCredentials.createSsl(null, [{ cert_chain: Buffer.from(cert), private_key: Buffer.from(key) }]);
    const port = await new Promise((resolve) =>
      server.bindAsync("127.0.0.1:0", credentials, (_, bound) => resolve(bound)),
    );
    onTestFinished(() => server.forceShutdown());
    await routes.serve([
      serviceAt("web", port),
      tlsSecret("rpc", "rpc.example.com"),
      withNginx(
        "rpc",
        { "backend-protocol": protocol, "proxy-read-timeout": "60" },
        { "/test.Echo": `web:${port}` },
        { tls: "rpc" },
      ),
    ]);
    const client = new grpc.Client(
      `127.0.0.1:${routes.https}`,
      grpc.credentials.createSsl(Buffer.from(testAuthority().cert)),
      {
        "grpc.ssl_target_name_override": "rpc.example.com",
        "grpc.default_authority": "rpc.example.com",
        "grpc.enable_http_proxy": 0,
      },
    );
    onTestFinished(() => client.close());
    const call = client.makeBidiStreamRequest(CHAT.path, asIs, asIs);
    for (const word of ["one", "two"]) {
      call.write(Buffer.from(word));
      expect(String(await once(call, "data"))).toBe(word);
    }
    call.end();
    expect((await once(call, "error"))[0]).toMatchObject({ code: grpc.status.NOT_FOUND, details: "over" });
  },
);

const chunks = (count: number, size: number) =>
  Readable.from(Array.from({ length: count }, () => Buffer.alloc(size, "x")));

test("proxy-body-size, and a registry's recipe over a cluster-wide default", async ({ routes }) => {
  const registry = {
    "proxy-body-size": "0",
    "proxy-read-timeout": "600",
    "proxy-send-timeout": "600",
    "proxy-request-buffering": "off",
  };
  const { problems } = await routes.serve(
    [
      service("web"),
      ingress("plain", { "/": "web" }),
      withNginx("small", { "proxy-body-size": "2K" }),
      withNginx("registry", registry),
    ],
    { annotationDefaults: { "proxy-body-size": "1m" } },
  );
  const statuses = await Promise.all(
    [999, 2048, 2049, 10_000].map((size) => routes.status("small.example.com/", { body: "x".repeat(size) })),
  );
  expect(statuses).toEqual([200, 200, 413, 413]);
  expect(await routes.status("small.example.com/", { body: chunks(3, 1000) })).toBe(413);
  expect(
    await routes.status("plain.example.com/", {
      method: "PUT",
      headers: { "content-length": 2 ** 20 + 1, expect: "100-continue" },
    }),
  ).toBe(413);
  const upload = await routes.echo("registry.example.com/v2/blobs", { method: "PATCH", body: chunks(320, 65_536) });
  expect([upload.bodyLength, upload.headers["transfer-encoding"]]).toEqual([20 * 2 ** 20, "chunked"]);
  expect(problems).toEqual([]);
});

async function* drip(count: number) {
  for (let sent = 0; sent < count; sent++) yield await pause(400, "x");
}

test("timeouts bound a silence, not the whole exchange", async ({ routes }) => {
  const backend = (request, response) => {
    if (request.url === "/drip") Readable.from(drip(8)).pipe(response);
    if (request.url === "/stall") response.write("x");
    if (request.url === "/upload") request.resume().on("end", () => response.end());
  };
  await routes.serve([
    service("web", { backend }),
    withNginx("read", { "proxy-read-timeout": "2" }),
    withNginx("send", { "proxy-send-timeout": "1" }),
  ]);
  const [silent, dripped, uploaded, stalled, unread] = await Promise.allSettled([
    routes.status("read.example.com/silent"),
    routes.get("read.example.com/drip"),
    routes.status("read.example.com/upload", { body: Readable.from(drip(9)) }),
    routes.status("read.example.com/stall"),
    routes.status("send.example.com/deaf", { body: chunks(1000, 65_536) }),
  ]);
  expect([silent.value, dripped.value?.body, uploaded.value]).toEqual([504, "x".repeat(8), 200]);
  expect(stalled.reason?.code).toBe("ECONNRESET");
  expect(unread.value ?? unread.reason?.code).toBeOneOf([502, 504, "EPIPE", "ECONNRESET"]);
});

test("the Host that the backend gets, and edits to its redirects and cookies", async ({ routes }) => {
  const backend = ({ headers }, response) => {
    const cookies = ["a=1; Domain=.Inner.test; Path=/app/x", "b=/app; domain=inner.test.other"];
    response
      .writeHead(302, {
        location: `http://${headers.host}/next`,
        refresh: `0; url=http://${headers.host}/next`,
        "set-cookie": cookies,
      })
      .end();
  };
  await routes.serve([
    service("web", { backend }),
    withNginx("shop", {
      "upstream-vhost": "$service_name.$namespace.test:81",
      "proxy-redirect-from": "http://web.default.test:81/",
      "proxy-redirect-to": "https://$host/shop/",
      "proxy-cookie-domain": "inner.test shop.example.com",
      "proxy-cookie-path": "/app /shop",
    }),
  ]);
  expect((await routes.get("shop.example.com/")).headers).toMatchObject({
    location: "https://shop.example.com/shop/next",
    refresh: "0; url=https://shop.example.com/shop/next",
    "set-cookie": ["a=1; Domain=shop.example.com; Path=/shop/x", "b=/app; domain=inner.test.other"],
  });
});

test("a custom error backend", async ({ routes }) => {
  const backend = ({ url }, response) => response.writeHead(Number(url.slice(1, 4))).end("own");
  const custom = { "default-backend": "pages", "custom-http-errors": "403,404, 502,503" };
  await routes.serve([
    service("web", { backend }),
    service("pages"),
    service("down", { backend: false }),
    withNginx("shop", custom, { "/": "web", "/down": "down", "/gone": "gone" }),
    withNginx("shut", { ...custom, "denylist-source-range": "127.0.0.1" }),
    withNginx("unlisted", { ...custom, "custom-http-errors": "404", "denylist-source-range": "127.0.0.1" }),
    withNginx("kept", { ...custom, "disable-proxy-intercept-errors": "true" }),
    withNginx("spare", { "default-backend": "pages" }, { "/": "gone" }),
  ]);
  expect(
    await routes.echo("shop.example.com/404?x=1", { body: "sent", headers: { accept: "text/html" } }),
  ).toMatchObject({
    service: "pages",
    url: "/",
    body: "",
    headers: {
      "x-code": "404",
      "x-format": "text/html",
      "x-original-uri": "/404?x=1",
      "x-namespace": "default",
      "x-ingress-name": "shop",
      "x-service-name": "web",
      "x-service-port": "80",
    },
  });
  const codes = { "shop.example.com/down": "502", "shop.example.com/gone": "503", "shut.example.com/200": "403" };
  for (const [url, code] of Object.entries(codes)) expect((await routes.echo(url)).headers["x-code"]).toBe(code);
  expect(await routes.get("shop.example.com/500")).toMatchObject({ status: 500, body: "own" });
  expect(await routes.status("unlisted.example.com/200")).toBe(403);
  expect(await routes.get("kept.example.com/404")).toMatchObject({ status: 404, body: "own" });
  expect(await routes.echo("spare.example.com/a")).toMatchObject({ service: "pages", url: "/a" });
});

test("proxy-connect-timeout gives up on a backend that does not accept", async ({ routes, onTestFinished }) => {
  const port = await startStuckListener(onTestFinished);
  const paths = { "/": `web:${port}` };
  await routes.serve([
    serviceAt("web", port),
    withNginx("hasty", { "proxy-connect-timeout": "1" }, paths),
    ingress("patient", paths),
  ]);
  const ask = (name: string) =>
    routes.status(`${name}.example.com/`).then(
      (status) => [name, status],
      () => [],
    );
  expect(await Promise.race([ask("patient"), pause(200).then(() => ask("hasty"))])).toEqual([
    "hasty",
    expect.toBeOneOf([502, 504]),
  ]);
});

test("enable-access-log keeps an Ingress out of the log", async ({ routes }) => {
  const objects = [
    service("web"),
    withNginx("quiet", { "enable-access-log": "false" }),
    ingress("logged", { "/": "web" }),
  ];
  await routes.serve(objects, { accessLogs: true });
  for (const name of ["quiet", "logged"]) await expect(routes.get(`${name}.example.com/`)).toBeServedBy("web");
  await eventually(async () => expect(await routes.log()).toContain('"ingress":"logged"'));
  expect(await routes.log()).not.toContain('"ingress":"quiet"');
});
