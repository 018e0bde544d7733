import { once } from "node:events";
import net from "node:net";
import { expect, test, vi } from "vitest";
import { hasClients } from "../../../infra/sidecar/clients.ts";

test("a connection is noticed on its own port alone", async () => {
  const server = net.createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  const client = net.connect(port, "127.0.0.1");
  await once(server, "connection");
  const clock = vi.spyOn(performance, "now").mockReturnValue(0);
  const seen = [await hasClients([1, port]), await hasClients([1])];
  clock.mockRestore();
  client.destroy();
  server.close();
  expect(seen).toEqual([true, false]);
});
