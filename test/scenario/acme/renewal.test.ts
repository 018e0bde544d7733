import { secrets } from "../../../shared/kube/objects.ts";
import { freshDomain, startAcme } from "../../support/acme/world.ts";
import { expect, ingress, service, test } from "../../support/index.ts";
import { until } from "../../support/probe.ts";
import { reloadsOf } from "../../support/traffic.ts";

test("a certificate is renewed before it expires while AWS is down, with no reload", async ({
  cluster,
  onTestFinished,
}) => {
  const host = freshDomain();
  const acme = await startAcme(cluster, onTestFinished, { replicas: 2, validSeconds: 15 });
  await cluster.apply(service("web"), ingress("shop", { "/": "web" }, { host }));
  const first = await acme.served(host);
  cluster.process("cloud").freeze();
  const [reloads, { notBefore, notAfter, renewAt }] = [reloadsOf(cluster), await acme.certificateRecord(host)];
  expect((renewAt - notBefore) / (notAfter - notBefore)).toSatisfy((part) => part >= 0.6 && part <= 0.67);

  const second = await acme.served(host, first);
  expect(second.pubkey).not.toEqual(first.pubkey);
  expect([acme.ca.issued(), reloadsOf(cluster)]).toEqual([2, reloads]);
  await expect(acme.events("shop")).toMention(`Renewing the certificate for "${host}"`);
});

test("the CA's advice brings a renewal forward, but does not cause one after another", async ({
  cluster,
  onTestFinished,
}) => {
  const host = freshDomain();
  const acme = await startAcme(cluster, onTestFinished, { validSeconds: 3600 });
  const windowAt = (time: number) => ({ start: new Date(time), end: new Date(time + 1) });
  const later = Date.now() + 3000_000;
  acme.ca.advise = () => windowAt(later);
  await cluster.apply(service("web"), ingress("shop", { "/": "web" }, { host }));
  const first = await acme.served(host);
  await expect.poll(async () => (await acme.certificateRecord(host)).renewAt - later).toBeOneOf([0, 1]);

  const asked = new Set();
  acme.ca.advise = (id) => asked.add(id) && windowAt(Date.now() - 1000);
  await acme.served(host, first);
  const [, serial] = acme.ca.orders()[1].payload.replaces.split(".");
  expect(BigInt(`0x${Buffer.from(serial, "base64url").toString("hex")}`)).toBe(BigInt(`0x${first.serialNumber}`));
  await until(() => asked.size === 2, "Nobody has asked about the new certificate");
  await expect.poll(async () => acme.certificateRecord(host).then((it) => it.renewAt === it.keptUntil)).toBe(true);
  expect(acme.ca.issued()).toBe(2);
});

test("a lost or damaged Secret is replaced, and one whose host is gone is removed", async ({
  cluster,
  onTestFinished,
}) => {
  const host = freshDomain();
  const acme = await startAcme(cluster, onTestFinished);
  const shop = ingress("shop", { "/": "web" }, { host });
  await cluster.apply(service("web"), shop);
  const first = await acme.served(host);
  await cluster.kube.patch(secrets, (await acme.secret(host)).metadata, { data: { "tls.crt": btoa("damaged") } });
  const second = await acme.served(host, first);
  await cluster.kube.delete(secrets, (await acme.secret(host)).metadata);
  const third = await acme.served(host, second);

  await cluster.delete(shop);
  await expect.poll(() => acme.certificateRecord(host).read()).toHaveProperty("unusedSince");
  await cluster.apply(shop);
  expect((await acme.served(host)).serialNumber).toBe(third.serialNumber);
  await expect.poll(() => acme.certificateRecord(host).read()).not.toHaveProperty("unusedSince");

  await acme.turnOn({ acmeKeepSeconds: 1 });
  await cluster.delete(shop);
  await expect(acme.secret(host)).toBecome(undefined);
  expect(acme.ca.issued()).toBe(3);
});

test("with another CA, the old certificate is served until the new one is there", async ({
  cluster,
  onTestFinished,
}) => {
  const host = freshDomain();
  const old = await startAcme(cluster, onTestFinished);
  await cluster.apply(service("web"), ingress("shop", { "/": "web" }, { host }));
  const { serialNumber } = await old.served(host);
  await old.turnOn({ acmeCA: "https://127.0.0.1:1/dir" });
  await expect(cluster.warnings("shop")).toMention("The CA cannot be reached");
  expect((await old.get(host)).certificate.serialNumber).toBe(serialNumber);
  await (await startAcme(cluster, onTestFinished)).served(host);
});
