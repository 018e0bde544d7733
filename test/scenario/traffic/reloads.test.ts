import { once } from "node:events";
import http from "node:http";
import http2 from "node:http2";
import { WebSocket, WebSocketServer } from "ws";
import { nginxAnnotations } from "../../support/cli.ts";
import {
  certificate,
  eventually,
  expect,
  ingress,
  probe,
  service,
  slice,
  test,
  tlsSecret,
} from "../../support/index.ts";
import { causesIn } from "../../support/reloads.ts";
import { connectHttp2, metricsOf, reloadsOf, startEveryLoad, startLoad } from "../../support/traffic.ts";

const HOST = "shop.example.com";

function annotated(name: string, annotations, paths = { "/": "web" }, options = {}) {
  return ingress(name, paths, { annotations: nginxAnnotations(annotations), ...options });
}

/** Its values differ from version to version, and its kind of behaviour does not. */
function application(name: string, version: string) {
  return annotated(name, {
    "upstream-vhost": `${version}.internal`,
    "rewrite-target": `/${version}`,
    "auth-url": `http://auth.default.svc.cluster.local/${version}`,
  });
}

function canary(weight: number) {
  const annotations = { canary: "true", "canary-weight": String(weight) };
  return annotated("canary", annotations, { "/": "next" }, { host: "split.example.com" });
}

let expressions = 0;

/** An Ingress with an expression that Caddy has not compiled yet, and a URL that only it serves. */
function withExpression(namespace = "default") {
  const name = `expression${++expressions}`;
  const paths = { [`/item/[a-z]{${expressions}}$`]: { service: "web", pathType: "ImplementationSpecific" } };
  const object = annotated(name, { "use-regex": "true" }, paths, { namespace });
  return { object, url: `${name}.example.com/item/${"x".repeat(expressions)}` };
}

async function loadsCounted(cluster, cause: string): Promise<number> {
  const pattern = new RegExp(`^forecaddie_config_loads_total\\{cause="${cause}"\\} (\\d+)$`, "m");
  return Number(pattern.exec(await metricsOf(cluster))?.[1] ?? 0);
}

/** Makes a change, and expects exactly one reload for it, logged and counted with its cause. */
async function expectReload(cluster, cause: string, change: () => Promise<unknown>) {
  const causes = () => causesIn(cluster.process("sidecar").log());
  const [reloads, logged, counted] = [reloadsOf(cluster), causes().length, await loadsCounted(cluster, cause)];
  await change();
  await cluster.settled();
  await expect(probe(() => loadsCounted(cluster, cause))).toBecome(counted + 1);
  expect([reloadsOf(cluster) - reloads, causes().slice(logged)]).toEqual([1, [cause]]);
}

function changeOption(cluster) {
  return expectReload(cluster, "options", () =>
    cluster.setOptions({ trustedProxies: `192.0.2.${reloadsOf(cluster) % 256}/32` }),
  );
}

function addExpression(cluster) {
  return expectReload(cluster, "expression", () => cluster.apply(withExpression().object));
}

