import { certificateName } from "../../../infra/sidecar/acme/records.ts";
import { problem } from "../../support/acme/front.ts";
import { freshDomain, startAcme } from "../../support/acme/world.ts";
import { eventually, expect, ingress, service, test } from "../../support/index.ts";
import { until } from "../../support/probe.ts";

const site = (name: string, host: string, options = {}) => ingress(name, { "/": "web" }, { host, ...options });

test("a refusal, a limit and a failed challenge each back off, also across a restart", async ({
  cluster,
  onTestFinished,
}) => {
  const domain = freshDomain();
  const [refused, limited, lost, fine, later] = ["refused", "limited", "lost", "fine", "later"].map(
    (it) => `${it}.${domain}`,
  );
  const acme = await startAcme(cluster, onTestFinished);
  const { ca } = acme;
  // It has no address, so where it points cannot be told.
  ca.resolver.addresses.set(lost, []);
  const answers = {
    [refused]: problem(400, "rejectedIdentifier", "Policy forbids this name"),
    [limited]: problem(429, "rateLimited", "too many certificates for this exact set of identifiers", {
      "retry-after": "86400",
    }),
  };
  ca.intercept = ({ step, host }, forward) => (step === "order" && answers[host]) || forward();
  const failing = [site("refused", refused), site("limited", limited), site("lost", lost)];
  await cluster.apply(service("web"), failing, site("fine", fine));
  await acme.served(fine);
  await expect(acme.events("refused")).toMention("Warning CertificateFailed");
  await expect(cluster.warnings("refused")).toMention("Policy forbids this name (rejectedIdentifier)");
  await expect(cluster.warnings("limited")).toMention("too many certificates");
  await expect(cluster.warnings("lost")).toMention("Its HTTP-01 challenge failed");
  const pauseOf = async (host) => {
    const { at, retryAt } = (await acme.orderRecord(host)).failure;
    return Math.floor((retryAt - at) / 60_000);
  };
  expect(await Promise.all([refused, limited, lost].map(pauseOf))).toEqual([2, 1440, 2]);
  expect((await cluster.get(`https://${lost}/`, { rejectUnauthorized: false })).status).toBe(200);

  // Neither a restart nor making the Ingresses anew ends the back-off.
  const tries = () => ca.calls.filter(({ step, host }) => step === "order" && ![fine, later].includes(host)).length;
  const before = tries();
  await cluster.delete(failing);
  await cluster.settled();
  await cluster.process("sidecar").kill();
  await cluster.apply(failing, site("later", later));
  await acme.served(later);
  await expect(cluster.warnings("refused")).toMention("Policy forbids this name");
  expect(tries()).toBe(before);

  await cluster.setOptions({ acmeCA: null });
  await expect(cluster.warnings("refused")).toBecome([]);
});

test("a CA that throttles the account is left alone for as long as it asks, and its stray 404 costs no order", async ({
  cluster,
  onTestFinished,
}) => {
  const [first, second] = [freshDomain(), freshDomain()];
  const acme = await startAcme(cluster, onTestFinished);
  let [until429, early, downloads] = [undefined, 0, 0];
  acme.ca.intercept = ({ step }, forward) => {
    if (Date.now() < until429) early++;
    if (step === "download" && downloads++ === 0) return problem(404, "malformed", "Certificate not found");
    if (step !== "order" || until429) return forward();
    until429 = Date.now() + 4000;
    return problem(429, "rateLimited", "too many new orders from this account", { "retry-after": "4" });
  };
  await cluster.apply(service("web"), site("first", first));
  await expect(cluster.warnings("first")).toMention("too many new orders");
  await cluster.apply(site("second", second));
  for (const host of [first, second]) await acme.served(host);
  expect([early, acme.ca.issued()]).toEqual([0, 2]);
  await expect(cluster.warnings("first")).toBecome([]);
});

