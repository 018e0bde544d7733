import { CHALLENGE_RESULTS_NAME, CHALLENGES_NAME } from "../../../shared/kube/names.ts";
import { configMaps } from "../../../shared/kube/objects.ts";
import { decodeResults, encodeChallenges } from "../../../shared/protocol/challenges.ts";
import { freshDomain, startAcme } from "../../support/acme/world.ts";
import { zoneAt } from "../../support/dns/zones.ts";
import { eventually, expect, ingress, probe, service, testWith } from "../../support/index.ts";

/** `test/support/isolate` makes it local. The sidecar takes it for a public one. */
const PUBLIC_ADDRESS = "198.18.0.1";

const test = testWith({ dnsZones: ["example.com"], clusters: 2, timeScale: 10, schedule: false }).extend({
  zone: async ({ cluster }, use) => {
    const [{ id }] = await cluster.cloud.zones();
    const zone = zoneAt(cluster.cloud.route53Endpoint, id);
    const texts = async (name: string) =>
      (await zone.records())
        .filter((it) => it.name === name && it.type === "TXT")
        .flatMap(({ values }) => values.map((it) => it.slice(1, -1)));
    await use({ ...zone, texts });
  },
});

async function withDns(cluster, zone, onTestFinished, options = {}) {
  const acme = await startAcme(cluster, onTestFinished, { options });
  acme.ca.resolver.textsOf = zone.texts;
  await cluster.cloud.idle();
  return acme;
}

test("a wildcard and its apex are challenged at one name from two clusters, and a foreign value stays", async ({
  stack,
  zone,
  onTestFinished,
}) => {
  const domain = freshDomain();
  const [name, hosts] = [`_acme-challenge.${domain}`, [domain, `*.${domain}`]];
  const foreign = { name, type: "TXT", ttl: 77, values: ['"someone-else"'] };
  await zone.add(foreign);
  const acme = await withDns(stack.clusters[0], zone, onTestFinished, { acmeChallenge: "dns-01" });
  await stack.clusters[1].setOptions({ ...acme.ca.options, acmeChallenge: "dns-01" });
  // No validation starts until all four values are there together.
  const together = eventually(async () => expect(await zone.texts(name)).toHaveLength(5), {
    interval: 300,
    timeout: 60_000,
  });
  acme.ca.intercept = async ({ step }, forward) => (step === "challenge" ? together.then(forward) : forward());
  for (const cluster of stack.clusters) await cluster.apply(service("web"), ingress("shop", { "/": "web" }, { hosts }));
  await together;

  for (const cluster of stack.clusters) {
    for (const host of [domain, `any.${domain}`]) await expect(acme.get(host, cluster)).toBeServedBy("web");
    await expect(cluster.get(`any.${domain}/`)).toAnswer(308);
  }
  expect([acme.ca.orders().length, acme.ca.issued()]).toEqual([4, 4]);
  await expect(probe(async () => (await zone.records()).filter((it) => it.name === name))).toBecome([foreign]);
  const calls = await stack.cloud.calls();
  expect(calls.filter(({ action }) => action === "route53:GetChange")).not.toEqual([]);
});

test("the challenge is chosen by where a host points", async ({ cluster, zone, onTestFinished }) => {
  const domain = freshDomain();
  const acme = await withDns(cluster, zone, onTestFinished);
  const { addresses } = acme.ca.resolver;
  const old = await cluster.pod("old", { backend: (_, response) => response.writeHead(404).end() });
  const [moving, inside, outside, broken] = ["moving", "inside", "outside", "broken"].map((it) => `${it}.${domain}`);
  const [unzoned, wildcard] = [freshDomain("example.org"), `*.${freshDomain("example.org")}`];
  addresses.set(outside, [PUBLIC_ADDRESS]);
  await zone.add({ name: `_acme-challenge.${broken}`, type: "CNAME", ttl: 60, values: ["elsewhere.example.net"] });
  await cluster.apply(
    service("web"),
    ingress("shop", { "/": "web" }, { hosts: [inside, outside, broken, unzoned, wildcard] }),
  );
  for (const host of [inside, outside, broken, unzoned]) await acme.served(host);
  await expect(cluster.warnings("shop")).toMention(`"${wildcard}": it needs the DNS-01 challenge`);
  // Its certificate comes before its traffic does.
  addresses.set(moving, [old.address]);
  await acme.turnOn({ publicHttpPort: old.port });
  await cluster.settled();
  await cluster.apply(ingress("moving", { "/": "web" }, { host: moving }));
  await acme.served(moving);

  const byHttp = (host: string) => acme.ca.log().includes(`Attempting to validate w/ HTTP: http://${host}`);
  expect([moving, inside, outside, broken, unzoned].map(byHttp)).toEqual([false, false, true, true, true]);
  expect([acme.ca.orders().length, acme.ca.orders(wildcard)]).toEqual([5, []]);
});

test("sync-dns writes no challenge for a name that the cluster does not serve, and removes no one else's", async ({
  cluster,
  zone,
  onTestFinished,
}) => {
  const [served, stranger] = [freshDomain(), freshDomain()];
  const acme = await withDns(cluster, zone, onTestFinished, { acmeChallenge: "http-01" });
  await cluster.apply(service("web"), ingress("shop", { "/": "web" }, { hosts: [served, "shop.example.org"] }));
  await acme.served(served);
  // As a sidecar that has been taken over would.
  await cluster.process("sidecar").stop();
  const [a, b, c, d] = [..."abcd"].map((letter) => letter.repeat(43));
  await zone.add({ name: `_acme-challenge.${served}`, type: "TXT", ttl: 60, values: [`"${c}"`] });
  const ask = async (requests) => {
    const metadata = { namespace: cluster.namespace, name: CHALLENGES_NAME };
    await cluster.apply({ apiVersion: "v1", kind: "ConfigMap", metadata, data: encodeChallenges({ requests }) });
    await cluster.cloud.idle();
    const { results } = decodeResults(
      await cluster.kube.get(configMaps, { ...metadata, name: CHALLENGE_RESULTS_NAME }),
    );
    return requests.map(({ value }) => results[value].reason ?? results[value].state);
  };
  expect(
    await ask([
      { host: stranger, value: a },
      { host: "shop.example.org", value: b },
      { host: served, value: c },
      { host: served, value: d },
    ]),
  ).toEqual([
    expect.stringContaining("does not serve the host"),
    expect.stringContaining("none of this cluster's zones"),
    expect.stringContaining("from someone else"),
    "present",
  ]);
  expect([await zone.texts(`_acme-challenge.${stranger}`), await zone.texts(`_acme-challenge.${served}`)]).toEqual([
    [],
    [c, d],
  ]);
  await ask([]);
  expect(await zone.texts(`_acme-challenge.${served}`)).toEqual([c]);
});
