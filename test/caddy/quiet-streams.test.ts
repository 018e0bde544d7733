import { once } from "node:events";
import http from "node:http";
import http2 from "node:http2";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket } from "ws";
import { startCaddy } from "../support/caddy.ts";
import { expect, test } from "../support/index.ts";
import { startRoutes } from "../support/routes.ts";
import { startStreamBackends } from "../support/stream-backends.ts";

/** The silence is the input here. Caddy's idle deadlines are one minute. */
const SILENCE_MS = 63_000;

/** Backends that say "hello", then nothing until `silence` is over. */
async function startQuietBackends(silence: Promise<void>, onTestFinished) {
  const speakTwice = async (request, response) => {
    if (request.url === "/upload") return response.end(await text(request).catch(String));
    response.writeHead(200, { "content-type": "text/event-stream" }).write("hello ");
    if (request.url === "/events") await silence;
    response.end(request.url === "/events" ? "again" : await text(request).catch(String));
  };
  const [h1, h2] = [http.createServer({ keepAliveTimeout: 0 }, speakTwice), http2.createServer(speakTwice)];
  return startStreamBackends(h1, h2, onTestFinished);
}

/** What each kind of stream has delivered once it ends. */
async function quietStreams(program: string, onTestFinished) {
  const caddy = await startCaddy({}, program);
  const routes = await startRoutes(caddy);
  onTestFinished(() => Promise.all([routes.stop(), caddy.stop()]));
  const { promise: silence, resolve: endSilence } = Promise.withResolvers<void>();
  await routes.serve(await startQuietBackends(silence, onTestFinished));

  const session = http2.connect(`http://127.0.0.1:${caddy.http}`).on("error", () => {});
  const overHttp2 = (host: string, path: string, method = "GET") =>
    session.request({ ":authority": host, ":path": path, ":method": method });
  const headers = { host: "web.example.com" };
  const upload = http.request({ port: caddy.http, host: "127.0.0.1", path: "/upload", method: "POST", headers });
  const twoWay = overHttp2("rpc.example.com", "/chat", "POST");
  const socket = new WebSocket(`ws://127.0.0.1:${caddy.http}/`, { headers });
  upload.write("hello ");
  twoWay.write("and ");
  const streams = {
    events: routes.get("web.example.com/events", { timeout: 0 }).then(({ body }) => body),
    eventsOverHttp2: text(overHttp2("web.example.com", "/events")),
    upload: once(upload, "response").then(([response]) => text(response)),
    twoWay: text(twoWay),
    webSocket: once(socket, "message").then(([data]) => String(data)),
  };
  const outcomes = Promise.all(Object.entries(streams).map(async ([name, end]) => [name, await end.catch(String)]));

  await sleep(SILENCE_MS);
  endSilence();
  upload.end("again");
  twoWay.end("again");
  socket.send("hello again");
  return Object.fromEntries(await outcomes);
}

test("streams outlive a quiet minute, on the oldest Caddy and on the newest", async ({ onTestFinished }) => {
  const whole = {
    events: "hello again",
    eventsOverHttp2: "hello again",
    upload: "hello again",
    twoWay: "hello and again",
    webSocket: "hello again",
  };
  const outcomes = ["oldest-caddy", "newest-caddy"].map((program) => quietStreams(program, onTestFinished));
  expect(await Promise.all(outcomes)).toEqual([whole, whole]);
});
