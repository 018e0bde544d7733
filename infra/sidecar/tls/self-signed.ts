import { KeyObject } from "node:crypto";
import { type KeyPair, parseKeyPair } from "./pem.ts";

const SELF_SIGNED_NAME = "default.forecaddie.invalid";

/**
 * Makes the certificate of hosts that have no other. The library costs 2 MB and about 0.1 s of CPU time to load, so it
 * is loaded only here: a restarted worker, for which requests may be waiting, opens its sockets first.
 */
export async function createSelfSigned(): Promise<KeyPair> {
  await import("reflect-metadata");
  const { SubjectAlternativeNameExtension, X509CertificateGenerator } = await import("@peculiar/x509");
  const keys = await crypto.subtle.generateKey({ name: "ECDSA", namedCurve: "P-256" }, true, ["sign", "verify"]);
  const certificate = await X509CertificateGenerator.createSelfSigned({
    name: `CN=${SELF_SIGNED_NAME}`,
    keys,
    signingAlgorithm: { name: "ECDSA", hash: "SHA-256" },
    notBefore: new Date("2025-01-01T00:00:00Z"),
    notAfter: new Date("9999-12-31T23:59:59Z"),
    extensions: [new SubjectAlternativeNameExtension([{ type: "dns", value: SELF_SIGNED_NAME }])],
  });
  const key = KeyObject.from(keys.privateKey).export({ type: "pkcs8", format: "pem" });
  return parseKeyPair(certificate.toString("pem"), key.toString());
}
