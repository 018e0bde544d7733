import { readFileSync } from "node:fs";
import { join } from "node:path";
import { AssemblyContext } from "../../../../infra/sidecar/config/context.ts";
import { callAdmin, untilOneListener } from "../../../support/caddy.ts";
import { withNegativeSerial } from "../../../support/certificates.ts";
import { request } from "../../../support/http.ts";
import { certificate, expect, probe, test, tlsSecret } from "../../../support/index.ts";
import { certified, keysIn, startTlsPod } from "../../../support/tls-pod.ts";

const SHOP = "shop.example.com";
const [shop, renewed, wild, other] = [SHOP, SHOP, "*.example.com", "other.test"].map((name) => certificate(name));

test("a name gets its own certificate, its wildcard's or a default, and never acts as a path", async ({
  onTestFinished,
}) => {
  const pod = await startTlsPod(onTestFinished);
  const longest = `${"a".repeat(63)}.`.repeat(3) + "b".repeat(61);
  const [long, option] = [certificate(longest), certificate("option.test")];
  await pod.put(...Object.entries({ shop, wild, other, long, option }).map(([name, pair]) => tlsSecret(name, pair)));
  await pod.configure({});
  const json = () => JSON.stringify(pod.tls.json(new AssemblyContext(pod.layout, pod.store.get)));
  const before = json();
  await pod.set({
    [SHOP]: certified("shop"),
    [longest]: certified("long"),
    "*.example.com": certified("wild"),
    "": certified("other"),
    "mine.example.com": certified("missing"),
    "theirs.example.com": certified("default", "tenant"),
    "../token": certified("shop"),
  });
  const expected = {
    [SHOP]: shop.serial,
    "Shop.EXAMPLE.com": shop.serial,
    [longest]: long.serial,
    "ANY.example.com": wild.serial,
    "a.b.example.com": other.serial,
    "example.com": other.serial,
    token: other.serial,
    [`${longest}b`]: other.serial,
    "": other.serial,
    "mine.example.com": other.serial,
    "theirs.example.com": "self-signed",
    "../token": "self-signed",
    "s*p.example.com": "self-signed",
    "../exact/shop.example.com": "self-signed",
    "{env.HOME}": "self-signed",
  };
  const seen = async () =>
    Object.fromEntries(await Promise.all(Object.keys(expected).map(async (name) => [name, await pod.served(name)])));
  expect(await seen()).toEqual(expected);
  expect([pod.reloads, json()]).toEqual([[], before]);

  await pod.configure({ defaultCertificate: { name: "option" } });
  expect(await seen()).toMatchObject({ [SHOP]: shop.serial, "": option.serial, "theirs.example.com": option.serial });
  await pod.put(tlsSecret("option", renewed));
  expect(await seen()).toMatchObject({ "": renewed.serial, "theirs.example.com": renewed.serial });
  await pod.set({ [SHOP]: undefined });
  expect([await pod.served(SHOP), pod.reloads]).toEqual([wild.serial, ["options"]]);
  expect(keysIn(pod.layout.runDirectory)).not.toContain(shop.key);
});

