import { once } from "node:events";
import http from "node:http";
import http2 from "node:http2";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket, WebSocketServer } from "ws";
import { listen } from "../../infra/local/ports.ts";
import { startCaddy } from "../support/caddy.ts";
import { expect, freePort, ingress, service, test } from "../support/index.ts";
import { startRoutes } from "../support/routes.ts";

/** Time is the input here. The timeout is 2 s. */
const [PAUSE_MS, SILENCE_MS] = [500, 4000];

async function backend(request, response) {
  const body = await text(request).catch(() => undefined);
  if (body === undefined) return;
  if (request.url === "/download") response.write("wait ");
  if (request.url !== "/") await sleep(SILENCE_MS);
  response.end(`got ${body}`);
}

async function outcomesOn(program: string, onTestFinished) {
  const caddy = await startCaddy({}, program);
  const routes = await startRoutes(caddy);
  const [server, port] = [http.createServer(backend), await freePort()];
  new WebSocketServer({ server }).on("connection", (socket) => socket.on("message", (data) => socket.send(data)));
  await listen(server, port);
  onTestFinished(() => Promise.all([routes.stop(), caddy.stop(), server.close()]));
  const objects = [service("web", { port, spec: { clusterIP: "127.0.0.1" } }), ingress("web", { "/": `web:${port}` })];
  await routes.serve(objects, { clientBodyTimeout: "2s" });

  const host = "web.example.com";
  const session = http2.connect(`http://127.0.0.1:${caddy.http}`).on("error", () => {});
  const clients = {
    h1: (path: string) => {
      const request = http.request({ port: caddy.http, host: "127.0.0.1", path, method: "POST", headers: { host } });
      return [request, once(request, "response").then(([response]) => text(response))];
    },
    h2: (path: string) => {
      const stream = session.request({ ":authority": host, ":path": path, ":method": "POST" });
      return [stream, text(stream)];
    },
  };
  const send = async (client, path: string, pauses: number[]) => {
    const [request, answer] = client(path);
    const outcome = answer.catch(() => "").then((body: string) => body || "cut off");
    request.on("error", () => {});
    for (const pause of pauses) await sleep(pause, request.write("."));
    request.end("!");
    return outcome;
  };
  const socket = new WebSocket(`ws://127.0.0.1:${caddy.http}/`, { headers: { host } });
  const webSocket = sleep(SILENCE_MS).then(async () => {
    socket.send("still here");
    return String((await once(socket, "message"))[0]);
  });
  const each = Object.values(clients).map(async (client) => {
    const [stalled, steady, slowAnswer, download] = await Promise.all([
      send(client, "/", [SILENCE_MS]),
      send(client, "/", Array(8).fill(PAUSE_MS)),
      send(client, "/slow", []),
      send(client, "/download", []),
    ]);
    return { stalled, steady, slowAnswer, download, webSocket: await webSocket };
  });
  return Promise.all(each);
}

test("clientBodyTimeout ends a silent body and nothing else, where Caddy can", async ({ onTestFinished }) => {
  const whole = { steady: "got ........!", slowAnswer: "got !", download: "wait got !", webSocket: "still here" };
  const [oldest, newest] = await Promise.all(
    ["oldest-caddy", "newest-caddy"].map((program) => outcomesOn(program, onTestFinished)),
  );
  expect(newest).toEqual(Array(2).fill({ ...whole, stalled: "cut off" }));
  expect(oldest).toEqual(Array(2).fill({ ...whole, stalled: "got .!" }));
});
