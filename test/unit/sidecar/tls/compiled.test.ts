// What needs a reload, and what does not.
import { ocspAnswer, testAuthority } from "../../../support/certificates.ts";
import { certificate, expect, freePort, probe, secret, startBackend, test, tlsSecret } from "../../../support/index.ts";
import { askingClients, certified, startTlsPod } from "../../../support/tls-pod.ts";

const SHOP = "shop.example.com";
const [shop, wild] = [SHOP, "*.example.com"].map((name) => certificate(name));

test("a client authority reloads when it comes or changes, and when it goes only if it would do harm", async ({
  onTestFinished,
}) => {
  const pod = await startTlsPod(onTestFinished);
  const [first, second] = ["First", "Second"].map((name) => certificate(name, { ca: true }));
  const clients = [first, second].map((issuer) => certificate("client", { client: true, issuer }));
  /** For each client, whether the handshake took its certificate, refused it, or asked for none. */
  const treatment = (host) =>
    Promise.all(
      clients.map(({ cert, key }) =>
        pod.caddy.get(`https://${host}/`, { cert, key, rejectUnauthorized: false }).then(
          ({ body }) => (body === "CN=client" ? "taken" : "unasked"),
          () => "refused",
        ),
      ),
    );
  /** Makes a change, and gives the number of reloads that it took. */
  const reloadsFor = async (change: () => Promise<unknown>) => {
    const before = pod.reloads.length;
    await change();
    return pod.reloads.length - before;
  };
  const set = (entries) => reloadsFor(() => pod.set(entries));
  await pod.put(
    secret("first", { "ca.crt": first.cert }),
    secret("second", { "ca.crt": second.cert }),
    tlsSecret("shop", shop),
  );
  await pod.configure({});

  expect([await set({ [SHOP]: askingClients("first") }), await treatment(SHOP)]).toEqual([1, ["taken", "refused"]]);
  expect(await set({ [SHOP]: { ...askingClients("first"), ...certified("shop") } })).toBe(0);
  expect(await reloadsFor(() => pod.restart())).toBe(0);
  expect(await set({ [SHOP]: undefined })).toBe(0);
  expect(await set({ [SHOP]: askingClients("first") })).toBe(0);
  expect([await set({ [SHOP]: {} }), await treatment(SHOP)]).toEqual([1, ["unasked", "unasked"]]);

  await set({ [SHOP]: askingClients("first"), "*.example.com": askingClients("second", "default") });
  expect([await set({ "a.example.com": {} }), await treatment("a.example.com")]).toEqual([0, ["refused", "taken"]]);
  expect(await set({ "b.example.com": { clientAuth: "none" } })).toBe(1);
  expect(await treatment("b.example.com")).toEqual(["unasked", "unasked"]);
  // The wildcard's routes now answer for this host, so its old authority must not let clients in.
  expect([await set({ [SHOP]: undefined }), await treatment(SHOP)]).toEqual([1, ["refused", "taken"]]);
  expect(await reloadsFor(() => pod.put(secret("second", { "ca.crt": first.cert })))).toBe(1);
  expect(await treatment(SHOP)).toEqual(["taken", "refused"]);

  expect(await set({ "*.example.com": undefined, "a.example.com": undefined })).toBe(0);
  expect([await set({ "c.example.com": {} }), await treatment("c.example.com")]).toEqual([1, ["unasked", "unasked"]]);
  expect(new Set(pod.reloads)).toEqual(new Set(["client-authority"]));
});

test.for(["off", "on"])(
  "with ocspCheckInterval a certificate that has a responder is stapled, for its own hosts alone (ACME is %s)",
  async (acme, { onTestFinished }) => {
    const pod = await startTlsPod(onTestFinished);
    const port = await freePort();
    const options = acme === "on" ? { acme: { directory: `https://127.0.0.1:${port}/unused`, onDemand: {} } } : {};
    const stapled = certificate(["*.example.com", "theirs.test"], { ocsp: `http://127.0.0.1:${port}` });
    const answer = ocspAnswer(stapled);
    const responder = await startBackend({
      address: "127.0.0.1",
      port,
      handler: (_, response) => response.end(answer),
    });
    onTestFinished(responder.close);
    await pod.put(
      tlsSecret("stapled", { ...stapled, cert: stapled.cert + testAuthority().cert }),
      tlsSecret("shop", shop),
    );
    await pod.configure(options, { "*.example.com": certified("stapled"), "theirs.test": {} });
    expect(await pod.handshake("a.example.com")).toMatchObject({ serial: stapled.serial, staple: undefined });
    expect([pod.reloads, responder.requests]).toEqual([[], 0]);

    await pod.configure({ ...options, ocspInterval: "1h" });
    await expect(probe(async () => (await pod.handshake("a.example.com")).staple)).toBecome(answer);
    await pod.set({ [SHOP]: certified("shop") });
    expect([await pod.served(SHOP), await pod.served("theirs.test")]).toEqual([shop.serial, "self-signed"]);
    const reloads = pod.reloads.length;
    await pod.restart();
    await pod.set({ "plain.example.com": {}, "elsewhere.test": certified("missing") });
    await pod.put(tlsSecret("shop", wild));
    expect([await pod.served(SHOP), pod.reloads.length]).toEqual([wild.serial, reloads]);

    await pod.put(tlsSecret("stapled", wild));
    expect(await pod.handshake("a.example.com")).toMatchObject({ serial: wild.serial, staple: undefined });
    expect(pod.reloads.slice(reloads)).toEqual(["stapled-certificate"]);
  },
);

test("a host whose name is not valid in IDNA gets its certificate through a reload", async ({ onTestFinished }) => {
  const pod = await startTlsPod(onTestFinished);
  const odd = certificate("my--shop.test");
  await pod.put(tlsSecret("odd", odd), tlsSecret("wild", wild));
  await pod.configure({}, { "*.example.com": certified("wild") });
  await pod.set({ "xn--bcher-kva.example.com": {}, "one--two.example.com": {}, "no--tls.test": {} });
  expect([await pod.served("xn--bcher-kva.example.com"), await pod.served("one--two.example.com")]).toEqual([
    wild.serial,
    wild.serial,
  ]);
  expect([await pod.served("no--tls.test"), pod.reloads]).toEqual(["self-signed", []]);
  await pod.set({ "my--shop.test": certified("odd"), "my--shop.example.com": {} });
  await expect(pod.served("my--shop.test")).toBecome(odd.serial);
  await expect(pod.served("my--shop.example.com")).toBecome(wild.serial);
  expect(new Set(pod.reloads)).toEqual(new Set(["odd-host-name"]));
});
