import { connect, createServer, type Socket } from "node:net";
import { LOOPBACK, listen } from "../../infra/local/ports.ts";

/**
 * Ports that lead to the target's, as if it were far away. A connection is made at once, and all that the client sends
 * arrives `roundTripMs` late. So a request is under way for that long, and is lost if the server closes meanwhile.
 */
export async function fromAfar(target: { http: number; https: number; address?: string }, roundTripMs: number) {
  const relay = (port: number) =>
    createServer({ noDelay: true, allowHalfOpen: true }, (client: Socket) => {
      const server = connect({ port, host: target.address ?? LOOPBACK, noDelay: true });
      const later = (deliver: () => void) => setTimeout(deliver, roundTripMs);
      client.on("data", (chunk) => later(() => server.writable && server.write(chunk)));
      client.on("end", () => later(() => server.end()));
      client.on("error", () => {}).on("close", () => later(() => server.destroy()));
      server.on("error", () => client.destroy()).pipe(client);
    });
  const relays = [relay(target.http), relay(target.https)];
  for (const each of relays) await listen(each, 0);
  const [http, https] = relays.map((each) => each.address().port);
  return { http, https, close: () => relays.map((each) => each.close()) };
}
