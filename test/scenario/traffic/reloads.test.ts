import { once } from "node:events";
import http from "node:http";
import http2 from "node:http2";
import { WebSocket, WebSocketServer } from "ws";
import { eventually, expect, ingress, service, slice, test, tlsSecret } from "../../support/index.ts";
import { connectHttp2, reloadsOf, startLoad } from "../../support/traffic.ts";

const HOST = "shop.example.com";

async function changeRoutes(cluster, count: number) {
  for (let change = 0; change < count; change++) {
    const before = reloadsOf(cluster);
    await cluster.apply(ingress("other", { [`/${before}`]: "web" }));
    await eventually(() => expect(reloadsOf(cluster)).toBeGreaterThan(before));
  }
  await cluster.settled();
}

test("30 route changes lose no keep-alive request, over HTTP and HTTPS", async ({ cluster }) => {
  await cluster.setOptions({ reloadDrainMs: null, sslRedirect: false });
  await cluster.apply(
    service("web", { pods: 2 }),
    tlsSecret("shop", HOST),
    ingress("shop", { "/": "web" }, { tls: "shop" }),
  );
  await cluster.settled();
  const loads = ["http", "https"].map((scheme) =>
    startLoad(cluster, `${scheme}://${HOST}/`, { clients: 4, body: "x" }),
  );
  await changeRoutes(cluster, 30);
  for (const load of loads) {
    const { answered, lost } = await load.stop();
    expect(lost).toEqual([]);
    expect(answered).toBeGreaterThan(300);
  }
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
  await cluster.setOptions({ reloadDrainMs: 50 });
  const { socket, events, download } = await startStreams(cluster);
  await changeRoutes(cluster, 3);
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
  await cluster.setOptions({ reloadDrainMs: 50 });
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
  await changeRoutes(cluster, 2);
  expect(await echoed("after")).toBe("after");
  expect((await once(call.end(), "trailers"))[0]["grpc-status"]).toBe("0");
  session.destroy();
});

test("no stream holds an old config for ever", async ({ cluster }) => {
  await cluster.setOptions({ streamCloseDelay: "200ms", maxResponseDuration: "2s" });
  const { socket, events } = await startStreams(cluster);
  await changeRoutes(cluster, 1);
  await eventually(() => {
    events.backend.write("data: tick\n\n");
    expect([socket.readyState, events.incoming.destroyed]).toEqual([WebSocket.CLOSED, true]);
  });
});