test("a host that points elsewhere causes no order until it points here", async ({ cluster, onTestFinished }) => {
  const host = freshDomain();
  const acme = await startAcme(cluster, onTestFinished);
  const old = await cluster.pod("old", { backend: (_, response) => response.writeHead(404).end() });
  await acme.turnOn({ publicHttpPort: old.port });
  acme.ca.resolver.addresses.set(host, [old.address]);
  await cluster.settled();
  await cluster.apply(service("web"), site("shop", host));
  await expect(cluster.warnings("shop")).toMention(`it points to ${old.address}, where another server answers`);
  expect(acme.ca.calls).toEqual([]);

  acme.ca.resolver.addresses.delete(host);
  await acme.served(host);
  expect(acme.ca.orders()).toHaveLength(1);
  await expect(cluster.warnings("shop")).toBecome([]);
});

test("a namespace gets only its share, and only a host's owner causes an order", async ({
  cluster,
  onTestFinished,
}) => {
  const domain = freshDomain();
  const [reserved, taken, solved] = ["reserved", "quiet", "solved"].map((name) => `${name}.${domain}`);
  const options = { acmeOrderLimit: 10, hostOwners: { [reserved]: "absent" }, sharedHosts: { [reserved]: ["quiet"] } };
  const acme = await startAcme(cluster, onTestFinished, { options });
  const hosts = Array.from({ length: 12 }, (_, index) => `h${index}.${domain}`);
  await cluster.apply(
    service("web", { namespace: "greedy" }),
    ingress("many", { "/": "web" }, { hosts, namespace: "greedy" }),
  );
  await until(() => acme.ca.issued() === 8, "The namespace has not had its share");
  await expect(cluster.warnings("many", "greedy")).toMention('namespace "greedy" has had its share of the 10 orders');

  await cluster.process("sidecar").kill();
  const namespace = "quiet";
  await cluster.apply(
    service("web", { namespace }),
    site("guest", reserved, { namespace }),
    ingress("solver", { "/.well-known/acme-challenge/token": "web" }, { host: solved, namespace }),
    site("own", taken, { namespace }),
  );
  await acme.served(taken);
  await expect(cluster.warnings("guest", namespace)).toMention(
    'only namespace "absent", which holds it, can cause that',
  );
  expect(
    acme.ca
      .orders()
      .map(({ host }) => host)
      .filter((host) => !hosts.includes(host)),
  ).toEqual([taken]);
  expect(acme.ca.issued()).toBe(9);
});

test("a sidecar can write its own Secrets and no others, and can get no account's token", async ({ cluster }) => {
  const { namespace } = cluster;
  const token = await cluster.tokenFor(namespace, "forecaddie-sidecar");
  const labels = { "forecaddie.io/acme": "certificate" };
  const secret = (name, more = {}, metadata = {}) => ({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { namespace, name, labels, ...metadata },
    ...more,
  });
  const as = async (verb: string, object) =>
    (await cluster.kubectl(["--token", token, verb, "--filename=-"], { input: JSON.stringify(object) })).stderr;
  const annotations = { "kubernetes.io/service-account.name": "forecaddie-functions" };
  const theirs = [secret("database"), secret("forecaddie-acme-lookalike", {}, { labels: {} })];
  await cluster.apply(theirs);
  const refusals = [
    ["create", secret("forecaddie-acme-token", { type: "kubernetes.io/service-account-token" }, { annotations })],
    ["create", secret("forecaddie-options")],
    ["create", secret(undefined, {}, { generateName: "other-" })],
    ["replace", secret("database")],
    ["replace", secret("forecaddie-acme-lookalike")],
    ...theirs.map((object) => ["delete", object]),
  ];
  // The API server takes a moment to enforce a new policy.
  await eventually(async () => {
    const { stderr } = await cluster.kubectl([
      "--token",
      token,
      "-n",
      namespace,
      "create",
      "secret",
      "generic",
      "x",
      "--dry-run=server",
    ]);
    expect(stderr).toContain("A sidecar may write only Secrets");
  });
  for (const [verb, object] of refusals) expect(await as(verb, object)).toContain("A sidecar may write only Secrets");
  expect(await as("create", secret(certificateName("a.test"), {}, { namespace: "default" }))).toContain("forbidden");
  for (const verb of ["create", "replace", "delete"])
    expect(await as(verb, secret(certificateName("a.test")))).toBe("");
});
