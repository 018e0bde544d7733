import { freshDomain, startAcme } from "../../support/acme/world.ts";
import { zoneAt } from "../../support/dns/zones.ts";
import { backendRef, gateway, gatewayClass, httpRoute, listener, test, through } from "../../support/gateway.ts";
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

test("cert-manager's solver gets its challenge past a redirect, while our own issuer is on", async ({
  cluster,
  onTestFinished,
}) => {
  const host = freshDomain();
  await startAcme(cluster, onTestFinished);
  const [edge, hostnames] = [gateway("edge"), [host]];
  const toHttps = { filters: [{ type: "RequestRedirect", requestRedirect: { scheme: "https", statusCode: 301 } }] };
  await cluster.apply(gatewayClass(), edge, httpRoute("shop", "edge", [toHttps], { hostnames }));
  const path = "/.well-known/acme-challenge/LoqXcYV8q5ONbJQxbmR7SCTNo3tiAXDfowyjxAjEuX0";
  await expect(through(cluster, edge, `${host}/`)).toAnswer(301);

  // As cert-manager makes it: one exact path, to a Service of its own.
  const rule = { matches: [{ path: { type: "Exact", value: path } }], backendRefs: [backendRef("solver")] };
  const solver = httpRoute("cm-acme-http-solver-abcde", "edge", [rule], { hostnames });
  await cluster.apply(service("solver"), solver);
  await expect(through(cluster, edge, host + path)).toBeServedBy("solver");
  await expect(through(cluster, edge, `${host}/`)).toAnswer(301);
});
