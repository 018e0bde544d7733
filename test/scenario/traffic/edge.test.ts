import { once } from "node:events";
import { readFileSync } from "node:fs";
import net from "node:net";
import tls from "node:tls";
import { eventually, expect, ingress, probe, service, test, testAuthority, tlsSecret } from "../../support/index.ts";
import { metricsOf } from "../../support/traffic.ts";

const HOST = "shop.example.com";
const [BALANCER, STRANGER, CLIENT] = ["127.0.0.7", "127.0.0.8", "203.0.113.9"];

const PROXY_V1 = `PROXY TCP4 ${CLIENT} 198.51.100.1 40000 443\r\n`;
const PROXY_V2 = Buffer.from("0d0a0d0a000d0a515549540a2111000ccb007109c63364019c4001bb", "hex");

/** A request on a connection that starts with `header`. */
function through(cluster, header, localAddress, url, headers = {}) {
  const secure = url.startsWith("https:");
  const createConnection = (_, done) => {
    const socket = net.connect({ host: "127.0.0.1", port: secure ? cluster.https : cluster.http, localAddress });
    socket.write(header, () =>
      done(null, secure ? tls.connect({ socket, servername: HOST, ca: testAuthority().cert }) : socket),
    );
  };
  return cluster.get(url, { agent: undefined, createConnection, headers });
}

const forged = { "x-forwarded-for": "6.6.6.6", "x-real-ip": "6.6.6.6", forwarded: "for=6.6.6.6" };

test("the PROXY protocol gives the client's address, from the load balancer alone", async ({ cluster }) => {
  await cluster.setOptions({ proxyProtocol: true, proxyProtocolFrom: BALANCER, sslRedirect: false });
  await cluster.apply(service("web"), tlsSecret("shop", HOST), ingress("shop", { "/": "web" }, { tls: "shop" }));
  await cluster.settled();
  for (const [header, scheme] of [
    [PROXY_V1, "http"],
    [PROXY_V2, "https"],
  ]) {
    const { headers } = (await through(cluster, header, BALANCER, `${scheme}://${HOST}/`, forged)).echo;
    expect(headers).toMatchObject({ "x-forwarded-for": CLIENT, "x-real-ip": CLIENT, "x-forwarded-proto": scheme });
    expect(JSON.stringify(headers)).not.toContain("6.6.6.6");
  }
  const claimed = await through(cluster, PROXY_V1, STRANGER, HOST).catch(() => ({}));
  expect(claimed.echo).toBeUndefined();
  expect((await cluster.get(HOST, { localAddress: STRANGER })).echo.headers["x-real-ip"]).toBe(STRANGER);
});

test("a trusted proxy gives the client's address and scheme, and a client cannot forge them through it", async ({
  cluster,
}) => {
  await cluster.setOptions({ trustedProxies: BALANCER });
  await cluster.apply(service("web"), tlsSecret("shop", HOST), ingress("shop", { "/": "web" }, { tls: "shop" }));
  await cluster.settled();
  const headers = { ...forged, "x-forwarded-for": `6.6.6.6, ${CLIENT}`, "x-forwarded-proto": "https" };
  const { echo } = await cluster.get(HOST, { localAddress: BALANCER, headers });
  expect(echo.headers).toMatchObject({ "x-real-ip": CLIENT, "x-forwarded-proto": "https" });
  expect(echo.headers.forwarded ?? "").not.toContain("6.6.6.6");
  expect((await cluster.get(HOST, { localAddress: STRANGER, headers })).status).toBe(308);
  const direct = await cluster.get(`https://${HOST}`, { localAddress: STRANGER, headers });
  expect(JSON.stringify(direct.echo.headers)).not.toMatch(/6\.6\.6\.6|203\.0/);
});

test("HTTP/3 is advertised only when it is on, and then on the public port", async ({ cluster }) => {
  await cluster.apply(service("web"), tlsSecret("shop", HOST), ingress("shop", { "/": "web" }, { tls: "shop" }));
  const listensOnUdp = () =>
    readFileSync("/proc/net/udp", "utf8").includes(`:${cluster.https.toString(16).toUpperCase()} `);
  await expect(cluster.get(`https://${HOST}/`)).toAnswer(200, { "alt-svc": undefined });
  expect(listensOnUdp()).toBe(false);
  await cluster.setOptions({ http3: true, publicHttpsPort: 443 });
  await expect(cluster.get(`https://${HOST}/`)).toAnswer(200, { "alt-svc": 'h3=":443"; ma=86400' });
  expect(listensOnUdp()).toBe(true);
});

test("a client that never finishes its headers is cut off", async ({ cluster }) => {
  await cluster.setOptions({
    clientHeaderTimeout: "300ms",
    clientIdleTimeout: "1m",
    debug: true,
    ocspCheckInterval: "1d",
  });
  await cluster.settled();
  const socket = net.connect(cluster.http, "127.0.0.1").resume();
  socket.write("GET / HTTP/1.1\r\n");
  await once(socket, "close", { signal: AbortSignal.timeout(20_000) });
  const { logging, apps } = await cluster.caddyConfig();
  expect([logging.logs.default.level, apps.tls.automation.ocsp_interval]).toEqual(["DEBUG", "1d"]);
});

test("access logs and metrics name the Ingress, and what clients send adds no series", async ({ cluster }) => {
  await cluster.setOptions({ accessLogs: true, metrics: true });
  await cluster.apply(service("web", { namespace: "counted" }));
  await cluster.apply(
    ingress("shop", { "/": "web", "/gone": "gone" }, { namespace: "counted", host: "*.example.com" }),
  );
  await cluster.settled();
  for (const host of ["a", "b", "c"])
    await cluster.get(`${host}.example.com/logged`, { headers: { authorization: "Bearer hush" } });
  await cluster.get("a.example.com/gone");
  for (const host of ["x.test", "y.test"]) await cluster.get(`https://${host}/`, { rejectUnauthorized: false });

  const metrics = probe(() => metricsOf(cluster));
  const labels = 'namespace="counted",ingress="shop"';
  await expect(metrics).toMention('forecaddie_requests_total{namespace="",ingress="",status="404"}');
  await expect(metrics).toMention(`forecaddie_requests_total{${labels},status="200"} 3\n`);
  await expect(metrics).toMention(`forecaddie_requests_total{${labels},status="503"} 1\n`);
  await expect(metrics).toMention(`forecaddie_request_duration_seconds_bucket{${labels},le="+Inf"} 4\n`);
  expect(await metrics).toMatch(/^forecaddie_config_lag_seconds 0$.*^process_resident_memory_bytes/ms);
  expect(await metrics).not.toMatch(/example\.com|\.test/);

  const line = await eventually(
    () =>
      cluster
        .process("caddy")
        .log()
        .match(/^.*"uri":"\/logged".*$/m)[0],
  );
  expect(JSON.parse(line)).toMatchObject({ namespace: "counted", ingress: "shop", service: "web", status: 200 });
  expect(line).not.toContain("hush");

  // Chosen fields change the log alone, even if they take the names that the metrics use.
  await cluster.setOptions({ accessLogs: true, metrics: true, accessLogFields: '{ingress: "at $uri", code: $status}' });
  await cluster.settled();
  await cluster.get("a.example.com/chosen");
  await expect(probe(() => cluster.process("caddy").log())).toMention('{"code":200,"ingress":"at /chosen"}\n');
  await expect(metrics).toMention(`forecaddie_requests_total{${labels},status="200"} 4\n`);
});