test("the loopback server gives a key only for the token, and only by a host's name", async ({ onTestFinished }) => {
  const pod = await startTlsPod(onTestFinished);
  await pod.put(tlsSecret("shop", shop));
  await pod.configure({}, { [SHOP]: certified("shop") });
  const token = readFileSync(join(pod.layout.runDirectory, "tls/token"), "utf8");
  const ask = (path, auth?) => request({ http: pod.layout.certificates.port }, `localhost${path}`, { auth });
  const forName = (name) => `/certificate?server_name=${encodeURIComponent(name)}`;
  expect((await ask(forName(SHOP), `caddy:${token}`)).body).toContain(shop.key);
  for (const path of [forName(SHOP), `/permission?domain=${SHOP}`, `/exact/${SHOP}`, "/token"]) {
    for (const auth of [undefined, "caddy:", `caddy:${token.slice(1)}`])
      expect(await ask(path, auth)).toMatchObject({ status: 403, body: "" });
  }
  for (const name of ["../token", "..", `../exact/${SHOP}`, "s*", `${SHOP}\n`, `${SHOP}?`, "x.-", "{file./etc/hosts}"])
    expect((await ask(forName(name), `caddy:${token}`)).body, name).toMatch(/^\{[^\n]*"id":"self-signed"/);
});

test("a failed request to the loopback server logs no token", async ({ onTestFinished }) => {
  const pod = await startTlsPod(onTestFinished);
  await pod.configure({});
  const config = await callAdmin(pod.caddy.admin, "/config/");
  config.apps.http.servers.certificates.routes = [{ handle: [{ handler: "static_response", abort: true }] }];
  await pod.caddy.load(config);
  await untilOneListener([pod.https, pod.layout.certificates.port]);
  await expect(pod.served(SHOP).read()).rejects.toThrow("alert");
  await expect(probe(() => pod.caddy.log())).toMention("caddy:***@127.0.0.1");
  expect(pod.caddy.log()).not.toContain(readFileSync(join(pod.layout.runDirectory, "tls/token"), "utf8"));
});

test("a pair that Go refuses never replaces a good one, through a restart too", async ({ onTestFinished }) => {
  const pod = await startTlsPod(onTestFinished);
  await pod.put(tlsSecret("shop", shop), tlsSecret("odd", withNegativeSerial(other)));
  await pod.configure({}, { [SHOP]: certified("shop"), "other.test": certified("odd") });
  await expect(pod.served("other.test")).toBecome("self-signed");
  await pod.put(tlsSecret("shop", withNegativeSerial(renewed)));
  const state = async () => [await pod.served(SHOP), await pod.served("other.test"), await pod.warnings()];
  const refused = expect.stringContaining("that Caddy refuses");
  expect(await state()).toEqual([shop.serial, "self-signed", [refused, refused]]);
  await pod.restart();
  expect(await state()).toEqual([shop.serial, "self-signed", [refused, refused]]);

  await pod.put(tlsSecret("shop", renewed));
  await pod.put({ metadata: { namespace: "default", name: "shop" } });
  await pod.restart();
  expect([await pod.served(SHOP), await pod.warnings()]).toEqual([
    renewed.serial,
    [expect.stringContaining("does not exist"), refused],
  ]);
  await pod.restart([]);
  expect([await pod.served(SHOP), pod.reloads]).toEqual(["self-signed", []]);
  for (const { key } of [shop, renewed, other]) expect(keysIn(pod.layout.runDirectory)).not.toContain(key);
});

test("a certificate is taken up when it becomes valid, and reported when it expires", async ({ onTestFinished }) => {
  const pod = await startTlsPod(onTestFinished);
  const day = 86_400_000;
  const early = certificate(SHOP, { notBefore: Date.now() + day });
  await pod.put(tlsSecret("shop", shop));
  await pod.configure({}, { [SHOP]: certified("shop") });
  await pod.tls.loaded(() => {});
  await pod.put(tlsSecret("shop", early));
  expect([await pod.served(SHOP), await pod.warnings()]).toEqual([
    shop.serial,
    [expect.stringContaining("not valid until")],
  ]);
  await pod.tls.refresh(Date.now() + 2 * day);
  expect([await pod.served(SHOP), await pod.warnings()]).toEqual([early.serial, []]);
  await pod.tls.refresh(Date.now() + 40 * day);
  expect([await pod.served(SHOP), await pod.warnings()]).toEqual([
    early.serial,
    [expect.stringContaining("expired on")],
  ]);
});

test("each handshake gets a whole pair while certificates are replaced", async ({ onTestFinished }) => {
  const pod = await startTlsPod(onTestFinished);
  await pod.put(tlsSecret("shop", shop), tlsSecret("second", renewed), tlsSecret("wild", wild));
  await pod.configure({}, { [SHOP]: certified("shop"), "*.example.com": certified("wild") });
  const seen = new Map();
  let running = true;
  const client = async (name) => {
    while (running) {
      const serial = await pod.served(name).catch(String);
      seen.set(`${name} ${serial}`, true);
    }
  };
  const clients = Promise.all([SHOP, SHOP, SHOP, "a.example.com", "b.example.com", "c.example.com"].map(client));
  for (let round = 0; round < 20; round++) {
    await pod.put(tlsSecret("shop", round % 2 ? shop : renewed));
    await pod.set({ [SHOP]: certified(round % 3 ? "shop" : "second") });
    await pod.served(SHOP);
  }
  running = false;
  await clients;
  const wildcards = ["a", "b", "c"].map((label) => `${label}.example.com ${wild.serial}`);
  expect(new Set(seen.keys())).toEqual(new Set([`${SHOP} ${shop.serial}`, `${SHOP} ${renewed.serial}`, ...wildcards]));
  expect(pod.reloads).toEqual([]);
});
