import { certificate, expect, freePort, probe, test, tlsSecret } from "../../../support/index.ts";
import { startPebble } from "../../../support/pebble.ts";
import { certified, startTlsPod } from "../../../support/tls-pod.ts";

const SHOP = "shop.example.com";
const shop = certificate(SHOP);

/** `validated` has the ports on which the CA looks for its challenges. */
async function startAcme(onTestFinished, validated = {}) {
  const pod = await startTlsPod(onTestFinished);
  const ca = await startPebble({ http: pod.http, https: pod.https, ...validated });
  onTestFinished(ca.stop);
  await pod.put(tlsSecret("shop", shop));
  await pod.configure({ acme: { directory: ca.options.acmeCA, trustedRoots: ca.options.acmeTrustedRoots } });
  return { pod, ca };
}

test("a new host's certificate is obtained ahead of its clients with no reload, and a Secret replaces it", async ({
  onTestFinished,
}) => {
  const { pod, ca } = await startAcme(onTestFinished);
  const hosts = [SHOP, "a.example.com", "b.example.com", "c.example.com"];
  await pod.set(Object.fromEntries(hosts.map((host) => [host, certified("acme")])));
  await expect(probe(() => [...pod.tls.expiries()].map(({ host }) => host))).toBecome(hosts);
  const { serial, issuer } = await pod.handshake(SHOP);
  expect([issuer, await pod.served("stranger.example.com")]).toEqual([
    expect.stringContaining("Pebble"),
    "self-signed",
  ]);
  expect(ca.log()).not.toContain("stranger");
  await pod.restart();
  await pod.set({ [SHOP]: undefined });
  expect(pod.reloads).toEqual([]);

  await pod.set({ [SHOP]: certified("shop") });
  await pod.restart();
  expect([await pod.served(SHOP), pod.reloads]).toEqual([shop.serial, ["acme-replaced"]]);
  await pod.set({ [SHOP]: certified("acme") });
  expect(await pod.served(SHOP)).toBe(serial);
});

test("while an order fails, clients get the default certificate at once, and order nothing", async ({
  onTestFinished,
}) => {
  const { pod, ca } = await startAcme(onTestFinished, { http: await freePort(), https: await freePort() });
  await pod.set({ [SHOP]: certified("acme") });
  await expect(probe(() => pod.caddy.log())).toMention("will retry");
  const orders = () => ca.log().match(/Added order/g).length;
  const before = orders();
  expect(await Promise.all([1, 2, 3].map(() => pod.served(SHOP)))).toEqual(Array(3).fill("self-signed"));
  expect([orders(), pod.reloads]).toEqual([before, []]);
  await pod.set({ [SHOP]: certified("shop") });
  expect(await pod.served(SHOP)).toBe(shop.serial);
});
