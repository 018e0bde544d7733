import { createHash, createPrivateKey, generateKeyPairSync, X509Certificate } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { passwordMatches } from "../../../../infra/sidecar/passwords/hashes.ts";
import { accountsOf } from "../../../../infra/sidecar/passwords/htpasswd.ts";
import { SecretFault } from "../../../../infra/sidecar/secrets/secret.ts";
import { authoritiesOf, keyPairOf } from "../../../../infra/sidecar/tls/pem.ts";
import { createSelfSigned } from "../../../../infra/sidecar/tls/self-signed.ts";
import { secret, tlsSecret } from "../../../support/builders.ts";
import { certificate, testAuthority } from "../../../support/certificates.ts";
import { HASHES, PASSWORD } from "../../../support/passwords.ts";

const AS_TYPED = {
  "CRLF line endings": (text) => text.replaceAll("\n", "\r\n"),
  "a byte-order mark": (text) => `\uFEFF${text}`,
  indentation: (text) => text.replace(/^/gm, "  "),
  "no last newline": (text) => text.trimEnd(),
  "comments and blank lines": (text) => `# From the vault\n\n${text}\n\n`,
};

test.for(Object.entries(AS_TYPED))("PEM and htpasswd text with %s reads as the clean text does", ([, retype]) => {
  const { cert, key } = certificate("shop.example.com");
  expect(keyPairOf(tlsSecret("s", { cert: retype(cert), key: retype(key) }))).toEqual(
    keyPairOf(tlsSecret("s", { cert, key })),
  );
  expect(authoritiesOf(secret("s", { "ca.crt": retype(cert + cert) }))).toHaveLength(2);
  const auth = retype(`ann:${HASHES.apr1}\nbob:${HASHES.sha1}:a comment\n`);
  expect(Object.fromEntries(accountsOf(secret("s", { auth }), "auth-file").hashes)).toEqual({
    ann: HASHES.apr1,
    bob: HASHES.sha1,
  });
});

test("a chain in the wrong order, and keys in their older encodings, are put right", () => {
  for (const [rsa, type] of [
    [true, "pkcs1"],
    [false, "sec1"],
  ]) {
    const { cert, key } = certificate(["Shop.example.com", "*.shop.example.com"], { rsa });
    const older = createPrivateKey(key).export({ type, format: "pem" });
    const pair = keyPairOf(tlsSecret("s", { cert: testAuthority().cert + cert, key: older }));
    expect(pair).toMatchObject({
      certificate: cert + testAuthority().cert,
      key,
      leaf: { names: ["shop.example.com", "*.shop.example.com"] },
    });
  }
});

test("keys that Caddy cannot use are refused by their cause", () => {
  const { cert, key } = certificate("shop.example.com");
  const encrypted = createPrivateKey(key).export({
    type: "pkcs8",
    format: "pem",
    cipher: "aes-128-cbc",
    passphrase: "x",
  });
  const koblitz = generateKeyPairSync("ec", { namedCurve: "secp256k1" }).privateKey.export({
    type: "pkcs8",
    format: "pem",
  });
  expect(keyPairOf(tlsSecret("s", { cert, key: encrypted })).message).toContain("not an unencrypted PEM private key");
  expect(keyPairOf(tlsSecret("s", { cert, key: koblitz })).message).toContain("not RSA, Ed25519, or ECDSA");
});

test("damaged text gives a result or a fault that does not quote it", () => {
  const { cert, key } = certificate("shop.example.com");
  const damage = fc.tuple(fc.nat(), fc.nat(40), fc.string({ unit: "binary" }));
  const apply = (text, [at, length, filler]) =>
    text.slice(0, at % text.length) + filler + text.slice((at % text.length) + length);
  const property = fc.property(damage, damage, (first, second) => {
    const pair = keyPairOf(tlsSecret("s", { cert: apply(cert, first), key: apply(key, second) }));
    const accounts = accountsOf(
      secret("s", { auth: apply(`ann:${HASHES.apr1}\nbob:${HASHES.sha512}`, first) }),
      "auth-file",
    );
    for (const fault of [pair, accounts].filter((one) => one instanceof SecretFault))
      expect(fault.message).toMatch(/^has [^$+=]+$/);
    for (const hash of accounts.hashes?.values() ?? []) expect(passwordMatches(Buffer.from("wrong"), hash)).toBe(false);
  });
  fc.assert(property, { seed: 43 });
});

test("the self-signed certificate verifies against its own key", async () => {
  const made = new X509Certificate((await createSelfSigned()).certificate);
  expect([made.verify(made.publicKey), made.subjectAltName]).toEqual([true, "DNS:default.forecaddie.invalid"]);
});

const salted = Buffer.concat([createHash("sha1").update(`${PASSWORD}salt`).digest(), Buffer.from("salt")]).toString(
  "base64",
);

test.for(Object.entries({ ...HASHES, ssha: `{SSHA}${salted}` }))("a %s hash admits its password alone", ([, hash]) => {
  expect([PASSWORD, "pa ss", "", hash].map((guess) => passwordMatches(Buffer.from(guess), hash))).toEqual([
    true,
    false,
    false,
    false,
  ]);
});

test("a user's first line counts, and a hash of no known kind admits nobody", () => {
  const auth = `ann:${HASHES.apr1}\nann:${HASHES.sha1}\nbob:hunter2\n:${HASHES.sha1}`;
  expect(accountsOf(secret("s", { auth }), "auth-file")).toEqual({
    hashes: new Map([["ann", HASHES.apr1]]),
    unreadable: ["bob"],
  });
  expect(accountsOf(secret("s", { ann: `${HASHES.apr1}\n` }), "auth-map").hashes.get("ann")).toBe(HASHES.apr1);
  expect(accountsOf(secret("s", { ann: HASHES.apr1 }), "auth-file").message).toBe('has no key "auth"');
});
