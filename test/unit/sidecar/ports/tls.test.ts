import { expect } from "vitest";
import { listenerId } from "../../../../shared/protocol/ports.ts";
import { secret, tlsSecret } from "../../../support/builders.ts";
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

  await ports.serve([]);
  await expect.poll(() => serialAt(ports, ports.a, "good.example.com")).toBe("refused");
  expect(ports.report()).toBeUndefined();
});
