// Decides where each host's certificate comes from.
import { type Ingress, keyOf } from "../../kube/objects.ts";
import type { ObjectReference, Problem } from "../../kube/problem.ts";
import type { Certificate } from "../../model/model.ts";
import type { HostOwners } from "../../model/owners.ts";
import { usesAcme } from "../../options/acme.ts";
import { plainHost, wildcardOf } from "../../options/addresses.ts";
import type { Options } from "../../options/options.ts";
import { awaitsUpgrade } from "../../options/upgrade.ts";
import { spareSecretsOf } from "./spare-secrets.ts";

/** An Ingress and the hosts that it serves. */
export interface TlsUser {
  ingress: Ingress;
  object: ObjectReference;
  hosts: string[];
  /** Its class is marked as ingress-nginx's. */
  nginx?: boolean;
  /** It has only the paths of an ACME solver, which claim no host. */
  solver?: boolean;
}

export interface TlsPlan {
  certificates: Certificate[];
  problems: Problem[];
  /** Whether the host has a certificate that clients can be redirected to. */
  secured(host: string): boolean;
}

/** `age` is 0 for the oldest. */
type User = TlsUser & { age: number };
type Choice = Omit<Certificate, "object"> & { user: User };
type Source = "wildcard" | "acme" | "default" | undefined;

/** One host of one entry in `spec.tls`. */
interface Request {
  host: string;
  secret: string | undefined;
  user: User;
  entry: number;
}

/** `users` is oldest first. */
export function planTls(users: TlsUser[], options: Options, owners: HostOwners): TlsPlan {
  const aged = users.map((user, age) => ({ ...user, age }));
  const servers = firstServers(aged, owners);
  const requests = aged.flatMap(requestsOf);
  const { granted, problems } = grant(requests, servers, owners);

  const chosen = [...granted.values()].map(
    ({ host, user, secret = "" }): Choice => ({ host, user, source: { secret } }),
  );
  const secured = new Set(granted.keys());
  const admitted = requests.filter(({ host, user }) => owners.admits(host, user.object.namespace));
  const asked = new Set(admitted.map(({ host }) => host));
  const offers = offersOf(aged, servers, options);
  const offered = new Map(offers.filter(({ host }) => !asked.has(host)).map((offer) => [offer.host, offer]));
  for (const [host, user] of servers) {
    if (granted.has(host)) continue;
    const source = sourceWithoutSecret(host, user, granted, canIssue(host, user, offered.has(host), options), owners);
    const isGuest = source === "acme" && (owners.ownerOf(host) ?? user.object.namespace) !== user.object.namespace;
    if (isGuest) chosen.push({ host, user, source, guest: true });
    else chosen.push(...choiceFor(host, user, source, offered.get(host), granted.get("")?.user));
    if (isGuest) problems.push(notOrdered(host, user, owners));
    if (source === "default" && asked.has(host) && !options.defaultCertificate) problems.push(uncovered(host, user));
    const isCovered = options.defaultCertificate || source === "wildcard" || source === "acme";
    if ((source === "acme" && isSurelyIssued(host, options)) || (asked.has(host) && isCovered)) secured.add(host);
  }
  // ingress-nginx redirects every host of an Ingress that has `spec.tls`.
  for (const { host } of offered.values().filter(({ user }) => user.nginx)) secured.add(host);
  const certificates = chosen
    .sort((a, b) => a.user.age - b.user.age)
    .map(({ user, ...choice }) => ({ ...choice, object: user.object }));
  return { certificates, problems, secured: (host) => host !== "" && secured.has(host) };
}

/** A wildcard's order may never succeed, so it does not replace spare Secrets. The first release cannot make one. */
function canIssue(host: string, server: User, hasSpares: boolean, options: Options): boolean {
  if (!usesAcme(options) || server.solver) return false;
  return !host.startsWith("*") || options.onDemandTLS || !(hasSpares || awaitsUpgrade(options));
}

/** A wildcard needs its zone in Route 53, which the options alone do not tell. Its redirect waits to be asked for. */
function isSurelyIssued(host: string, { onDemandTLS, acmeChallenge }: Options): boolean {
  return !host.startsWith("*") || onDemandTLS || acmeChallenge === "dns-01";
}

/** For each host, the oldest Ingress that serves it, from its owner's namespace if that has one. A solver comes last. */
function firstServers(users: User[], owners: HostOwners): Map<string, User> {
  const servers = new Map<string, User>();
  const rank = (user: User, host: string): number => (isOwner(user, host, owners) ? 0 : 2) + (user.solver ? 1 : 0);
  for (const user of users) {
    for (const host of user.hosts.filter(Boolean)) {
      const first = servers.get(host);
      if (!first || rank(user, host) < rank(first, host)) servers.set(host, user);
    }
  }
  return servers;
}

/** For each host, the spare Secrets of the oldest Ingress that has some, in the namespace that serves the host. */
function offersOf(users: User[], servers: Map<string, User>, options: Options): Choice[] {
  const offers = new Map<string, Choice>();
  for (const user of awaitsUpgrade(options) ? [] : users) {
    for (const [host, spares] of spareSecretsOf(user.ingress, user.hosts)) {
      if (offers.has(host) || !sameNamespace(user, servers.get(host) ?? user)) continue;
      offers.set(host, { host, user, source: "default", spares });
    }
  }
  return [...offers.values()];
}

