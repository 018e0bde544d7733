import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { CONFIG_NAME } from "../../../shared/kube/names.ts";
import { configMaps } from "../../../shared/kube/objects.ts";
import { encodePublished, pack } from "../../../shared/protocol/published.ts";
import { withNegativeSerial } from "../../support/certificates.ts";
import { certificate, eventually, expect, ingress, probe, service, test, tlsSecret } from "../../support/index.ts";
import { keysIn } from "../../support/tls-pod.ts";
import { connectHttp2, metricsOf, reloadsOf, startEveryLoad, workerPid } from "../../support/traffic.ts";

const SHOP = "shop.example.com";
const secure = (name, options = {}) => ingress(name, { "/": "web" }, { tls: name, ...options });

/** The serial number of the certificate that a host is served with, or "self-signed". */
function served(cluster, host, options = {}) {
  return probe(async () => {
    const { certificate } = await cluster.get(`https://${host}/`, { rejectUnauthorized: false, ...options });
    return certificate.subject.CN === "default.forecaddie.invalid" ? "self-signed" : certificate.serialNumber;
  });
}

test("the Ingress first, its Secret later, then a renewal: each is served with AWS down, and no key leaves", async ({
  cluster,
}) => {
  const [first, renewed] = [certificate(SHOP, { rsa: true }), certificate(SHOP)];
  await cluster.apply(service("web"), secure("shop"));
  await expect(cluster.warnings("shop")).toMention('Secret "shop" does not exist');
  await cluster.cloud.idle();
  await cluster.loaded();
  const reloads = reloadsOf(cluster);
  cluster.process("cloud").freeze();
  for (const pair of [first, renewed]) {
    await cluster.apply(tlsSecret("shop", pair));
    await expect(served(cluster, SHOP)).toBecome(pair.serial);
  }
  expect(reloadsOf(cluster)).toBe(reloads);
  await expect(cluster.get(`https://${SHOP}/`)).toBeServedBy("web");
  await expect(cluster.warnings("shop")).toBecome([]);
  const expiry = new X509Certificate(renewed.cert).validToDate.getTime() / 1000;
  expect(await metricsOf(cluster)).toContain(`expiry_timestamp_seconds{namespace="default",secret="shop"} ${expiry}`);

  cluster.process("cloud").thaw();
  const stored = await cluster.kube.list(configMaps, { namespace: cluster.namespace });
  const visible = [
    ...stored
      .flatMap(({ binaryData }) => Object.values(binaryData ?? {}))
      .map((packed) => gunzipSync(Buffer.from(packed, "base64"))),
    ...["sidecar", "caddy", "forwarder", "cloud"].map((name) => cluster.process(name).log()),
    JSON.stringify(await cluster.cloud.events()),
  ].join();
  expect(visible).toContain(SHOP);
  expect(visible).not.toMatch(/PRIVATE KEY|LS0tLS1CRUdJT/);
  expect(visible).not.toContain(renewed.key.split("\n")[2]);
});

test("TLS hosts and certificates come, change and go with no reload and no lost request", async ({ cluster }) => {
  const [steady, passing] = ["steady.tls.test", "passing.tls.test"];
  const pairs = [steady, steady, passing].map((host) => certificate(host));
  const reloads = reloadsOf(cluster);
  await cluster.apply(service("web"), tlsSecret("steady", pairs[0]), secure("steady", { host: steady }));
  await expect(cluster.get(`https://${steady}/`)).toBeServedBy("web");
  const load = startEveryLoad(cluster, [`https://${steady}/`], { clients: 2, pauseMs: 10 });
  for (const pair of [pairs[1], pairs[0], pairs[1]]) {
    const objects = [tlsSecret("passing", pairs[2]), secure("passing", { host: passing })];
    await cluster.apply(tlsSecret("steady", pair), objects);
    await expect(served(cluster, steady)).toBecome(pair.serial);
    await expect(served(cluster, passing)).toBecome(pairs[2].serial);
    await cluster.delete(objects);
    await expect(served(cluster, passing)).toBecome("self-signed");
  }
  for (const [client, { answered, lost }] of Object.entries(await load.stop()))
    expect([answered > 0, lost], client).toEqual([true, []]);

  await cluster.process("sidecar").stop();
  expect([await served(cluster, steady), reloadsOf(cluster)]).toEqual([pairs[1].serial, reloads]);
});

