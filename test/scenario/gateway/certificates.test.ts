import { freshDomain, startAcme } from "../../support/acme/world.ts";
import { zoneAt } from "../../support/dns/zones.ts";
import { gateway, gatewayClass, httpRoute, listener, test, through } from "../../support/gateway.ts";
import { expect, service } from "../../support/index.ts";

test("a listener with no Secret gets certificates for its route's host and wildcard, by DNS-01", async ({
  cluster,
  onTestFinished,
}) => {
  const host = freshDomain();
  const acme = await startAcme(cluster, onTestFinished, { options: { acmeChallenge: "dns-01" } });
  const [{ id }] = await cluster.cloud.zones();
  acme.ca.resolver.textsOf = async (name: string) => {
    const records = await zoneAt(cluster.cloud.route53Endpoint, id).records();
    const texts = records.filter((it) => it.name === name && it.type === "TXT").flatMap(({ values }) => values);
    return texts.map((text) => text.slice(1, -1));
  };
  const tls = { options: { "forecaddie.io/certificate": "automatic" } };
  const edge = gateway("edge", [listener("https", { protocol: "HTTPS", port: 443, tls })]);
  await cluster.apply(
    gatewayClass(),
    edge,
    service("web"),
    httpRoute("shop", "edge", { "/": "web" }, { hostnames: [host, `*.${host}`] }),
  );
  await expect.poll(() => acme.ca.issued(), { timeout: 90_000 }).toBe(2);
  for (const name of [host, `any.${host}`])
    await expect(through(cluster, edge, `https://${name}/`, { ca: acme.ca.root })).toBeServedBy("web");
  expect(acme.ca.issued()).toBe(2);
});
