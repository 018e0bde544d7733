import { once } from "node:events";
import http from "node:http";
import http2 from "node:http2";
import { buffer } from "node:stream/consumers";
import zlib from "node:zlib";
import { WebSocket } from "ws";
import { expect, ingress, service } from "../../support/index.ts";
import { test, withNginx } from "../../support/routes.ts";
import { startStreamBackends } from "../../support/stream-backends.ts";

const PAGE = "All work and no play. ".repeat(200);
const DECODERS = { gzip: zlib.gunzipSync, zstd: zlib.zstdDecompressSync };

/** Answers with the status, size and headers that the query asks for. */
function obliging(request, response) {
  const { status = 200, size, ...headers } = Object.fromEntries(new URL(request.url, "http://web").searchParams);
  if (request.headers["if-none-match"]?.endsWith('"v1"')) return response.writeHead(304).end();
  const body = PAGE.slice(0, size);
  response.writeHead(Number(status), { "content-type": "text/html", "content-length": body.length, ...headers });
  response.end(body);
}

async function open(routes, url: string, headers = {}) {
  const { host, pathname, search } = new URL(`http://${url}`);
  const all = { host, "accept-encoding": "gzip, br, zstd", ...headers };
  const options = { host: "127.0.0.1", port: routes.http, path: pathname + search, headers: all, agent: false };
  return (await once(http.get(options), "response"))[0];
}

/** The encoding that the answer came in, once its body has been checked. */
async function encodingOf(routes, url: string, headers = {}) {
  const response = await open(routes, url, headers);
  const encoding = response.headers["content-encoding"];
  const bytes = await buffer(response);
  expect(String(DECODERS[encoding]?.(bytes) ?? bytes), url).toBe(PAGE.slice(0, /size=(\d+)/.exec(url)?.[1]));
  return encoding ?? "none";
}

test("`compression: true` gives text in the encoding that the client prefers", async ({ routes }) => {
  const objects = [service("web", { backend: obliging }), ingress("shop", { "/": "web" })];
  await routes.serve(objects);
  expect(await encodingOf(routes, "shop.example.com/")).toBe("none");
  await routes.serve(objects, { compression: true });
  for (const [accepted, encoding] of [
    ["gzip, br, zstd", "zstd"],
    ["gzip", "gzip"],
    ["zstd;q=0.5, gzip", "gzip"],
    ["br", "none"],
    ["", "none"],
  ]) {
    expect(await encodingOf(routes, "shop.example.com/", { "accept-encoding": accepted }), accepted).toBe(encoding);
  }
  for (const [query, encoding] of [
    ["content-type=application/json; charset=utf-8", "zstd"],
    ["content-type=application/problem%2Bjson&status=404", "zstd"],
    ["size=512", "zstd"],
    ["size=511", "none"],
    ["content-type=image/png", "none"],
    ["content-encoding=br", "br"],
    ["cache-control=no-transform", "none"],
    ["status=206&content-range=bytes 0-4399/9000", "none"],
  ]) {
    expect(await encodingOf(routes, `shop.example.com/?${query}`), query).toBe(encoding);
  }

  const { headers } = (await open(routes, 'shop.example.com/?etag="v1"')).resume();
  expect(headers).toMatchObject({ etag: 'W/"v1"', vary: "Accept-Encoding" });
  expect((await open(routes, "shop.example.com/", { "if-none-match": headers.etag })).statusCode).toBe(304);
  expect(await routes.get("shop.example.com/", { method: "HEAD" })).toMatchObject({ status: 200, body: "" });
});

