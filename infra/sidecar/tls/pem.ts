import { createPrivateKey, hash, type KeyObject, X509Certificate } from "node:crypto";
import { wildcardOf } from "../../../shared/options/addresses.ts";
import { type HeldSecret, parser, SecretFault, textOf } from "../secrets/secret.ts";

/** A certificate chain and its key, in a form that Caddy reads. */
export interface KeyPair {
  certificate: string;
  key: string;
  leaf: Leaf;
}

/** The certificate of a chain that the key belongs to. */
export interface Leaf {
  hash: string;
  /** Its DNS names, in lower case. */
  names: string[];
  /** Every name under which Caddy's cache would hold it. That includes its common name. */
  cacheNames: string[];
  /** The organisation and common name of its issuer. */
  issuer: string;
  notBefore: number;
  notAfter: number;
  /** Whether it says where its OCSP answers come from. */
  hasResponder: boolean;
}

const CURVES = ["prime256v1", "secp384r1", "secp521r1"];

export const keyPairOf = parser((secret) => parseKeyPair(required(secret, "tls.crt"), required(secret, "tls.key")));

export const authoritiesOf = parser((secret) => parseCertificates(required(secret, "ca.crt"), "ca.crt"));

export function parseKeyPair(chainText: string, keyText: string): KeyPair {
  const chain = parseCertificates(chainText, "tls.crt");
  const key = parseKey(keyText);
  const leaf = chain.find((certificate) => certificate.checkPrivateKey(key));
  if (!leaf) throw new SecretFault("has a tls.key that does not belong to its tls.crt");
  const certificate = [leaf, ...chain.filter((other) => other !== leaf)].join("");
  return { certificate, key: key.export({ type: "pkcs8", format: "pem" }).toString(), leaf: describe(leaf) };
}

export function covers({ names }: Leaf, host: string): boolean {
  return names.includes(host) || names.includes(wildcardOf(host) ?? host);
}

function describe(leaf: X509Certificate): Leaf {
  const all = (text: string | undefined, pattern: RegExp): string[] =>
    [...(text ?? "").matchAll(pattern)].map(([, name = ""]) => name.toLowerCase());
  const alternatives = all(leaf.subjectAltName, /(?:^|, )DNS:([\w*.-]+)(?=,|$)/g);
  const common = all(leaf.subject, /(?:^| \+ )CN=(.+?)(?= \+ |$)/gm);
  const anyKind = all(leaf.subjectAltName, /(?:^|, )[\w ]+:([\w*.-]+)(?=,|$)/g);
  return {
    hash: hash("sha256", leaf.raw, "base64url"),
    // Clients no longer accept a common name, but people test with such certificates and skip the check.
    names: alternatives.length > 0 ? alternatives : common,
    cacheNames: [...new Set([...anyKind, ...common])].filter((name) => /^[\w*.-]+$/.test(name)),
    issuer: ["O", "CN"]
      .flatMap((field) => new RegExp(`^${field}=(.{1,64})`, "m").exec(leaf.issuer ?? "")?.[1] ?? [])
      .join(" "),
    notBefore: leaf.validFromDate.getTime(),
    notAfter: leaf.validToDate.getTime(),
    hasResponder: /^OCSP - URI:/m.test(leaf.infoAccess ?? ""),
  };
}

function required(secret: HeldSecret, key: string): string {
  const text = textOf(secret, key);
  if (!text?.trim()) throw new SecretFault(`has no ${key}`);
  return text;
}

function parseCertificates(text: string, field: string): X509Certificate[] {
  try {
    const blocks = pemBlocks(text, /^CERTIFICATE$/);
    if (blocks.length > 0) return blocks.map((block) => new X509Certificate(block));
  } catch {}
  throw new SecretFault(`has a ${field} that is not a PEM certificate`);
}

function parseKey(text: string): KeyObject {
  let key: KeyObject;
  try {
    key = createPrivateKey({ key: pemBlocks(text, /PRIVATE KEY$/)[0] ?? "", passphrase: "" });
  } catch {
    throw new SecretFault("has a tls.key that is not an unencrypted PEM private key");
  }
  const type = key.asymmetricKeyType;
  if (type === "rsa" || type === "ed25519" || CURVES.includes(key.asymmetricKeyDetails?.namedCurve ?? "")) return key;
  throw new SecretFault("has a tls.key that is not RSA, Ed25519, or ECDSA on P-256, P-384 or P-521");
}

/** Rebuilds each block, so that indentation, line endings and text around it do not matter. */
function pemBlocks(text: string, wanted: RegExp): string[] {
  return pemBodies(text, wanted).map(({ type, body }) => pemBlock(type, body));
}

export function pemBodies(text: string, wanted: RegExp): { type: string; body: Buffer }[] {
  return [...text.matchAll(/-----BEGIN ([A-Z0-9 ]+)-----([^-]*)-----END \1-----/g)]
    .map(([, type = "", body = ""]) => ({ type, body: Buffer.from(body, "base64") }))
    .filter(({ type }) => wanted.test(type));
}

export function pemBlock(type: string, der: Buffer): string {
  return `-----BEGIN ${type}-----\n${der.toString("base64").replace(/.{1,64}/g, "$&\n")}-----END ${type}-----\n`;
}
