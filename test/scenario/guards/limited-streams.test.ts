// What passes a route with a limit, and the limit on open requests.
import { once } from "node:events";
import http2 from "node:http2";
import { Readable } from "node:stream";
import { WebSocket, WebSocketServer } from "ws";
import { serviceAddress, startBackend } from "../../support/http.ts";
import { expect, probe, service, tlsSecret } from "../../support/index.ts";
import { test, withNginx } from "../../support/routes.ts";
import { connectHttp2, startLoad } from "../../support/traffic.ts";

const HOST = "shop.example.com";
const SHOP = `${HOST}/`;
const GENEROUS = [{ "limit-rps": "100000" }, { "limit-connections": "100" }];

test.for(GENEROUS)("bodies reach the backend whole, with %j", async (limit, { routes }) => {
  await routes.serve([service("web"), withNginx("shop", limit)]);
  const large = "x".repeat(3_000_000);
  const requests = [
    [{ body: large }, large.length],
    [{ body: large, headers: { expect: "100-continue" } }, large.length],
    [{ body: Readable.from(["chun", "ked"]) }, 7],
    [{ method: "GET", body: "query", headers: { "content-length": 5 } }, 5],
  ];
  for (const [options, bodyLength] of requests) {
    const echo = await routes.echo(SHOP, options);
    expect(echo).toMatchObject({ method: options.method ?? "POST", url: "/", bodyLength, headers: { host: HOST } });
    expect(echo.headers.question).toBeUndefined();
  }
});

test.for(GENEROUS)(
  "a two-way gRPC stream and its trailers pass, with %j",
  async (limit, { routes, onTestFinished }) => {
    const clusterIP = serviceAddress();
    const server = http2.createServer().on("stream", (stream) => {
      stream.respond({ ":status": 200, "content-type": "application/grpc" }, { waitForTrailers: true });
      stream.on("wantTrailers", () => stream.sendTrailers({ "grpc-status": "0" })).pipe(stream);
    });
    await once(server.listen(80, clusterIP), "listening");
    const shop = withNginx("shop", { ...limit, "backend-protocol": "GRPC" }, undefined, { tls: "shop" });
    await routes.serve([service("web", { spec: { clusterIP } }), tlsSecret("shop", HOST), shop]);
    const session = connectHttp2(routes, HOST);
    onTestFinished(() => [session.destroy(), server.close()]);
    const call = session.request({ ":method": "POST", ":authority": HOST, te: "trailers" });
    for (const word of ["one", "two"]) {
      call.write(word);
      expect(String(await once(call, "data"))).toBe(word);
    }
    expect((await once(call.end(), "trailers"))[0]["grpc-status"]).toBe("0");
  },
);

test("a WebSocket passes, and counts as open until it is closed", async ({ routes, onTestFinished }) => {
  const backend = await startBackend({ service: "web", address: serviceAddress(), port: 80 });
  onTestFinished(backend.close);
  new WebSocketServer({ server: backend.server }).on("connection", (peer) => peer.on("message", (m) => peer.send(m)));
  const shop = withNginx("shop", { "limit-rps": "1000", "forecaddie.io/concurrent-requests": "1" });
  await routes.serve([service("web", { spec: { clusterIP: backend.address } }), shop]);
  const socket = new WebSocket(`ws://127.0.0.1:${routes.http}/`, { headers: { host: HOST } });
  await once(socket, "open");
  expect(await routes.status(SHOP)).toBe(503);
  socket.send("hello");
  expect(String((await once(socket, "message"))[0])).toBe("hello");
  socket.close();
  await expect(routes.get(SHOP)).toBeServedBy("web");
});

test("limit-connections admits that many at once, however their requests end", async ({ routes }) => {
  const held = [];
  const web = service("web", { backend: ({ url }, response) => (url === "/" ? response.end() : held.push(response)) });
  await routes.serve([web, withNginx("shop", { "limit-connections": "3" })], { connectionLimitStatus: 429 });
  const endings = [
    (response) => response.end(),
    (response) => response.destroy(),
    (response) => response.write("half", () => response.destroy()),
    (_, clients) => clients.abort(),
  ];
  for (const end of endings) {
    const [clients, statuses] = [new AbortController(), []];
    const ask = async () => statuses.push(await routes.status(`${SHOP}slow`, { body: "once", signal: clients.signal }));
    const all = Promise.allSettled(Array.from({ length: 8 }, ask));
    await expect(probe(() => [held.length, statuses])).toBecome([3, [429, 429, 429, 429, 429]]);
    expect(await routes.status(SHOP, { localAddress: "127.0.0.2" })).toBe(200);
    for (const response of held.splice(0)) end(response, clients);
    await all;
  }
  await expect(routes.get(SHOP)).toAnswer(200);
});

test("clients that keep within a limit are never refused, and no question goes to the backend", async ({ routes }) => {
  const backend = (request, response) => response.writeHead(request.headers.question ? 500 : 200).end("ok");
  await routes.serve([
    service("web", { backend }),
    withNginx("shop", { "limit-connections": "8", "limit-rps": "9999" }),
  ]);
  const load = startLoad(routes, `http://${SHOP}`, { clients: 8 });
  await load.more(600);
  expect((await load.stop()).lost).toEqual([]);
});
