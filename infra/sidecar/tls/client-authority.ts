// Decides who may sign client certificates, and enforces revocation lists, which Caddy does not read. Caddy's handlers
// see only the client's own certificate, so a handler refuses that one if it is revoked. A revoked intermediate is
// instead removed from the trusted certificates.
import { hash } from "node:crypto";
import {
  always,
  define,
  equals,
  fail,
  type Handler,
  matches,
  subroute,
  when,
} from "../../../shared/caddy/routes/json.ts";
import { keyOf } from "../../../shared/kube/objects.ts";
import type { HostEntry } from "../../../shared/protocol/hosts.ts";
import type { AssemblyContext } from "../config/context.ts";
import { parser, SecretFault } from "../secrets/secret.ts";
import { integerOf, TAG } from "./der.ts";
import { type RevocationList, revocationsOf } from "./revocations.ts";
import { type Anchor, anchorsOf, trustPool } from "./trust-anchors.ts";

export interface ClientAuthority {
  /** The certificates of `ca.crt` that are not revoked. */
  anchors: Anchor[];
  revocations: RevocationList[];
}

export const clientAuthorityOf = parser((secret): ClientAuthority => {
  const [all, revocations] = [anchorsOf(secret), revocationsOf(secret)];
  if (all instanceof SecretFault) throw all;
  if (revocations instanceof SecretFault) throw revocations;
  const isRevoked = ({ certificate, fields: [serial, , issuer] }: Anchor): boolean =>
    // A root is never revoked: its own serial number may equal one that it issued to a client.
    !certificate.checkIssued(certificate) &&
    revocations.some((list) => issuer?.whole.equals(list.issuer) && list.serials.has(integerOf(serial)));
  const anchors = all.filter((anchor) => ![anchor, ...anchor.issuers].some(isRevoked));
  if (anchors.length === 0) throw new SecretFault("has a ca.crl that revokes all of its ca.crt");
  return { anchors, revocations };
});

export type ClientAuth = NonNullable<HostEntry["clientAuth"]>;

/** How a host's handshakes check clients. With no `ca`, they ask for no certificate. */
export interface ClientVerifier {
  namespace: string;
  /** `namespace/name`. */
  secret?: string;
  ca?: object;
  fingerprint?: string;
}

type Pool = Omit<ClientVerifier, "namespace">;
const pools = new WeakMap<ClientAuthority, Map<number | undefined, Pool>>();

/** A host with an unusable CA asks for no certificate: its routes answer 503. */
export function verifiersOf(
  hosts: ReadonlyMap<string, ClientAuth>,
  context: AssemblyContext,
  warns = false,
): Map<string, ClientVerifier> {
  const verifierOf = ({ ingress, secret, depth }: Exclude<ClientAuth, "none">): ClientVerifier => {
    const authority = clientAuthorityOf(context.secret(secret));
    if (!(authority instanceof SecretFault))
      return { namespace: ingress.namespace, ...poolOf(authority, keyOf(secret), depth) };
    const effect = "Client certificates cannot be checked, so the routes answer 503.";
    if (warns) context.warn(ingress, "ClientAuthorityUnusable", secret, `${authority.message}. ${effect}`);
    return { namespace: ingress.namespace };
  };
  return new Map([...hosts].map(([host, auth]) => [host, auth === "none" ? { namespace: "" } : verifierOf(auth)]));
}

function poolOf(authority: ClientAuthority, secret: string, depth: number | undefined): Pool | undefined {
  const byDepth = pools.get(authority) ?? new Map<number | undefined, Pool>();
  pools.set(authority, byDepth);
  if (!byDepth.has(depth)) {
    const ca = clientTrustPool(authority, depth);
    byDepth.set(depth, { secret, ca, fingerprint: ca && hash("sha256", JSON.stringify([secret, ca])).slice(0, 32) });
  }
  return byDepth.get(depth);
}

/**
 * An intermediate that is not in `ca.crt` cannot be checked against the revocation lists. So none is allowed below an
 * anchor that has revoked something. If a list comes from such an intermediate, a chain may have only one of them.
 */
function clientTrustPool({ anchors, revocations }: ClientAuthority, depth: number | undefined): object | undefined {
  const wrote = ({ fields: [, , , , subject] }: Anchor, { issuer }: RevocationList): boolean =>
    subject?.whole.equals(issuer) ?? false;
  const revokers = anchors.filter((anchor) => revocations.some((list) => wrote(anchor, list)));
  const strict = new Set(revokers.flatMap((anchor) => [anchor, ...anchor.issuers]));
  const unlistedHasRevoked = revocations.some((list) => !anchors.some((anchor) => wrote(anchor, list)));
  return trustPool(anchors, depth, (anchor) => (strict.has(anchor) ? 0 : unlistedHasRevoked ? 1 : Infinity));
}

/** The handler that answers 400 to a client whose own certificate is revoked. */
export function refuseRevoked({ revocations }: ClientAuthority): Handler {
  const routes = revocations.flatMap(({ issuer, serials }, index) => {
    const listed = `{sidecar.revoked.${index}}`;
    const mappings = [...serials].map((input) => ({ input, outputs: ["yes"] as [string] }));
    // Two CAs may use the same serial number, so the issuer must match too. In DER, a sequence follows the issuer.
    const issued = base64Pattern(Buffer.concat([issuer, Buffer.of(TAG.sequence)]));
    return [
      always(define(listed, "{http.request.tls.client.serial}", mappings, "")),
      when(equals(listed, "yes"), subroute([when(matches(CERTIFICATE, issued), fail(400))])),
    ];
  });
  return subroute(routes);
}

const CERTIFICATE = "{http.request.tls.client.certificate_der_base64}";

/** An expression that finds these bytes in base64, wherever they start. A few bits at each end are not compared. */
function base64Pattern(bytes: Buffer): string {
  const at = (offset: number): string =>
    Buffer.concat([Buffer.alloc(offset), bytes])
      .toString("base64")
      .slice(Math.ceil((offset * 8) / 6), Math.floor(((offset + bytes.length) * 8) / 6));
  return [0, 1, 2].map(at).join("|").replaceAll("+", "\\+");
}