test("options choose the types and the least size, and an Ingress can depart from the switch", async ({ routes }) => {
  const objects = [
    service("web", { backend: obliging }),
    service("errors", { backend: (_, response) => response.writeHead(404).end("sorry") }),
    withNginx("shop", { "custom-http-errors": "404", "default-backend": "errors" }),
    withNginx("on", { "forecaddie.io/compression": "true" }),
    withNginx("snippet", { "configuration-snippet": "gzip off;" }),
    withNginx("off", { "forecaddie.io/compression": "False" }),
  ];
  const encodings = (...urls: string[]) =>
    Promise.all(urls.map((url) => encodingOf(routes, url.replace("/", ".example.com/"))));
  await routes.serve(objects, { compression: true, compressionTypes: "Text/HTML image/*", compressionMinSize: 20 });
  expect(await encodings("shop/?size=20", "shop/?content-type=image/bmp", "on/")).toEqual(Array(3).fill("zstd"));
  expect(await encodings("shop/?size=19", "shop/?content-type=text/css", "off/", "snippet/")).toEqual(
    Array(4).fill("none"),
  );
  expect((await routes.get("shop.example.com/?status=404")).body).toBe("sorry");
  await routes.serve(objects);
  expect(await encodings("shop/", "on/", "off/")).toEqual(["none", "zstd", "none"]);
});

test("no stream is held back, by compression, tracing or the log", async ({ routes, onTestFinished }) => {
  // The backends send only their headers. Each further piece is sent once the client has the one before.
  const answers = [];
  const start = (request, response) => {
    response.writeHead(200, { "content-type": request.url.slice(1) }).flushHeaders();
    request.resume();
    answers.push(response);
  };
  const [h1, h2] = [http.createServer(start), http2.createServer(start)];
  const objects = await startStreamBackends(h1, h2, onTestFinished);
  const log = { accessLogs: true, accessLogFields: { status: "$upstream_status" } };
  const tracing = { tracingEndpoint: "http://127.0.0.1:4317" };
  await routes.serve(objects, { compression: true, compressionTypes: "*", ...log, ...tracing });
  const converse = async (received, pieces: string[]) => {
    for (const piece of pieces) {
      answers.at(-1).write(piece);
      expect(String((await once(received, "data"))[0])).toBe(piece);
    }
  };

  const events = await open(routes, "web.example.com/text/event-stream");
  await converse(events, ["data: 1\n\n", "data: 2\n\n"]);
  answers.at(-1).end();

  // Before 2.11.7, the headers of an answer that may be compressed wait for its first chunk.
  const isOld = routes.version !== "2.11.8";
  const opening = open(routes, "web.example.com/application/json", { "accept-encoding": "gzip" });
  await expect.poll(() => answers.length).toBe(2);
  if (!isOld) await opening;
  answers.at(-1).write(PAGE);
  const chunked = await opening;
  expect([chunked.headers["content-encoding"], chunked.headers.incremental]).toEqual(["gzip", undefined]);
  const unzipped = chunked.pipe(zlib.createGunzip());
  expect(String((await once(unzipped, "data"))[0])).toBe(PAGE);
  await converse(unzipped, ["{}", "[]"]);
  answers.at(-1).end();

  const session = http2.connect(`http://127.0.0.1:${routes.http}`);
  onTestFinished(() => session.destroy());
  const call = session.request({
    ...{ ":authority": "rpc.example.com", ":path": "/application/grpc", ":method": "POST" },
    ...{ te: "trailers", "accept-encoding": "gzip" },
  });
  const trailers = [];
  await once(
    call.on("trailers", (headers) => trailers.push(headers)),
    "response",
  );
  await converse(call, [PAGE, "more"]);
  call.end();
  answers.at(-1).addTrailers({ "grpc-status": "5" });
  answers.at(-1).end();
  await expect.poll(() => trailers).toMatchObject([{ "grpc-status": "5" }]);

  const headers = { host: "web.example.com", "accept-encoding": "gzip" };
  const socket = new WebSocket(`ws://127.0.0.1:${routes.http}/`, { headers });
  onTestFinished(() => socket.terminate());
  await once(socket, "open");
  socket.send("hello");
  expect(String((await once(socket, "message"))[0])).toBe("hello");
});