test("a published config that lists the keys' files and calls the loopback server gets no key", async ({ cluster }) => {
  const pair = certificate(SHOP);
  await cluster.apply(tlsSecret("shop", pair));
  await cluster.cloud.idle();
  cluster.process("cloud").freeze();
  const document = JSON.parse(
    readFileSync(new URL("../../unit/fixtures/formats/config-1.json", import.meta.url), "utf8"),
  );
  const patterns = ["/tls/t*", "/tls/exact/*", "/tls/pairs/*", "/tls/defaults/*"];
  const listing = patterns.map((pattern, index) => ({
    match: [{ path: [`/${index}`], file: { try_files: [pattern] } }],
    handle: [{ handler: "static_response", body: "{http.matchers.file.relative}" }],
  }));
  const proxy = { handler: "reverse_proxy", upstreams: [{ dial: `tcp/127.0.0.1:${cluster.ports.certificates}` }] };
  document.caddy.apps.http.servers.ingress = { logs: {}, routes: [...listing, { handle: [proxy] }] };
  document.logs = { debug: true, access: true, metrics: true };
  const key = { namespace: cluster.namespace, name: CONFIG_NAME };
  const { metadata } = await cluster.kube.get(configMaps, key);
  await cluster.kube.replace(configMaps, { metadata, ...encodePublished(pack(JSON.stringify(document), 1)) });
  await cluster.loaded();

  const get = (path, auth?) => cluster.get(`https://${SHOP}${path}`, { auth });
  await expect(probe(async () => (await get("/1")).body)).toMention(SHOP);
  const names = await Promise.all(patterns.map(async (_, index) => (await get(`/${index}`)).body));
  for (const name of names) {
    for (const path of [`/certificate?server_name=${SHOP}`, `/permission?domain=${SHOP}`, name])
      expect(await get(path, `caddy:${name.split("/").at(-1)}`)).toMatchObject({ status: 403, body: "" });
  }
  const token = readFileSync(join(cluster.runDirectory, "tls/token"), "utf8");
  const visible = [...names, cluster.caddyLog(), cluster.process("sidecar").log(), await metricsOf(cluster)].join();
  expect(visible).toContain("using externally-managed certificate");
  for (const secret of [token, btoa(`caddy:${token}`), pair.key.split("\n")[2]]) expect(visible).not.toContain(secret);
});

test("a broken Secret gives a Warning on its Ingress, and affects no other host", async ({ cluster }) => {
  const good = certificate(SHOP);
  const broken = {
    garbled: [{ cert: "not PEM", key: good.key }, "not a PEM certificate"],
    mismatched: [{ cert: certificate("mismatched.example.com").cert, key: good.key }, "does not belong"],
    elsewhere: [certificate("other.example.org"), 'not for "elsewhere.example.com", but for other.example.org'],
    expired: [certificate("expired.example.com", { days: -1 }), "expired on"],
    odd: [withNegativeSerial(certificate("odd.example.com")), "that Caddy refuses"],
  };
  const each = Object.entries(broken);
  await cluster.apply(
    service("web"),
    tlsSecret("shop", good),
    each.map(([name, [pair]]) => tlsSecret(name, pair)),
  );
  await cluster.apply(
    secure("shop"),
    each.map(([name]) => secure(name)),
  );
  for (const [name, [, cause]] of each) {
    await expect(cluster.warnings(name)).toMention(cause);
    expect(await served(cluster, `${name}.example.com`)).toBe("self-signed");
  }
  await cluster.settled();
  expect(await served(cluster, SHOP)).toBe(good.serial);
  expect(await cluster.warnings("shop")).toEqual([]);
});

test("a Secret that turns bad leaves the last good certificate, through restarts of the worker and of Caddy", async ({
  cluster,
}) => {
  const good = certificate(SHOP);
  await cluster.apply(service("web"), tlsSecret("shop", good), secure("shop"));
  await cluster.settled();
  const reloads = reloadsOf(cluster);
  await cluster.apply(tlsSecret("shop", "other.example.org"));
  await expect(cluster.warnings("shop")).toMention("is not for");
  process.kill(workerPid(cluster), "SIGKILL");
  await cluster.apply(tlsSecret("shop", { cert: good.cert, key: "" }));
  await expect(cluster.warnings("shop")).toMention("has no tls.key");
  expect([await served(cluster, SHOP), reloadsOf(cluster)]).toEqual([good.serial, reloads]);
  await cluster.process("caddy").kill();
  await expect(served(cluster, SHOP)).toBecome(good.serial);
});

