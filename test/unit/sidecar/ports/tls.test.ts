import { expect } from "vitest";
import { certificateName } from "../../../../infra/sidecar/acme/records.ts";
import { listCertificates } from "../../../../shared/inspect/certificates.ts";
import { listenerId } from "../../../../shared/protocol/ports.ts";
import { ingress, secret, service, tlsSecret } from "../../../support/builders.ts";
import { certificate, testAuthority, withNegativeSerial } from "../../../support/certificates.ts";
import { listener, port, route, test } from "../../../support/listeners.ts";

const ANY = { "": [route("/", "web")] };

/** The serial number of the certificate that a handshake gets, or "refused". */
const serialAt = (ports, number, servername) =>
  ports.get(number, "https://unused.example", { servername, rejectUnauthorized: false }).then(
    ({ certificate }) => certificate.serialNumber,
    () => "refused",
  );

test("each listener shows its own certificate, whatever names that has, and only on its own port", async ({
  ports,
  routes,
}) => {
  const [shop, wide, any, other] = ["shop.example.com", "*.example.com", "unrelated.example", "shop.example.com"].map(
    (it) => certificate(it),
  );
  const secrets = Object.entries({ shop, wide, any, other }).map(([name, it]) => tlsSecret(name, it));
  const listeners = [listener("", "any"), listener("*.example.com", "wide"), listener("shop.example.com", "shop")];
  await ports.serve(
    [port(ports.a, ANY, { listeners }), port(ports.b, ANY, { listeners: [listener("shop.example.com", "other")] })],
    secrets,
  );
  const names = ["SHOP.example.com", "a.example.com", "a.b.example.com", "example.com", ""];
  const serials = (number) => Promise.all(names.map((name) => serialAt(ports, number, name)));
  expect(await serials(ports.a)).toEqual([shop, wide, wide, any, any].map(({ serial }) => serial));
  expect(await serials(ports.b)).toEqual([other.serial, "refused", "refused", "refused", "refused"]);
  expect(new Set(await serials(routes.https))).toEqual(
    new Set([await serialAt(ports, routes.https, "unknown.example")]),
  );
});

test("a request for another listener's host gets 421", async ({ ports }) => {
  const listeners = [listener("*.example.com", "all"), listener("shop.example.com", "all")];
  const hosts = { "*.example.com": [route("/", "wide")], "shop.example.com": [route("/", "shop")] };
  await ports.serve([port(ports.a, hosts, { listeners })], [tlsSecret("all", "*.example.com")]);
  const outcome = (servername, host) => ports.outcome(ports.a, `https://${host}`, { servername });
  expect(await outcome("a.example.com", "b.c.example.com")).toBe("wide");
  expect(await outcome("Shop.example.com", "shop.example.com.:443")).toBe("shop");
  expect(await outcome("a.example.com", "shop.example.com")).toBe(421);
  expect(await outcome("shop.example.com", "a.example.com")).toBe(421);
  expect(await outcome("shop.example.com", "example.org")).toBe(404);
});

test("a port can ask for client certificates", async ({ ports }) => {
  const [known, stranger] = [{}, { issuer: null }].map((it) => certificate("client", { client: true, ...it }));
  const asking = (number, authorities, optional = false) =>
    port(number, ANY, { listeners: [listener("", "shop")], clientCertificates: { authorities, optional } });
  const { cert } = testAuthority();
  const secrets = [tlsSecret("shop", "shop.example.com")];
  await ports.serve([asking(ports.a, cert), asking(ports.b, cert, true), asking(ports.c, "")], secrets);
  const outcomes = (number) =>
    Promise.all(
      [known, stranger, {}].map((it) => ports.outcome(number, "https://shop.example.com", it).catch(() => "refused")),
    );
  expect(await outcomes(ports.a)).toEqual(["web", "refused", "refused"]);
  expect(await outcomes(ports.b)).toEqual(["web", "web", "web"]);
  expect(await outcomes(ports.c)).toEqual(["refused", "refused", "refused"]);
  expect(ports.report().listeners).toHaveLength(2);
});

test("an unusable Secret closes only its listener, and is reported", async ({ ports, routes }) => {
  const names = ["good", "missing", "empty", "odd"];
  const listeners = [...names.map((name) => listener(`${name}.example.com`, name)), listener("", "good")];
  const edge = port(ports.a, ANY, { listeners, backendCertificate: { namespace: "default", name: "client" } });
  const good = certificate("good.example.com");
  const secrets = [tlsSecret("good", good), secret("empty", {})];
  await ports.serve([edge], secrets);
  await ports.serve([edge], [...secrets, tlsSecret("odd", withNegativeSerial(certificate("odd.example.com")))]);
  const serials = names.map((name) => serialAt(ports, ports.a, `${name}.example.com`));
  expect(await Promise.all(serials)).toEqual([good.serial, "refused", "refused", "refused"]);
  expect(ports.report()).toEqual({
    listeners: [listeners[0], listeners[4]].map((it) => listenerId(edge, it)).sort(),
    unusableSecrets: {
      "default/client": "does not exist",
      "default/empty": "has no tls.crt",
      "default/missing": "does not exist",
      "default/odd": expect.stringContaining("Caddy"),
    },
  });
  expect(routes.installer.problems).toHaveLength(4);
  const { inventory, expiries } = routes.installer.ports.secrets;
  const listed = { source: "secret", secret: "default/good", issuer: "Forecaddie test authority" };
  expect(listCertificates(new Map(), inventory)).toMatchObject([
    { host: "*", ...listed },
    { host: "good.example.com", ...listed },
  ]);
  expect(new Set(expiries.map(({ secret }) => secret))).toEqual(new Set(["good"]));

  await ports.serve([]);
  await expect.poll(() => serialAt(ports, ports.a, "good.example.com")).toBe("refused");
  expect(ports.report()).toBeUndefined();
});

