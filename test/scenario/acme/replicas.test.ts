import { randomBytes } from "node:crypto";
import pMap from "p-map";
import { configMaps, secrets } from "../../../shared/kube/objects.ts";
import { freshDomain, startAcme } from "../../support/acme/world.ts";
import { expect, ingress, probe, request, secret, service, test, tlsSecret } from "../../support/index.ts";
import { HASHES } from "../../support/passwords.ts";
import { until } from "../../support/probe.ts";
import { withNginx } from "../../support/routes.ts";
import { metricsOf, reloadsOf } from "../../support/traffic.ts";

test("two replicas share one order for each host, and a new pod serves it with the CA and AWS away", async ({
  cluster,
  onTestFinished,
}) => {
  const [domain, macKey] = [freshDomain(), randomBytes(32)];
  const [open, guarded, own] = ["open", "guarded", "own"].map((name) => `${name}.${domain}`);
  const guards = { "auth-type": "basic", "auth-secret": "users", "allowlist-source-range": "192.0.2.0/24" };
  await cluster.apply(
    service("web"),
    service("solver"),
    secret("users", { auth: `ann:${HASHES.apr1}` }),
    withNginx("guarded", guards, { "/": "web" }, { host: guarded }),
    tlsSecret("own", own),
    ingress("own", { "/": "web" }, { host: own, tls: "own" }),
  );
  const acme = await startAcme(cluster, onTestFinished, {
    replicas: 2,
    macKeys: { "key-1": macKey.toString("base64url") },
    options: { email: "ops@example.com", acmeEABKeyId: "key-1" },
  });
  await expect(cluster.warnings("forecaddie-options", cluster.namespace)).toMention("no ACME account can be bound");
  await expect(cluster.warnings("guarded")).toMention("externalAccountRequired");

  const reloads = reloadsOf(cluster);
  await cluster.apply(
    secret("forecaddie-options", { acmeEABMacKey: macKey.toString("base64") }, { namespace: cluster.namespace }),
    ingress("open", { "/": "web", "/.well-known/acme-challenge/theirs": "solver" }, { host: open }),
  );
  const [{ serialNumber, valid_to }] = await Promise.all([acme.served(open), acme.served(guarded)]);
  expect([
    acme.ca
      .orders()
      .map(({ host }) => host)
      .sort(),
    acme.ca.issued(),
  ]).toEqual([[guarded, open], 2]);
  expect([acme.balancer.picked.size, reloadsOf(cluster)]).toEqual([2, reloads]);
  await expect(acme.get(guarded)).toAnswer(403);
  await expect(cluster.get(`${open}/`)).toAnswer(308);
  await expect(cluster.get(`${open}/.well-known/acme-challenge/theirs`)).toBeServedBy("solver");

  // What users see.
  const expiresAt = new Date(valid_to).toISOString();
  await expect(acme.events("open")).toMention(
    `Normal CertificateOrdering: Ordering a certificate for "${open}", by HTTP-01`,
  );
  await expect(acme.events("open")).toMention(
    `Normal CertificateIssued: Host "${open}" has a new certificate from Pebble`,
  );
  await expect(cluster.warnings("guarded")).toBecome([]);
  await expect(probe(() => metricsOf(cluster))).toMention(
    `timestamp_seconds{namespace="default",host="${open}"} ${Date.parse(valid_to) / 1000}`,
  );
  await expect
    .poll(async () => (await cluster.invoke("inspect", { request: { view: "status" } })).certificates)
    .toMatchObject([
      { host: guarded, source: "acme", issuer: expect.stringContaining("Pebble") },
      { host: open, source: "acme", issuer: expect.stringContaining("Pebble"), expiresAt },
      { host: own, source: "secret", secret: "default/own", issuer: "Forecaddie test authority" },
    ]);
  for (const { stdout } of await Promise.all([cluster.cli(["status"]), cluster.cli(["explain", `https://${open}/`])]))
    expect(stdout).toMatch(new RegExp(`ACME, issued by Pebble.*, expires on ${expiresAt.slice(0, 10)}`));

  // Keys are in Secrets, and nowhere that the functions can read.
  const stored = await cluster.kube.list(secrets, {
    namespace: cluster.namespace,
    labelSelector: "forecaddie.io/acme",
  });
  expect(stored.map(({ type }) => type).sort()).toEqual(["Opaque", "kubernetes.io/tls", "kubernetes.io/tls"]);
  const readable = JSON.stringify([
    await cluster.kube.list(configMaps),
    await acme.events("open"),
    cluster.process("sidecar").log(),
  ]);
  for (const { data } of stored) expect(readable).not.toContain(atob(data.key ?? data["tls.key"]).split("\n")[1]);

  await acme.ca.stop();
  cluster.process("cloud").freeze();
  expect((await acme.get(open, await acme.addPod())).certificate.serialNumber).toBe(serialNumber);
});