test("another namespace can neither use a Secret nor replace an older host's certificate", async ({ cluster }) => {
  const [ours, theirs] = [certificate(SHOP), certificate([SHOP, "plain.example.com", "*.example.com"])];
  const namespace = "tenant";
  await cluster.apply(service("web"), tlsSecret("shop", ours), secure("shop"), ingress("plain", { "/": "web" }));
  await cluster.apply(service("web", { namespace }), tlsSecret("theirs", theirs, { namespace }));
  await cluster.apply(
    ingress("thief", { "/theirs": "web" }, { namespace, hosts: [SHOP, "*.example.com"], tls: "theirs" }),
    secure("taker", { namespace, host: "taker.example.org", tls: "shop" }),
  );
  await expect(cluster.warnings("thief", namespace)).toMention('namespace "default" holds it');
  await expect(cluster.warnings("taker", namespace)).toMention('Secret "shop" does not exist');
  await cluster.settled();
  const hosts = [SHOP, "plain.example.com", "taker.example.org", "any.example.com"];
  expect(await Promise.all(hosts.map((host) => served(cluster, host)))).toEqual([
    ours.serial,
    "self-signed",
    "self-signed",
    theirs.serial,
  ]);
});

test("wildcards, the default certificate and HTTP/2; only Secrets that are referred to are loaded", async ({
  cluster,
}) => {
  const [wild, exact, fallback] = ["*.example.com", SHOP, "fallback.example.org"].map((host) => certificate(host));
  const unused = certificate("unused.example.org");
  await cluster.setOptions({ defaultCertificate: "fallback" });
  await cluster.apply(service("web"), tlsSecret("wild", wild), tlsSecret("shop", exact), tlsSecret("unused", unused));
  await cluster.apply(tlsSecret("fallback", fallback, { namespace: cluster.namespace }));
  await cluster.apply(secure("blog", { tls: [{ hosts: ["*.example.com"], secretName: "wild" }] }), secure("shop"));
  await cluster.settled();
  await expect(cluster.get("https://blog.example.com/")).toBeServedBy("web");
  expect(await served(cluster, "Blog.Example.com")).toBe(wild.serial);
  expect(await served(cluster, SHOP)).toBe(exact.serial);
  await expect(served(cluster, "a.b.example.com")).toBecome(fallback.serial);
  expect(await served(cluster, SHOP, { servername: "" })).toBe(fallback.serial);
  expect(keysIn(cluster.runDirectory)).toContain(exact.key);
  expect(keysIn(cluster.runDirectory)).not.toContain(unused.key);

  const session = connectHttp2(cluster, SHOP);
  const [headers] = await once(session.request({ ":authority": SHOP }), "response");
  expect([session.alpnProtocol, headers[":status"], headers["alt-svc"]]).toEqual(["h2", 200, undefined]);
  session.destroy();

  await cluster.delete(secure("shop"));
  await eventually(() => expect(keysIn(cluster.runDirectory)).not.toContain(exact.key));
});

test("a tls entry with no secretName is served beside a plain Ingress", async ({ cluster }) => {
  await cluster.apply(service("web"), secure("shop", { tls: [{ hosts: [SHOP] }] }), ingress("plain", { "/": "web" }));
  await expect(cluster.get("plain.example.com/")).toBeServedBy("web");
  await expect(cluster.get(`${SHOP}/`)).toBeServedBy("web");
  await expect(cluster.get(`https://${SHOP}/`, { rejectUnauthorized: false })).toBeServedBy("web");
});

test("HTTP is redirected to the public HTTPS port, except for cert-manager's solver or when turned off", async ({
  cluster,
}) => {
  const challenge = "/.well-known/acme-challenge/token";
  const annotations = { "nginx.ingress.kubernetes.io/ssl-redirect": "false" };
  await cluster.setOptions({ publicHttpsPort: 443 });
  await cluster.apply(service("web"), service("solver"), secure("shop"), secure("blog", { annotations }));
  await cluster.apply(
    ingress("solver", { [challenge]: { service: "solver", pathType: "ImplementationSpecific" } }, { host: SHOP }),
  );
  await expect(cluster.get(`${SHOP}:8080/a%2Fb?c=d`)).toAnswer(308, { location: `https://${SHOP}/a%2Fb?c=d` });
  await expect(cluster.get(SHOP + challenge)).toBeServedBy("solver");
  await expect(cluster.get("blog.example.com/")).toBeServedBy("web");
  await cluster.setOptions({ sslRedirect: false });
  await expect(cluster.get(`${SHOP}/`)).toBeServedBy("web");
});