test("hosts, paths, backends, weights, certificates and values change with no reload and no lost request", async ({
  cluster,
}) => {
  const asked = new Set();
  const auth = service("auth", { backend: (request, response) => response.end(String(asked.add(request.url).size)) });
  await cluster.apply(auth, service("web", { pods: 2 }), service("next", { pods: 2 }));
  await cluster.apply(application("app", "one"), ingress("split", { "/": "web" }), canary(1));
  await cluster.settled();
  // A new Caddy has nothing left over from other tests, and has never seen a certificate.
  await cluster.process("caddy").kill();
  await expect(cluster.get("app.example.com/")).toBeServedBy("web");
  const reloads = reloadsOf(cluster);
  const plain = ["http://app.example.com/", "http://split.example.com/"];
  const seen = (url: string, pick) => expect(probe(async () => pick(await cluster.get(url))));
  const serial = (answer) => answer.certificate.serialNumber;
  const values = ({ echo }) => [echo.headers.host, echo.url];

  const beforeTls = startLoad(cluster, plain, { kind: "one-request", distanceMs: 60 });
  const [first, renewed] = [certificate(HOST), certificate(HOST)];
  await cluster.apply(tlsSecret("shop", first), ingress("shop", { "/": "web" }, { tls: "shop" }));
  await expect(cluster.get(`https://${HOST}/`)).toBeServedBy("web");
  expect((await beforeTls.stop()).lost).toEqual([]);

  const loads = startEveryLoad(cluster, [...plain, `https://${HOST}/cart`], { clients: 3, pauseMs: 10 });
  await loads.more(6);
  const guest = [tlsSecret("guest", "guest.example.com"), ingress("guest", { "/": "web" }, { tls: "guest" })];
  await cluster.apply(guest);
  await expect(cluster.get("https://guest.example.com/")).toBeServedBy("web");
  await cluster.apply(ingress("shop", { "/": "web", "/cart": "next" }, { tls: "shop" }));
  await expect(cluster.get(`https://${HOST}/cart`)).toBeServedBy("next");
  await cluster.apply(ingress("shop", { "/": "next", "/cart": "web" }, { tls: "shop" }));
  await expect(cluster.get(`https://${HOST}/cart`)).toBeServedBy("web");
  await cluster.apply(tlsSecret("shop", renewed));
  await seen(`https://${HOST}/`, serial).toBecome(renewed.serial);
  await cluster.apply(canary(99));
  const answers = () => Promise.all(Array.from({ length: 9 }, () => cluster.get("split.example.com/")));
  await eventually(async () => expect((await answers()).filter(({ echo }) => echo.service === "next")).toHaveLength(9));
  await cluster.apply(application("app", "two"), application("another", "three"));
  await seen("app.example.com/", values).toBecome(["two.internal", "/two"]);
  await seen("another.example.com/", values).toBecome(["three.internal", "/three"]);
  expect(asked).toEqual(new Set(["/one", "/two", "/three"]));
  await cluster.apply(ingress("shop", { "/": "next" }, { tls: "shop" }));
  await cluster.delete(guest, canary(99), application("another", "three"));
  await expect(cluster.get(`https://${HOST}/cart`)).toBeServedBy("next");
  for (const name of ["guest", "another"]) await expect(cluster.get(`${name}.example.com/`)).toAnswer(404);
  await cluster.settled();
  await loads.more(6);

  const results = Object.entries(await loads.stop());
  expect(reloadsOf(cluster)).toBe(reloads);
  for (const [client, { lost }] of results) expect(lost, client).toEqual([]);
});

test("a new expression and an option each reload once, and the drain moves keep-alive clients over", async ({
  cluster,
}) => {
  await cluster.apply(service("web", { pods: 2 }), tlsSecret("shop", HOST));
  await cluster.apply(ingress("shop", { "/": "web" }, { tls: "shop" }), ingress("plain", { "/": "web" }));
  await cluster.apply(withExpression().object);
  await cluster.settled();
  const load = startLoad(cluster, [`https://${HOST}/`, "http://plain.example.com/"], { body: "x" });
  await load.more(100);
  await addExpression(cluster);
  await changeOption(cluster);
  await load.more(100);
  expect((await load.stop()).lost).toEqual([]);
});

test("a namespace that has used up its reloads waits, and holds up no other change", async ({ cluster }) => {
  await cluster.setOptions({ reloadsPerMinute: 1 });
  const [allowed, held, other] = ["busy", "busy", "calm"].map(withExpression);
  await cluster.apply(
    ["busy", "calm"].map((namespace) => service("web", { namespace })),
    allowed.object,
  );
  await cluster.settled();
  await expect(cluster.get(allowed.url)).toBeServedBy("web");
  const reloads = reloadsOf(cluster);

  await cluster.apply(held.object);
  for (const namespace of ["calm", "busy"]) {
    await cluster.apply(ingress(namespace, { "/": "web" }, { namespace }));
    await expect(cluster.get(`${namespace}.example.com/`)).toBeServedBy("web");
  }
  expect([(await cluster.get(held.url)).status, reloadsOf(cluster)]).toEqual([404, reloads]);

  // Another namespace still has its reload, and what was waiting shares it.
  await expectReload(cluster, "expression", () => cluster.apply(other.object));
  for (const { url } of [other, held]) await expect(cluster.get(url)).toBeServedBy("web");
});

