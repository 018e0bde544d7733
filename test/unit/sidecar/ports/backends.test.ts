import { once } from "node:events";
import http2 from "node:http2";
import https from "node:https";
import { text } from "node:stream/consumers";
import { expect } from "vitest";
import { WebSocket, WebSocketServer } from "ws";
import { listen } from "../../../../infra/local/ports.ts";
import { secret, service, tlsSecret } from "../../../support/builders.ts";
import { certificate, testAuthority } from "../../../support/certificates.ts";
import { port, route, test } from "../../../support/listeners.ts";
import { freePort } from "../../../support/programs.ts";

async function serviceFor(name, server, onTestFinished) {
  const number = await freePort();
  await listen(server, number);
  onTestFinished(() => void server.close());
  return service(name, { port: number, spec: { clusterIP: "127.0.0.1" } });
}

test("a timeout gives 504, and cuts off an answer that drips or stalls", async ({ ports, routes }) => {
  const slow = service("slow", {
    backend: ({ url }, response) => {
      if (url === "/fast") response.end("done");
      if (url === "/stall") response.write("a");
      const timer = url === "/drip" && setInterval(() => response.write("a"), 50);
      response.on("close", () => clearInterval(timer));
    },
  });
  const filters = [{ type: "timeout", milliseconds: 400 }];
  await ports.serve([port(ports.a, { "": [route("/", "slow", { filters })] })], [slow]);
  const get = (path) =>
    ports.get(ports.a, `shop.example.com${path}`).then(
      ({ status }) => status,
      ({ code }) => code,
    );
  expect(await Promise.all(["/never", "/drip", "/stall"].map(get))).toEqual([504, "ECONNRESET", "ECONNRESET"]);

  const before = routes.reloads();
  await ports.serve([port(ports.a, { "shop.example.com": [route("/fast", "slow", { filters })] })], [slow]);
  expect(await get("/fast")).toBe(200);
  expect(routes.reloads()).toEqual(before);
});

test("a gRPC route speaks HTTP/2 on both sides, with trailers", async ({ ports, onTestFinished }) => {
  const server = http2.createServer((_, response) => {
    response.addTrailers({ "grpc-status": "0" });
    response.end("reply");
  });
  const rpc = await serviceFor("rpc", server, onTestFinished);
  await ports.serve([port(ports.a, { "": [route("/", "rpc", { grpc: true, pathPattern: "/[^/]+/Echo" })] })], [rpc]);
  const session = http2.connect(`http://127.0.0.1:${ports.a}`);
  onTestFinished(() => session.destroy());
  const stream = session.request({ ":method": "POST", ":path": "/shop.Cart/Echo", te: "trailers" }).end("call");
  const [[trailers], body] = await Promise.all([once(stream, "trailers"), text(stream)]);
  expect([trailers["grpc-status"], body]).toEqual(["0", "reply"]);
});

test("TLS to a backend checks its name and authority, and shows our certificate", async ({
  ports,
  routes,
  onTestFinished,
}) => {
  const settings = {
    ...certificate("inner.example"),
    ca: testAuthority().cert,
    requestCert: true,
    rejectUnauthorized: false,
  };
  const server = https.createServer(settings, ({ socket, headers }, response) =>
    response.end(`${socket.servername} ${headers.host} ${socket.getPeerCertificate().subject?.CN}`),
  );
  new WebSocketServer({ server }).on("connection", (socket) => socket.send("hello"));
  const clientCertificate = (name) => ({ clientCertificate: { namespace: "default", name } });
  const cases = {
    plain: [{}, "inner.example shop.example.com undefined"],
    mutual: [clientCertificate("client"), "inner.example shop.example.com edge"],
    name: [{ serverName: "other.example" }, 502],
    authority: [{ authorities: certificate("Other", { ca: true }).cert }, 502],
    system: [{ authorities: undefined }, 502],
    damaged: [{ authorities: "{file./etc/hostname}" }, 503],
    empty: [clientCertificate("empty"), 503],
  };
  const usual = {
    type: "backendTls",
    serverName: "inner.example",
    authorities: testAuthority().cert.replaceAll("\n", "\r\n"),
  };
  const all = Object.entries(cases).map(([name, [it]]) =>
    route(`/${name}`, { name: "secure", filters: [{ ...usual, ...it }] }),
  );
  const objects = [
    await serviceFor("secure", server, onTestFinished),
    tlsSecret("client", certificate("edge", { client: true })),
    secret("empty", {}),
  ];
  await ports.serve([port(ports.a, { "": all })], objects);
  for (const [name, [, expected]] of Object.entries(cases)) {
    const { status, body } = await ports.get(ports.a, `shop.example.com/${name}`);
    expect(status === 200 ? body : status, name).toBe(expected);
  }
  expect(routes.installer.problems[0].message).toBe('Secret "empty" has no tls.crt, so the routes answer 503.');
  const socket = new WebSocket(`ws://127.0.0.1:${ports.a}/plain`);
  onTestFinished(() => socket.terminate());
  expect(String(await once(socket, "message"))).toContain("hello");
});
