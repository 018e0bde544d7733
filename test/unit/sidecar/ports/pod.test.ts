import { createSocket } from "node:dgram";
import { once } from "node:events";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { expect } from "vitest";
import { RequestMetrics } from "../../../../infra/sidecar/reporting/metrics.ts";
import { checkEntry } from "../../../../infra/sidecar/rows/check.ts";
import { FOLDERS, KeyFiles } from "../../../../infra/sidecar/tls/key-files.ts";
import { ACME_CHALLENGES } from "../../../../shared/model/paths.ts";
import { portKey, scopedKey } from "../../../../shared/protocol/ports.ts";
import { tlsSecret } from "../../../support/builders.ts";
import { installerFor } from "../../../support/installer.ts";
import { listener, port, route, test } from "../../../support/listeners.ts";
import { startLoad } from "../../../support/traffic.ts";

const ANY = { "": [route("/", "web")] };

test("a new listener drains the other ports, and a new worker needs no reload", async ({ ports, routes, caddy }) => {
  const { a, b, c } = ports;
  const [all, secrets] = [
    [port(a, ANY), port(b, ANY, { listeners: [listener("", "shop")] })],
    [tlsSecret("shop", "shop.example.com")],
  ];
  const values = { reloadDrainMs: 1000 };
  await ports.serve(all, secrets, values);
  const urls = ["http", "https"].map((scheme) => `${scheme}://shop.example.com`);
  const load = startLoad({ http: a, https: b }, urls, { clients: 2 });
  await load.more(10);
  const closes = (number, url) =>
    expect
      .poll(async () => (await ports.get(number, url, { headers: { connection: "keep-alive" } })).headers.connection, {
        interval: 5,
      })
      .toBe("close");
  const [config] = await Promise.all([
    ports.serve([...all, port(c, ANY)], secrets, values),
    closes(a, urls[0]),
    closes(b, urls[1]),
  ]);
  await load.more(10);
  expect((await load.stop()).lost).toEqual([]);
  expect(await ports.outcome(c, "shop.example.com")).toBe("web");

  const next = installerFor(routes.layout, caddy);
  await next.install(config, secrets);
  await next.limiter.close();
  expect(next.reloads()).toEqual({});
  expect(next.installer.ports.report).toEqual(ports.report());
  expect(await ports.outcome(b, "https://shop.example.com")).toBe("web");
});

test("with the PROXY protocol, the port that a client dialled does not choose the routes", async ({ ports }) => {
  const all = [port(ports.a, { "": [route("/", "a")] }), port(ports.b, { "": [route("/", "b")] })];
  await ports.serve(all, [], { gatewayProxyProtocol: true, proxyProtocolFrom: ["127.0.0.1/32"] });
  const socket = connect(ports.a, "127.0.0.1");
  socket.write(`PROXY TCP4 192.0.2.1 192.0.2.2 5000 ${ports.b}\r\nGET / HTTP/1.0\r\nHost: shop.example.com\r\n\r\n`);
  const echo = JSON.parse((await text(socket)).split("\r\n\r\n")[1]);
  expect(echo).toMatchObject({ service: "a", headers: { "x-forwarded-for": "192.0.2.1", "x-forwarded-port": "80" } });
});

test("requests are counted by their route's kind and name", async ({ ports, routes, onTestFinished }) => {
  const metrics = new RequestMetrics();
  const log = createSocket("udp4", (line) => metrics.record(String(line))).bind(
    routes.layout.internal.port,
    "127.0.0.1",
  );
  onTestFinished(() => void log.close());
  await once(log, "listening");
  await ports.serve([port(ports.a, { "": [route("/cart", "web")] })], [], { metrics: true });
  for (const path of ["/cart", "/other"]) await ports.get(ports.a, `shop.example.com${path}`);
  await expect.poll(() => metrics.text()).toContain('requests_total{namespace="",ingress="",status="404"} 1');
  expect(metrics.text()).toContain('requests_total{namespace="default",kind="HTTPRoute",route="shop",status="200"} 1');
});

test("an ACME challenge is answered before any route", async ({ ports, routes }) => {
  const toHttps = route("/", [], { filters: [{ type: "redirect", status: 301, scheme: "https" }] });
  await ports.serve([port(ports.a, { "": [toHttps] })], [], { email: "ops@example.com" });
  new KeyFiles(routes.layout).write(`${FOLDERS.challenges}/token`, "token.key");
  const get = (token) => ports.get(ports.a, `shop.example.com${ACME_CHALLENGES}${token}`);
  expect([(await get("token")).body, (await get("other")).status]).toEqual(["token.key", 301]);
});

test("the sidecar refuses entries that it does not wholly know", async ({ ports }) => {
  const { hosts, document } = await ports.serve([port(ports.a, { "": [route("/", ["a", "b"], { method: "GET" })] })]);
  const [rowsKey, ownKey] = [scopedKey("", ports.a), portKey(ports.a)];
  const [entry, { port: settings }] = [hosts.get(rowsKey), hosts.get(ownKey)];
  const withRow = (fields) => ({ ...entry, rows: [{ ...entry.rows[0], ...fields }] });
  const refused = [
    ["", entry],
    [`../x:${ports.a}`, entry],
    [rowsKey, withRow({ conditions: [{ in: "file", name: "/etc/hostname", equals: "x" }] })],
    [rowsKey, withRow({ conditions: [{ in: "header", name: "a\x03file./etc/hostname", equals: "x" }] })],
    [rowsKey, withRow({ conditions: [{ in: "header", name: "a", equals: "x", negated: true }] })],
    [rowsKey, withRow({ shares: [{ ...entry.rows[0].shares[0], from: "8\x03file./etc/hostname" }] })],
    [rowsKey, withRow({ shares: [{ from: "80000000", text: "no row" }] })],
    ["@:70000", { port: settings }],
    [rowsKey, { port: settings }],
    [ownKey, { port: { ...settings, allowedClients: [] } }],
    [ownKey, { port: { ...settings, listeners: [listener("{file./etc/hostname}")] } }],
  ];
  for (const [index, [key, one]] of refused.entries())
    expect(() => checkEntry(key, one, document.parts), String(index)).toThrow("does not allow");
});
