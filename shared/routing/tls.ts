import { type Ingress, ingresses, keyOf, type ObjectKey } from "../kube/objects.ts";
import { type ObjectReference, type Problem, referenceTo } from "../kube/problem.ts";
import type { Options } from "../options/options.ts";

/** An Ingress and the hosts that it serves. */
export interface TlsClaim {
  ingress: Ingress;
  hosts: string[];
}

/** Where one host's certificate comes from. */
export interface HostCertificate {
  /** Exact or a wildcard. Empty for the certificate of hosts that have none. */
  host: string;
  ingress: ObjectReference;
  /** A Secret's name in the Ingress's namespace, ACME, or the default certificate. */
  source: { secret: string } | "acme" | "default";
}

export interface TlsModel {
  /** The oldest Ingress's come first. */
  certificates: HostCertificate[];
}

export interface TlsPlan {
  tls: TlsModel;
  problems: Problem[];
  /** Whether the host has a certificate that clients can be redirected to. */
  secured(host: string): boolean;
}

/** One host of one entry in `spec.tls`. */
interface Request {
  host: string;
  secret: string | undefined;
  claim: TlsClaim;
  entry: number;
}

export function usesAcme({ email, acmeCA }: Options): boolean {
  return Boolean(email || acmeCA);
}

/** The wildcard that would match `host`. */
export function wildcardOf(host: string): string {
  return host.replace(/^[^.]+/, "*");
}

/** Decides each host's certificate. `claims` is oldest first. */
export function planTls(claims: TlsClaim[], options: Options): TlsPlan {
  const owners = new Map<string, TlsClaim>();
  for (const claim of claims) for (const host of claim.hosts) if (host && !owners.has(host)) owners.set(host, claim);
  const requests = claims.flatMap(requestsOf);
  const { granted, problems } = grant(requests, owners);
  const age = new Map(claims.map((claim, index) => [claim, index]));
  const ageOf = (claim: TlsClaim): number => age.get(claim) ?? 0;

  const chosen = new Map<string, [TlsClaim, HostCertificate["source"]]>();
  for (const { host, claim, secret = "" } of granted.values()) chosen.set(host, [claim, { secret }]);
  const secured = new Set(chosen.keys());
  const asked = new Set(requests.map(({ host }) => host));
  for (const [host, owner] of owners) {
    if (chosen.has(host)) continue;
    const cover = granted.get(wildcardOf(host))?.claim;
    const shielded = cover && !sameNamespace(cover, owner) && ageOf(cover) > ageOf(owner);
    const automatic = usesAcme(options) && (!cover || shielded) && (options.onDemandTLS || !host.startsWith("*"));
    if (automatic || shielded) chosen.set(host, [owner, automatic ? "acme" : "default"]);
    if (automatic || (asked.has(host) && (options.defaultCertificate || (cover && !shielded)))) secured.add(host);
  }
  const certificates = [...chosen]
    .sort(([, [a]], [, [b]]) => ageOf(a) - ageOf(b))
    .map(([host, [{ ingress }, source]]) => ({ host, ingress: referenceTo(ingresses, ingress), source }));
  return { tls: { certificates }, problems, secured: (host) => host !== "" && secured.has(host) };
}

function requestsOf(claim: TlsClaim): Request[] {
  const served = claim.hosts.filter(Boolean);
  return (claim.ingress.spec?.tls ?? []).flatMap(({ hosts, secretName }, entry) => {
    const listed = (hosts ?? []).map((host) => host.trim().toLowerCase().replace(/\.$/, ""));
    const covered = served.filter((host) => listed.length === 0 || listed.includes(wildcardOf(host)));
    const all = [...new Set([...listed, ...covered])];
    const secret = secretName?.trim() || undefined;
    return (all.length > 0 ? all : [""]).map((host) => ({ host, secret, claim, entry }));
  });
}

/** An Ingress that serves a host comes before one that only lists it, and an entry that names it before one that covers it. */
function grant(
  requests: Request[],
  owners: Map<string, TlsClaim>,
): { granted: Map<string, Request>; problems: Problem[] } {
  const serves = ({ host, claim }: Request): boolean => claim.hosts.includes(host);
  const names = ({ host, claim, entry }: Request): boolean =>
    claim.ingress.spec?.tls?.[entry]?.hosts?.includes(host) ?? false;
  const withSecret = requests.filter(({ secret }) => secret);
  const granted = new Map<string, Request>();
  const problems: Problem[] = [];
  for (const request of [...withSecret.filter(serves), ...withSecret.filter((one) => !serves(one))]) {
    const { host, claim, secret } = request;
    const [holder, owner] = [granted.get(host), owners.get(host)];
    if (owner && !sameNamespace(owner, claim)) problems.push(refusal(request, owner));
    else if (!holder || (holder.claim === claim && names(request) && !names(holder))) granted.set(host, request);
    else if (holder.claim !== claim && (holder.secret !== secret || !sameNamespace(holder.claim, claim))) {
      problems.push(refusal(request, holder.claim));
    }
  }
  return { granted, problems };
}

function sameNamespace(a: TlsClaim, b: TlsClaim): boolean {
  return namespaced(a).namespace === namespaced(b).namespace;
}

function namespaced({ ingress }: TlsClaim): ObjectKey {
  return referenceTo(ingresses, ingress);
}

function refusal({ host, secret, claim, entry }: Request, winner: TlsClaim): Problem {
  const subject = host ? `host "${host}"` : "hosts that have no certificate";
  return {
    object: referenceTo(ingresses, claim.ingress),
    reason: "CertificateConflict",
    message: `Secret "${secret}" is not used for ${subject}: Ingress "${keyOf(namespaced(winner))}" came first, and decides the certificate. Remove the host from spec.tls here, or change that Ingress.`,
    field: ["spec", "tls", entry],
  };
}
