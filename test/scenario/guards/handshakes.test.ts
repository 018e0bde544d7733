import { once } from "node:events";
import tls from "node:tls";
import { CIPHERS } from "../../../shared/options/ciphers.ts";
import { certificate, expect, ingress, secret, service, tlsSecret } from "../../support/index.ts";
import { test, withNginx } from "../../support/routes.ts";

/** One name for each kind of connection policy. */
const NAMES = ["shop.example.com", "staff.example.com", "unknown.test", "my--odd.example.com", undefined];

const objects = () => [
  service("web"),
  tlsSecret("both", ["shop.example.com", "staff.example.com"]),
  secret("ca", { "ca.crt": certificate("Staff", { ca: true }).cert }),
  ingress("shop", { "/": "web" }, { tls: "both" }),
  withNginx("staff", { "auth-tls-secret": "ca" }, undefined, { tls: "both" }),
];

/** The distinct outcomes of a handshake with each name: the version and the cipher, or "refused". */
async function outcomes(routes, client) {
  const shake = async (servername?: string) => {
    const socket = tls.connect({
      host: "127.0.0.1",
      port: routes.https,
      servername,
      rejectUnauthorized: false,
      ...client,
    });
    const agreed = () => `${socket.getProtocol()} ${socket.getCipher().name}`;
    return once(socket, "secureConnect")
      .then(agreed, () => "refused")
      .finally(() => socket.destroy());
  };
  return [...new Set(await Promise.all(NAMES.map(shake)))];
}

const OLD = { maxVersion: "TLSv1.2" };

test("tlsMinVersion holds for every name", async ({ routes }) => {
  await routes.serve(objects());
  expect(await outcomes(routes, OLD)).toEqual([expect.stringMatching(/^TLSv1.2/)]);
  await routes.serve(objects(), { tlsMinVersion: "TLSv1.3" });
  expect(await outcomes(routes, OLD)).toEqual(["refused"]);
  expect(await outcomes(routes, {})).toEqual([expect.stringMatching(/^TLSv1.3/)]);
});

test("tlsCiphers holds for every name, and Caddy has each suite that the option takes", async ({ routes }) => {
  const [chosen, other] = ["ECDHE-ECDSA-AES256-GCM-SHA384", "ECDHE-ECDSA-AES128-GCM-SHA256"];
  await routes.serve(objects(), { tlsCiphers: `${chosen}:tls_ecdhe_rsa_with_aes_256_gcm_sha384` });
  expect(await outcomes(routes, OLD)).toEqual([`TLSv1.2 ${chosen}`]);
  expect(await outcomes(routes, { ...OLD, ciphers: other })).toEqual(["refused"]);
  expect(await routes.outcome("https://shop.example.com/")).toBe("web");

  await routes.serve(objects(), { tlsCiphers: [...CIPHERS.values()] });
  for (const ciphers of [...CIPHERS.keys()].filter((name) => name.includes("ECDSA"))) {
    expect(await outcomes(routes, { ...OLD, ciphers })).toEqual([`TLSv1.2 ${ciphers}`]);
  }
});
