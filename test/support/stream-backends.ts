import type { Server } from "node:net";
import { WebSocketServer } from "ws";
import { listen } from "../../infra/local/ports.ts";
import { service } from "./builders.ts";
import { freePort } from "./programs.ts";
import { withNginx } from "./routes.ts";

/**
 * Runs two servers for the length of a test: `h1` as the backend `web`, which also echoes WebSocket messages, and `h2` as
 * the gRPC backend `rpc`. Returns their Services and Ingresses.
 */
export async function startStreamBackends(h1: Server, h2: Server, onTestFinished) {
  new WebSocketServer({ server: h1 }).on("connection", (socket) => socket.on("message", (data) => socket.send(data)));
  const objects = [];
  for (const [name, server, annotations] of [
    ["web", h1, {}],
    ["rpc", h2, { "backend-protocol": "GRPC" }],
  ]) {
    const port = await freePort();
    await listen(server, port);
    onTestFinished(() => void server.close());
    objects.push(
      service(name, { port, spec: { clusterIP: "127.0.0.1" } }),
      withNginx(name, annotations, { "/": `${name}:${port}` }),
    );
  }
  return objects;
}