test("a renewal needs no reload, unless another port has another certificate for the name", async ({
  ports,
  routes,
}) => {
  const [first, second, third, rival, usual] = Array.from({ length: 5 }, () => certificate("*.example.com"));
  const edge = port(ports.a, ANY, { listeners: [listener("", "own")] });
  const other = port(ports.b, ANY, { listeners: [listener("shop.example.com", "rival")] });
  const serve = async (all, own, more = []) => {
    const before = routes.reloads()["listener-certificate"] ?? 0;
    await ports.serve(all, [tlsSecret("own", own), tlsSecret("rival", rival), ...more]);
    await routes.installer.tls.loaded(() => {});
    const serials = [ports.a, ports.b, routes.https].map((number) => serialAt(ports, number, "shop.example.com"));
    return [...(await Promise.all(serials)), (routes.reloads()["listener-certificate"] ?? 0) - before];
  };
  await serve([], first);
  const selfSigned = await serialAt(ports, routes.https, "shop.example.com");
  expect(await serve([edge], first)).toEqual([first.serial, "refused", selfSigned, 0]);
  expect(await serve([edge], second)).toEqual([second.serial, "refused", selfSigned, 0]);
  expect(await serialAt(ports, ports.a, "my--shop.example.com")).toBe(first.serial);
  // The listener that came first goes on reading the file.
  expect(await serve([edge, other], second)).toEqual([second.serial, rival.serial, selfSigned, 0]);
  expect(await serve([edge, other], third)).toEqual([third.serial, rival.serial, selfSigned, 0]);

  const withSecret = (name) => [
    service("web"),
    ingress("shop", { "/": "web" }, { tls: name }),
    tlsSecret("usual", usual),
  ];
  expect(await serve([edge, other], third, withSecret("own"))).toEqual([third.serial, rival.serial, third.serial, 1]);
  expect(await serve([edge, other], first, withSecret("own"))).toEqual([first.serial, rival.serial, first.serial, 0]);
  expect(await serve([edge, other], first, withSecret("usual"))).toEqual([first.serial, rival.serial, usual.serial, 1]);
  expect(await serve([edge, other], second, withSecret("usual"))).toEqual([
    second.serial,
    rival.serial,
    usual.serial,
    1,
  ]);
});

test("a listener with automatic certificates serves only the hosts that get one there", async ({ ports, routes }) => {
  const [issued, foreign] = [certificate("shop.example.com"), certificate("*.example.com")];
  const listeners = [{ ...listener(), certificates: "automatic" }];
  const entitled = {
    "shop.example.com": { routes: [route("/", "web")], certificate: { object: listeners[0].object } },
  };
  const others = [
    service("web"),
    ingress("all", { "/": "web" }, { hosts: ["*.example.com"], tls: "foreign" }),
    tlsSecret("foreign", foreign),
  ];
  const stored = tlsSecret(certificateName("shop.example.com"), issued, { namespace: "forecaddie" });
  const serve = (hosts, objects) =>
    ports.serve([port(ports.a, { ...ANY, ...hosts }, { listeners })], objects, { email: "ops@example.com" });
  await serve({}, others);
  const before = routes.reloads();
  await serve(entitled, others);
  expect([...routes.installer.tls.acme.named.keys()]).toEqual(["shop.example.com"]);
  expect(await serialAt(ports, routes.https, "shop.example.com")).toBe(foreign.serial);

  await serve(entitled, [...others, stored]);
  expect(await ports.get(ports.a, "https://shop.example.com")).toMatchObject({
    status: 200,
    certificate: { serialNumber: issued.serial },
  });
  expect(await ports.outcome(ports.a, "https://bank.example.com")).toBe(421);
  await serve({}, [...others, stored]);
  expect(await ports.outcome(ports.a, "https://shop.example.com")).toBe(421);
  expect(routes.installer.tls.acme.named.size).toBe(0);

  const wide = tlsSecret(certificateName("*.example.org"), "*.example.org", { namespace: "forecaddie" });
  await serve({ "*.example.org": entitled["shop.example.com"] }, [
    ...others,
    wide,
    ingress("bank", { "/": "web" }, { host: "bank.example.org", tls: "bank" }),
    tlsSecret("bank", "bank.example.org"),
  ]);
  const unchecked = { rejectUnauthorized: false };
  expect(await ports.outcome(ports.a, "https://a.example.org")).toBe("web");
  expect(await ports.outcome(ports.a, "https://a.b.example.org", unchecked)).toBe(421);
  expect(await ports.outcome(ports.a, "https://bank.example.org")).toBe(421);
  expect(routes.reloads()).toEqual(before);
});
