// The CA certificates that Caddy is told to trust. Caddy has no setting for the depth of a chain, so the limit is
// written into copies of these certificates, as their path length constraint.
import type { X509Certificate } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { AssemblyContext } from "../config/context.ts";
import { parser, SecretFault } from "../secrets/secret.ts";
import { der, type Element, elementsOf, integerOf, itemsOf, TAG } from "./der.ts";
import { authoritiesOf } from "./pem.ts";

/** A certificate of `ca.crt`. */
export interface Anchor {
  certificate: X509Certificate;
  /** The fields of its signed part, from the serial number on. */
  fields: Element[];
  /** Its issuer, that one's issuer and so on, as far as they are in `ca.crt` too. */
  issuers: Anchor[];
}

export const anchorsOf = parser((secret): Anchor[] => {
  const certificates = authoritiesOf(secret);
  if (certificates instanceof SecretFault) throw certificates;
  const anchors = certificates.map((certificate): Anchor => {
    return { certificate, fields: signedFieldsOf(certificate).filter(({ tag }) => tag !== TAG.version), issuers: [] };
  });
  for (const anchor of anchors) anchor.issuers = issuersOf(anchor, anchors);
  return anchors;
});

function signedFieldsOf({ raw }: X509Certificate): Element[] {
  return itemsOf(itemsOf(elementsOf(raw)[0])[0]);
}

function issuersOf(anchor: Anchor, among: Anchor[]): Anchor[] {
  const { certificate } = anchor;
  if (certificate.checkIssued(certificate)) return [];
  const rest = among.filter((other) => other !== anchor);
  const issuer = rest.find((other) => certificate.checkIssued(other.certificate));
  return issuer ? [issuer, ...issuersOf(issuer, rest)] : [];
}

/**
 * Caddy's `ca` setting for these anchors. A chain may have `depth` intermediates, of which `unlistedLimit` may be
 * missing from `ca.crt`. Returns undefined if no anchor is left, because with an empty list Caddy trusts public CAs.
 */
export function trustPool(
  anchors: Anchor[],
  depth = Infinity,
  unlistedLimit = (_: Anchor): number => Infinity,
): object | undefined {
  const trusted_ca_certs = anchors.flatMap((anchor) => {
    const limit = Math.min(depth - anchor.issuers.length, unlistedLimit(anchor));
    if (limit < 0) return [];
    return (limit === Infinity ? anchor.certificate.raw : withPathLimit(anchor, limit)).toString("base64");
  });
  return trusted_ca_certs.length > 0 ? { provider: "inline", trusted_ca_certs } : undefined;
}

/** Caddy's `ca` setting for the certificates in a published text. Undefined if there is none, or one is damaged. */
export function poolOf(pem: string, context: AssemblyContext): object | undefined {
  const text = tidied.memo(pem);
  return text ? { provider: "file", pem_files: [context.file(text)] } : undefined;
}

/** A bundle can have hundreds of certificates, and each of a route's transports asks for it. */
const tidied = new LRUCache<string, string>({
  max: 200,
  memoMethod: (pem) => {
    const certificates = authoritiesOf({ data: { "ca.crt": Buffer.from(pem).toString("base64") } });
    return certificates instanceof SecretFault ? "" : certificates.join("");
  },
});

const VERSION_3 = der(TAG.version, der(TAG.integer, "\x02"));
const BASIC_CONSTRAINTS = der(TAG.identifier, Buffer.from("551d13", "hex"));
const ALTERNATIVE_NAMES = der(TAG.identifier, Buffer.from("551d11", "hex"));
const NAME_OF_COPY = der(TAG.sequence, der(TAG.dnsName, "limited.forecaddie.invalid"));

/**
 * A copy of an anchor that allows at most `limit` intermediates below it. Go obeys that constraint in a trusted
 * certificate, and does not check its signature, which the edit breaks. The copy gets another alternative name. Without
 * one, Go would mistake it for the original when a peer presents the original as its own certificate.
 */
function withPathLimit({ certificate, fields }: Anchor, limit: number): Buffer {
  const held = fields.find(({ tag }) => tag === TAG.extensions);
  const extensions = held ? itemsOf(elementsOf(held.content)[0]) : [];
  const has = (id: Buffer, extension: Element): boolean => itemsOf(extension)[0]?.whole.equals(id) ?? false;
  const constraints = extensions.find((extension) => has(BASIC_CONSTRAINTS, extension));
  const [isAuthority, ownLimit] = constraints
    ? itemsOf(elementsOf(itemsOf(constraints).at(-1)?.content ?? Buffer.alloc(0))[0])
    : [];
  // Go lets a certificate sign others if it says so, or if it is of version 1.
  const isVersion1 = signedFieldsOf(certificate)[0]?.tag !== TAG.version;
  if (!isVersion1 && isAuthority?.content[0] !== 0xff) return certificate.raw;

  const length = der(TAG.integer, Buffer.of(Math.min(limit, ownLimit ? Number(integerOf(ownLimit)) : limit)));
  const limited = der(TAG.sequence, der(TAG.boolean, Buffer.of(0xff)), length);
  const replaced = der(
    TAG.sequence,
    ...extensions.filter((it) => it !== constraints && !has(ALTERNATIVE_NAMES, it)).map(({ whole }) => whole),
    der(TAG.sequence, BASIC_CONSTRAINTS, der(TAG.octets, limited)),
    der(TAG.sequence, ALTERNATIVE_NAMES, der(TAG.octets, NAME_OF_COPY)),
  );
  const kept = fields.filter((field) => field !== held).map(({ whole }) => whole);
  const [, ...signature] = itemsOf(elementsOf(certificate.raw)[0]).map(({ whole }) => whole);
  return der(TAG.sequence, der(TAG.sequence, VERSION_3, ...kept, der(TAG.extensions, replaced)), ...signature);
}
