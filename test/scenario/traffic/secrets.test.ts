import { once } from "node:events";
import https from "node:https";
import {
  certificate,
  expect,
  ingress,
  probe,
  secret,
  service,
  slice,
  test,
  testAuthority,
  tlsSecret,
} from "../../support/index.ts";
import { HASHES, PASSWORD } from "../../support/passwords.ts";
import { reloadsOf } from "../../support/traffic.ts";

const nginx = (values) =>
  Object.fromEntries(Object.entries(values).map(([name, value]) => [`nginx.ingress.kubernetes.io/${name}`, value]));
const REALM = 'Staff "only" {env.HOME}';
const guarded = (name, namespace) =>
  ingress(
    name,
    { "/": "web" },
    { namespace, annotations: nginx({ "auth-type": "basic", "auth-secret": "staff", "auth-realm": REALM }) },
  );
const passwords = (hashes, namespace) =>
  secret(
    "staff",
    {
      auth: Object.entries(hashes)
        .map((line) => line.join(":"))
        .join("\n"),
    },
    { namespace },
  );

test("every kind of password hash works, and a changed Secret takes effect with AWS down", async ({ cluster }) => {
  const backend = (request, response) => (request.url === "/crash" ? request.socket.destroy() : request.pipe(response));
  const get = (auth?, path = "/", options = {}) => cluster.get(`mixed.example.com${path}`, { auth, ...options });
  await cluster.apply(service("web", { backend }), guarded("mixed", "default"));
  await expect(cluster.warnings("mixed")).toMention('Secret "staff" does not exist, so the routes answer 503');
  await expect(get(`apr1:${PASSWORD}`)).toAnswer(503);
  await cluster.cloud.idle();
  cluster.process("cloud").freeze();

  await cluster.apply(passwords(HASHES, "default"));
  await expect(get()).toAnswer(401, { "www-authenticate": 'Basic realm="Staff \\"only\\" {env.HOME}"' });
  const reloads = reloadsOf(cluster);
  for (const user of Object.keys(HASHES)) {
    expect(await get(`${user}:${PASSWORD}`, "/", { body: "order" })).toMatchObject({ status: 200, body: "order" });
    expect((await get(`${user}:wrong`)).status).toBe(401);
  }
  expect((await get(`stranger:${PASSWORD}`)).status).toBe(401);
  expect((await get(`apr1:${PASSWORD}`, "/crash")).status).toBe(502);

  await cluster.apply(passwords({ apr1: "{PLAIN}changed" }, "default"));
  await expect(get(`apr1:${PASSWORD}`)).toAnswer(401);
  expect([(await get("apr1:changed")).status, reloadsOf(cluster)]).toEqual([200, reloads]);
});

test("each namespace has its own passwords; with the sidecar away bcrypt works and the rest is closed", async ({
  cluster,
}) => {
  const tenants = { strong: { ann: HASHES.bcrypt }, legacy: { bob: HASHES.apr1 } };
  for (const [namespace, hashes] of Object.entries(tenants)) {
    await cluster.apply(service("web", { namespace }), passwords(hashes, namespace), guarded(namespace, namespace));
  }
  await cluster.settled();
  const status = async (host, user, headers = {}) =>
    (await cluster.get(`${host}.example.com/`, { auth: user && `${user}:${PASSWORD}`, headers })).status;
  expect([await status("strong", "ann"), await status("strong", "bob"), await status("strong")]).toEqual([
    200, 401, 401,
  ]);
  expect([await status("legacy", "bob"), await status("legacy", "ann", { namespace: "strong" })]).toEqual([200, 401]);
  await cluster.process("sidecar").stop();
  expect([await status("strong", "ann"), await status("legacy", "bob"), await status("legacy")]).toEqual([
    200, 503, 503,
  ]);
});

test("a client-certificate CA comes from its Secret, and without it the routes are closed", async ({ cluster }) => {
  const [first, second] = ["First", "Second"].map((name) => certificate(name, { ca: true }));
  const host = "partners.tls.test";
  const get = (issuer) => cluster.get(`https://${host}/`, certificate("client", { client: true, issuer }));
  const [fromFirst, fromSecond] = [get(first), get(second)];
  const annotations = nginx({ "auth-tls-secret": "default/clients", "auth-tls-verify-client": "on" });
  const partners = ingress("shop", { "/": "web" }, { host, tls: "shop", annotations });
  await cluster.apply(service("web"), tlsSecret("shop", host), partners);
  await expect(cluster.warnings("shop")).toMention("Client certificates cannot be checked");
  await expect(fromFirst).toAnswer(503);
  await cluster.apply(secret("clients", { "ca.crt": first.cert }));
  await expect(fromFirst).toBeServedBy("web");
  await cluster.apply(secret("clients", { "ca.crt": second.cert }));
  await expect(fromSecond).toBeServedBy("web");
  // Until the old config has drained, it still admits its own authority's clients.
  await expect(probe(async () => (await fromFirst.catch(() => ({}))).echo)).toBecome(undefined);

  await cluster.settled();
  const [reloads, renewed] = [reloadsOf(cluster), certificate(host)];
  await cluster.apply(tlsSecret("shop", renewed));
  await expect(probe(async () => (await fromSecond).certificate.serialNumber)).toBecome(renewed.serial);
  await cluster.delete(partners);
  await expect(cluster.get(`${host}/`)).toAnswer(404);
  await cluster.settled();
  expect(reloadsOf(cluster)).toBe(reloads);
});

test("a backend's CA and our client certificate come from a Secret, and without it the routes are closed", async ({
  cluster,
  onTestFinished,
}) => {
  const [address, ca] = [cluster.podAddress(), testAuthority().cert];
  const server = https.createServer({ ...certificate("web.internal"), ca, requestCert: true }, (request, response) =>
    response.end(request.socket.getPeerCertificate().subject.CN),
  );
  await once(server.listen(8080, address), "listening");
  onTestFinished(() => void server.close());
  const annotations = nginx({
    "backend-protocol": "HTTPS",
    "proxy-ssl-secret": "default/upstream",
    "proxy-ssl-verify": "on",
    "proxy-ssl-name": "web.internal",
  });
  await cluster.apply(service("web"), slice("web", [address]), ingress("shop", { "/": "web" }, { annotations }));
  await expect(cluster.warnings("shop")).toMention('Secret "upstream" does not exist');
  await expect(cluster.get("shop.example.com/")).toAnswer(503);
  for (const name of ["first-client", "renewed-client"]) {
    const { cert, key } = certificate(name, { client: true });
    await cluster.apply(secret("upstream", { "ca.crt": ca, "tls.crt": cert, "tls.key": key }));
    await expect(cluster.get("shop.example.com/")).toMention(name);
  }
});
