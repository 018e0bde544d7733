import { certificateName, RECORD_KEY } from "../../../infra/sidecar/acme/records.ts";
import { secrets } from "../../../shared/kube/objects.ts";
import { freshDomain, startAcme } from "../../support/acme/world.ts";
import { expect, ingress, probe, request, service, test } from "../../support/index.ts";
import { metricsOf, reloadsOf } from "../../support/traffic.ts";

test("a first handshake on any replica waits for its certificate, and a wildcard's names are bounded", async ({
  cluster,
  onTestFinished,
}) => {
  const [domain, named, customer] = [freshDomain(), freshDomain(), freshDomain()];
  const acme = await startAcme(cluster, onTestFinished, {
    replicas: 2,
    options: { onDemandTLS: true, onDemandLimit: 3 },
  });
  const reloads = reloadsOf(cluster);
  await cluster.apply(service("web"), ingress("tenants", { "/": "web" }, { hosts: [`*.${domain}`, named] }));
  for (const { ports } of acme.pods) await expect(request(ports, `${named}/`)).toAnswer(308);
  expect(acme.ca.calls).toEqual([]);

  for (const host of [named, `one.${domain}`]) {
    const answers = await Promise.all(
      acme.pods.flatMap((pod) => [acme.get(host, pod), acme.get(host.toUpperCase(), pod)]),
    );
    expect(new Set(answers.map(({ status, certificate }) => `${status} ${certificate.serialNumber}`)).size).toBe(1);
  }
  await expect(acme.get(customer).read()).rejects.toThrow("self-signed certificate");
  await expect(probe(() => metricsOf(cluster))).toMention(
    `timestamp_seconds{namespace="default",host="one.${domain}"}`,
  );

  const flood = Array.from({ length: 20 }, (_, index) => acme.get(`x${index}.${domain}`, acme.pods[index % 2]));
  const outcomes = await Promise.allSettled(flood);
  expect(outcomes.filter(({ status }) => status === "fulfilled")).toHaveLength(2);
  expect([acme.ca.orders().length, reloadsOf(cluster)]).toEqual([4, reloads]);
  await expect(cluster.warnings("tenants")).toMention("has had its 3 new names on demand for this week");
});

test("onDemandAsk decides the names, which are renewed only while clients come", async ({
  cluster,
  onTestFinished,
}) => {
  const [busy, idle, stranger] = [freshDomain(), freshDomain(), freshDomain()];
  const backend = ({ url }, response) => response.writeHead(url.endsWith(`?domain=${stranger}`) ? 403 : 200).end();
  const { address, port } = await cluster.pod("ask", { backend });
  await cluster.apply(service("web"), ingress("rest", {}, { defaultBackend: "web" }));
  const options = { onDemandTLS: true, onDemandAsk: `http://${address}:${port}/ask`, onDemandLimit: 0 };
  const acme = await startAcme(cluster, onTestFinished, { options });
  const [{ certificate }] = await Promise.all([acme.get(busy), acme.get(idle)]);
  await expect(acme.get(stranger).read()).rejects.toThrow("alert internal error");

  for (const host of [idle, busy]) {
    const due = JSON.stringify({ version: 1, ...(await acme.certificateRecord(host)), renewAt: Date.now() });
    const key = { namespace: cluster.namespace, name: certificateName(host) };
    await cluster.kube.patch(secrets, key, { metadata: { annotations: { [RECORD_KEY]: due } } });
  }
  await acme.served(busy, certificate);
  expect([busy, idle, stranger].map((host) => acme.ca.orders(host).length)).toEqual([2, 1, 0]);

  await cluster.process("sidecar").stop("SIGKILL");
  await expect(acme.get(idle)).toBeServedBy("web");
});

test("with neither email nor acmeCA, nothing is ordered", async ({ cluster }) => {
  await cluster.setOptions({ onDemandTLS: true });
  const host = freshDomain();
  await cluster.apply(service("web"), ingress("shop", { "/": "web" }, { host, tls: [{ hosts: [host] }] }));
  await cluster.settled();
  await expect(cluster.get(`https://${host}/`, { rejectUnauthorized: false })).toBeServedBy("web");
  expect(JSON.stringify((await cluster.caddyConfig()).apps.tls)).not.toMatch(/"(automate|issuers)"|"on_demand":true/);
  expect(await cluster.kube.list(secrets, { labelSelector: RECORD_KEY })).toEqual([]);
});
