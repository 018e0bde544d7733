import { randomBytes } from "node:crypto";
import { eventually, expect, ingress, probe, secret, service, test, tlsSecret } from "../../support/index.ts";
import { startPebble } from "../../support/pebble.ts";
import { metricsOf, reloadsOf } from "../../support/traffic.ts";

/** Certificates stay in Caddy's storage from test to test. */
const freshHost = () => `h${randomBytes(4).toString("hex")}.example.com`;

test("hosts with no Secret get certificates under a bound account, which survive a restart", async ({
  cluster,
  onTestFinished,
}) => {
  const [host, macKey] = [freshHost(), randomBytes(32)];
  const ca = await startPebble(cluster, { "key-1": macKey.toString("base64url") });
  onTestFinished(ca.stop);
  await cluster.apply(service("web"), ingress("auto", { "/": "web" }, { host }));
  await cluster.apply(tlsSecret("shop", "shop.example.com"), ingress("shop", { "/": "web" }, { tls: "shop" }));
  await cluster.setOptions({ ...ca.options, email: "ops@example.com", acmeEABKeyId: "key-1", tlsMinVersion: "1.3" });
  await expect(cluster.warnings("forecaddie-options", cluster.namespace)).toMention("no ACME account can be bound");

  await cluster.apply(
    secret("forecaddie-options", { acmeEABMacKey: macKey.toString("base64") }, { namespace: cluster.namespace }),
  );
  const answer = cluster.get(`https://${host}/`, { ca: ca.root });
  await expect(answer).toBeServedBy("web");
  await expect(cluster.get(`${host}/`)).toAnswer(308);
  await expect(cluster.get(`https://${host}/`, { ca: ca.root, maxVersion: "TLSv1.2" })).rejects.toThrow(
    "protocol version",
  );
  await expect(cluster.get("https://shop.example.com/")).toBeServedBy("web");
  expect(ca.log()).not.toContain("shop.example.com");

  const { serialNumber, valid_to } = (await answer).certificate;
  const metrics = probe(() => metricsOf(cluster));
  await expect(metrics).toMention(`seconds{namespace="default",host="${host}"} ${Date.parse(valid_to) / 1000}`);

  const [later, reloads] = [freshHost(), reloadsOf(cluster)];
  await cluster.apply(ingress("later", { "/": "web" }, { host: later }));
  await expect(metrics).toMention(`host="${later}"`);
  expect([(await cluster.get(`https://${later}/`, { ca: ca.root })).status, reloadsOf(cluster)]).toEqual([
    200,
    reloads,
  ]);
  await ca.stop();
  await Promise.all([cluster.process("caddy").kill(), cluster.process("sidecar").kill()]);
  // The first handshake that gets an answer has the stored certificate, and not the default one.
  const first = await eventually(() => cluster.get(`https://${host}/`, { rejectUnauthorized: false }));
  expect(first.certificate.serialNumber).toBe(serialNumber);
});

test("on-demand TLS obtains what an Ingress names, or what onDemandAsk allows, and nothing else", async ({
  cluster,
  onTestFinished,
}) => {
  const [domain, customer, stranger] = [freshHost(), freshHost(), freshHost()];
  const ca = await startPebble(cluster);
  onTestFinished(ca.stop);
  const get = (host) => cluster.get(`https://${host}/`, { ca: ca.root });
  await cluster.setOptions({ ...ca.options, onDemandTLS: true });
  await cluster.settled();
  const reloads = reloadsOf(cluster);
  await cluster.apply(
    service("web"),
    ingress("tenants", { "/": "web" }, { host: `*.${domain}`, defaultBackend: "web" }),
  );
  await cluster.apply(ingress("rest", {}, { defaultBackend: "web" }));
  await cluster.settled();
  expect(ca.log()).not.toContain(domain);
  await expect(get(`one.${domain}`)).toBeServedBy("web");
  await expect(get(customer).read()).rejects.toThrow("self-signed certificate");
  expect(reloadsOf(cluster)).toBe(reloads);

  const backend = (request, response) =>
    response.writeHead(request.url.endsWith(`domain=${customer}`) ? 200 : 403).end();
  const { address, port } = await cluster.pod("ask", { backend });
  await cluster.setOptions({ onDemandAsk: `http://${address}:${port}/ask` });
  await expect(get(customer)).toBeServedBy("web");
  await expect(get(stranger).read()).rejects.toThrow("alert internal error");
  expect(ca.log()).not.toContain(stranger);
});

test("with neither email nor acmeCA, Caddy is told to obtain nothing", async ({ cluster }) => {
  await cluster.setOptions({ onDemandTLS: true });
  const host = freshHost();
  await cluster.apply(service("web"), ingress("shop", { "/": "web" }, { host, tls: [{ hosts: [host] }] }));
  await cluster.settled();
  await expect(cluster.get(`https://${host}/`, { rejectUnauthorized: false })).toBeServedBy("web");
  expect(JSON.stringify((await cluster.caddyConfig()).apps.tls)).not.toMatch(/"(automate|issuers)"|"on_demand":true/);
  expect(cluster.process("caddy").log()).not.toContain(host);
});
