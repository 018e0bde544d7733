// How the sidecar has Caddy order a certificate, with no reload and without holding up the host's clients.
//
// A plain handshake would order it too. But every other handshake for that name would wait until the order ends, which
// takes three minutes if it fails. Caddy holds no such lock when it finds a cached certificate that is due for renewal
// and is missing from the issuer's storage: it then orders one for the name that the handshake asked for. The decoy is
// such a certificate. Caddy issues it to itself, and offers it for any name, but only on a socket of the sidecar's.
import type { Layout } from "../flags.ts";
import { handshake, socketOf } from "./handshake.ts";

const NAME = "decoy.forecaddie.invalid";
const READY_MS = 2000;
/** Caddy gives up an order after three minutes. */
const ORDER_MS = 200_000;
/** Caddy picks at random among the decoy and any stapled RSA certificates, and those order nothing. */
const TRIES = 200;

export const DECOY = {
  automate: [NAME],
  /** So short a life is always due for renewal. Its key's type tells it from ACME certificates, which have ECDSA. */
  policy: {
    subjects: [NAME],
    key_type: "rsa2048",
    reuse_private_keys: true,
    issuers: [{ module: "internal", lifetime: "10m" }],
  },
  pki: { certificate_authorities: { local: { install_trust: false } } },
  server: (layout: Layout): object => ({
    listen: [`unix/${socketOf(layout, "orders")}`],
    protocols: ["h1"],
    automatic_https: { disable: true },
    tls_connection_policies: [{ certificate_selection: { public_key_algorithm: "rsa" } }],
  }),
};

/** Returns once the order has ended, well or badly. Returns false if none could be started. */
export async function order(layout: Layout, host: string): Promise<boolean> {
  const decoy = await handshake(layout, NAME, READY_MS);
  if (typeof decoy !== "object" || !decoy.coversName) return false;
  for (let tries = 0; tries < TRIES; tries++) {
    const seen = await handshake(layout, host, ORDER_MS, "orders");
    if (typeof seen !== "object") return seen !== "unreachable";
    if (seen.coversName || seen.hash === decoy.hash) return true;
  }
  return false;
}