/** An HTTP/1.1 answer that the test writes piece by piece. */
async function openDownload(cluster, pending, path: string) {
  const outgoing = http.get({ host: "127.0.0.1", port: cluster.http, path, headers: { host: HOST }, agent: false });
  const [incoming] = await once(outgoing, "response");
  const stream = { received: "", incoming, backend: pending.get(path) };
  incoming
    .on("error", () => {})
    .on("data", (chunk) => {
      stream.received += chunk;
    });
  return stream;
}

async function startStreams(cluster, annotations = {}) {
  const pending = new Map();
  const pod = await cluster.pod("web", {
    backend(request, response) {
      const headers =
        request.url === "/events" ? { "content-type": "text/event-stream" } : { "content-length": 16_384 };
      pending.set(request.url, response.writeHead(200, headers));
      response.write("a".repeat(8192));
    },
  });
  new WebSocketServer({ server: pod.server }).on("connection", (peer) => peer.on("message", (data) => peer.send(data)));
  await cluster.apply(service("web"), slice("web", [pod]), ingress("shop", { "/": "web" }, { annotations }));
  await cluster.settled();
  const socket = new WebSocket(`ws://127.0.0.1:${cluster.http}/`, { headers: { host: HOST } });
  await once(socket, "open");
  const events = await openDownload(cluster, pending, "/events");
  return { socket, events, download: await openDownload(cluster, pending, "/file") };
}

test("WebSockets, event streams and slow downloads outlive reloads", async ({ cluster }) => {
  const { socket, events, download } = await startStreams(cluster);
  await changeOption(cluster);
  await changeOption(cluster);
  socket.send("still here");
  expect(String((await once(socket, "message"))[0])).toBe("still here");
  for (const stream of [events, download]) {
    stream.backend.end("b".repeat(8192));
    await once(stream.incoming, "end");
    expect(stream.received).toBe("a".repeat(8192) + "b".repeat(8192));
  }
  socket.terminate();
});

test("a two-way HTTP/2 stream with trailers, as gRPC uses, outlives reloads", async ({ cluster, onTestFinished }) => {
  const address = cluster.podAddress();
  const server = http2.createServer().on("stream", (stream) => {
    stream.respond({ ":status": 200, "content-type": "application/grpc" }, { waitForTrailers: true });
    stream.on("wantTrailers", () => stream.sendTrailers({ "grpc-status": "0" })).pipe(stream);
  });
  await once(server.listen(8080, address), "listening");
  onTestFinished(() => void server.close());
  const annotations = { "nginx.ingress.kubernetes.io/backend-protocol": "GRPC" };
  await cluster.apply(service("web"), slice("web", [address]), tlsSecret("shop", HOST));
  await cluster.apply(ingress("shop", { "/": "web" }, { tls: "shop", annotations }));
  await cluster.settled();

  const session = connectHttp2(cluster, HOST);
  const call = session.request({
    ":method": "POST",
    ":authority": HOST,
    "content-type": "application/grpc",
    te: "trailers",
  });
  const echoed = async (text) => call.write(text) && String((await once(call, "data"))[0]);
  expect(await echoed("before")).toBe("before");
  await changeOption(cluster);
  expect(await echoed("after")).toBe("after");
  expect((await once(call.end(), "trailers"))[0]["grpc-status"]).toBe("0");
  session.destroy();
});

test("no stream holds an old config for ever", async ({ cluster }) => {
  await cluster.setOptions({ streamCloseDelay: "200ms", maxResponseDuration: "2s" });
  const { socket, events } = await startStreams(cluster);
  await changeOption(cluster);
  await eventually(() => {
    events.backend.write("data: tick\n\n");
    expect([socket.readyState, events.incoming.destroyed]).toEqual([WebSocket.CLOSED, true]);
  });
});