test("a leader that is killed at any step of an order costs no second certificate", async ({
  cluster,
  onTestFinished,
}) => {
  const domain = freshDomain();
  const acme = await startAcme(cluster, onTestFinished, { replicas: 3 });
  // Each host's order stalls at one step: just before the CA has the call, or just after it has acted on it.
  const steps = ["order", "authorization", "challenge", "poll", "finalize", "download"];
  const hosts = steps.flatMap((step) => [`before-${step}.${domain}`, `after-${step}.${domain}`]);
  const stalled = new Set();
  acme.ca.intercept = async ({ step, host }, forward) => {
    const [moment, itsStep] = host?.split(".")[0].split("-") ?? [];
    if (step !== itsStep || !step || stalled.has(host)) return forward();
    const answer = moment === "after" ? await forward() : undefined;
    if (answer?.status >= 400) return answer;
    stalled.add(host);
    return new Promise(() => {});
  };
  await cluster.apply(service("web"), ingress("shop", { "/": "web" }, { hosts }));
  await until(() => stalled.size === hosts.length, "Not every order has reached its step");

  const first = await acme.leader();
  await acme.kill(first);
  for (const host of hosts) await acme.served(host);
  expect((await acme.leader()).name).not.toBe(first.name);
  expect(hosts.map((host) => acme.ca.issued(host))).toEqual(hosts.map(() => 1));
  // Only an order whose URL never arrived is made again. Nothing was validated or issued under it.
  expect(hosts.filter((host) => acme.ca.orders(host).length !== 1)).toEqual([`after-order.${domain}`]);
  for (const host of hosts) await expect(acme.orderRecord(host)).toBecome(undefined);
});

test("200 hosts at once get a certificate each, and no request is lost meanwhile", async ({
  cluster,
  onTestFinished,
}) => {
  const domain = freshDomain();
  const hosts = Array.from({ length: 200 }, (_, index) => `h${index}.${domain}`);
  await cluster.apply(
    service("web", { pods: 1 }),
    tlsSecret("own", domain),
    ingress("own", { "/": "web" }, { host: domain, tls: "own" }),
  );
  const acme = await startAcme(cluster, onTestFinished, { replicas: 2 });
  const reloads = reloadsOf(cluster);
  await cluster.apply(ingress("many", { "/": "web" }, { hosts }));
  const statuses = new Set();
  const isDone = async () => {
    for (const { ports } of acme.pods)
      statuses.add(await request(ports, `https://${domain}/`).then(({ status }) => status, String));
    return acme.ca.issued() >= hosts.length;
  };
  await until(isDone, "Not every host has its certificate", { timeout: 100_000 });
  await pMap(hosts, (host) => acme.served(host), { concurrency: 8 });
  expect([acme.ca.orders().length, acme.ca.issued(), reloadsOf(cluster), [...statuses]]).toEqual([
    200,
    200,
    reloads,
    [200],
  ]);
});
