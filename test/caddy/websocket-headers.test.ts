import { once } from "node:events";
import { WebSocket, WebSocketServer } from "ws";
import { startCaddy } from "../support/caddy.ts";
import { serviceAddress } from "../support/http.ts";
import { expect, service, startBackend, test } from "../support/index.ts";
import { startRoutes, withNginx } from "../support/routes.ts";

// Caddy 2.11.2 loses the spelling in any proxy that sets a header.
test("the chart's Caddy spells the Sec-WebSocket headers as the RFC does, both ways", async ({ onTestFinished }) => {
  const caddy = await startCaddy({}, "newest-caddy");
  const routes = await startRoutes(caddy);
  const address = serviceAddress();
  const backend = await startBackend({ service: "web", address, port: 80 });
  onTestFinished(() => Promise.all([routes.stop(), caddy.stop(), backend.close()]));
  const server = new WebSocketServer({ server: backend.server });
  await routes.serve([
    service("web", { spec: { clusterIP: address } }),
    withNginx("shop", { "upstream-vhost": "a.test" }),
  ]);

  const client = new WebSocket(`ws://127.0.0.1:${caddy.http}`, "chat", { headers: { host: "shop.example.com" } });
  const [[, request], [response]] = await Promise.all([
    once(server, "connection"),
    once(client, "upgrade"),
    once(client, "open"),
  ]);
  client.terminate();
  const namesIn = ({ rawHeaders }) => rawHeaders.filter((text) => /^sec-/i.test(text)).sort();
  const spelt = (...names: string[]) => names.map((name) => `Sec-WebSocket-${name}`);
  expect(namesIn(request)).toEqual(spelt("Extensions", "Key", "Protocol", "Version"));
  expect(namesIn(response)).toEqual(spelt("Accept", "Protocol"));
});