/** An offer of spare Secrets replaces no certificate but a default one, and not the catch-all of a sharing namespace. */
function choiceFor(host: string, user: User, source: Source, offer?: Choice, catchAll: User = user): Choice[] {
  if (offer && (source === "default" || (!source && sameNamespace(catchAll, user)))) return [offer];
  return source === "acme" || source === "default" ? [{ host, user, source }] : [];
}

function isOwner({ object }: User, host: string, owners: HostOwners): boolean {
  return owners.ownerOf(host) === object.namespace;
}

/** The namespace that serves a host may give it a certificate. So may one that shares it, from an older Ingress. */
function mayCertify(user: User, host: string, server: User | undefined, owners: HostOwners): boolean {
  if (!owners.admits(host, user.object.namespace)) return false;
  return !server || sameNamespace(user, server) || user.age < server.age;
}

/** The certificate source of a host with no Secret. `default` bars a wildcard or catch-all one that it may not use. */
function sourceWithoutSecret(
  host: string,
  server: User,
  granted: Map<string, Request>,
  isIssuable: boolean,
  owners: HostOwners,
): Source {
  const cover = granted.get(wildcardOf(host) ?? host)?.user;
  if (cover && mayCertify(cover, host, server, owners)) return "wildcard";
  if (isIssuable) return "acme";
  const catchAll = granted.get("")?.user;
  return cover || (catchAll && !owners.admits(host, catchAll.object.namespace)) ? "default" : undefined;
}

function requestsOf(user: User): Request[] {
  if (!user.ingress.spec?.tls) return [];
  const served = user.hosts.filter(Boolean);
  return user.ingress.spec.tls.flatMap(({ hosts, secretName }, entry) => {
    const listed = (hosts ?? []).map((host) => plainHost(host.trim()));
    const covered = served.filter((host) => listed.length === 0 || listed.includes(wildcardOf(host) ?? host));
    const all = [...new Set([...listed, ...covered])];
    const secret = secretName?.trim() || undefined;
    return (all.length > 0 ? all : [""]).map((host) => ({ host, secret, user, entry }));
  });
}

/**
 * The host's owner wins. Then an Ingress that serves an exact host comes before one that only lists it, and then the
 * oldest. Within an Ingress, an entry that names the host comes before one that covers it.
 */
function grant(
  requests: Request[],
  servers: Map<string, User>,
  owners: HostOwners,
): { granted: Map<string, Request>; problems: Problem[] } {
  const serves = ({ host, user }: Request): boolean => host.startsWith("*") || user.hosts.includes(host);
  const rank = (request: Request): number =>
    (isOwner(request.user, request.host, owners) ? 0 : 2) + (serves(request) ? 0 : 1);
  const names = ({ host, user, entry }: Request): boolean =>
    user.ingress.spec?.tls?.[entry]?.hosts?.includes(host) ?? false;
  const granted = new Map<string, Request>();
  const problems: Problem[] = [];
  for (const request of requests.filter(({ secret }) => secret).sort((a, b) => rank(a) - rank(b))) {
    const { host, user, secret } = request;
    const [holder, server] = [granted.get(host), servers.get(host)];
    if (!mayCertify(user, host, server, owners)) {
      problems.push(refusal(request, `namespace "${owners.ownerOf(host) ?? server?.object.namespace}" holds it`));
    } else if (!holder || (holder.user === user && names(request) && !names(holder))) granted.set(host, request);
    else if (holder.user !== user && (holder.secret !== secret || !sameNamespace(holder.user, user))) {
      problems.push(refusal(request, `Ingress "${keyOf(holder.user.object)}" came first`));
    }
  }
  return { granted, problems };
}

function sameNamespace(a: User, b: User): boolean {
  return a.object.namespace === b.object.namespace;
}

function refusal({ host, secret, user, entry }: Request, why: string): Problem {
  const subject = host ? `host "${host}"` : "hosts that have no certificate";
  const message = `Secret "${secret}" is not used for ${subject}: ${why}, and decides the certificate. Remove the host from spec.tls here.`;
  return { object: user.object, reason: "CertificateConflict", message, field: ["spec", "tls", entry] };
}

function uncovered(host: string, { object }: User): Problem {
  const message = `Host "${host}" gets a self-signed certificate: the one that covers it is another namespace's. Name a Secret for it, or ask the operator to set the option defaultCertificate or sharedHosts.`;
  return { object, reason: "CertificateConflict", message, field: ["spec", "tls"] };
}

function notOrdered(host: string, { object }: User, owners: HostOwners): Problem {
  const message = `No certificate is ordered or renewed for host "${host}": only namespace "${owners.ownerOf(host)}", which holds it, can cause that, and it has no rule for the host. Add one there, or name a Secret in spec.tls.`;
  return { object, reason: "CertificateConflict", message };
}
