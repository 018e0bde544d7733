// Merges the requests of a cluster's Ingresses and routes into the desired records of each host. Only the namespace that owns a
// host decides them.
import { compareText } from "../../kube/objects.ts";
import type { ObjectReference, Problem } from "../../kube/problem.ts";
import { type AddressSet, type DesiredRecords, namespaceOf, resourceOf } from "../../model/dns.ts";
import { ANY_HOST } from "../../model/model.ts";
import { wildcardOf } from "../../options/addresses.ts";
import type { DnsRequest } from "./request.ts";
import { type ClusterInputs, requestsOf } from "./requests.ts";
import { quotedTitle } from "./routes.ts";

/** What a cluster's Ingresses and routes ask of DNS. */
export interface ClusterDns {
  desiredByHost: Map<string, DesiredRecords>;
  /** By host: the objects that get its Warnings. */
  requesters: Map<string, ObjectReference[]>;
  problems: Problem[];
  /** Whether a name that is no longer wanted keeps its records anyway. `resource` is from its mark. */
  spares(host: string, resource: string | undefined, leadsTo: (address: string) => boolean): boolean;
  /** Oldest first. */
  requests: DnsRequest[];
  /** By host: the requests that name it, oldest first. */
  named: Map<string, DnsRequest[]>;
  namespaceOwning(host: string): string | undefined;
  /** The owner of a host that is in use under exactly this name, and not merely covered by a wildcard. */
  namespaceUsing(host: string): string | undefined;
}

const DEFAULT_TTL = 300;
const UNCHANGED: DesiredRecords = { resource: "", ttl: DEFAULT_TTL, sets: [] };

export function translateDns(inputs: ClusterInputs): ClusterDns {
  const requests = requestsOf(inputs);
  const named = byName(requests, ({ hosts }) => hosts);
  const routed = byName(requests, ({ routed }) => routed);
  // Without a stored owner, a rule counts before a `hostname` annotation, because the rule gets the requests.
  const namespaceOwning = (host: string): string | undefined => {
    const claims = routed.get(host) ?? routed.get(wildcardOf(host) ?? host) ?? named.get(host);
    return inputs.owners.ownerOf(host) ?? claims?.[0]?.object.namespace;
  };
  const namespaceUsing = (host: string): string | undefined =>
    inputs.owners.record.has(host) || routed.has(host) || named.has(host) ? namespaceOwning(host) : undefined;
  const problems = requests.flatMap((request) => request.problems);
  const desiredByHost = new Map<string, DesiredRecords>();
  const requesters = new Map<string, ObjectReference[]>();
  for (const [host, all] of named) {
    const owner = namespaceOwning(host);
    const own = all.filter(({ object }) => object.namespace === owner);
    const others = all.filter(({ object }) => object.namespace !== owner);
    const guests = others.filter(({ object }) => inputs.owners.admits(host, object.namespace));
    const isReserved = [host, wildcardOf(host) ?? host].some((name) => Object.hasOwn(inputs.options.hostOwners, name));
    const isUnused = !routed.get(host)?.some(({ object }) => object.namespace === owner);
    const desired = own.length > 0 ? desiredFor(host, own, problems) : desiredForGuests(guests, isReserved && isUnused);
    for (const other of others.filter((it) => isIgnored(host, it, guests.includes(it), own))) {
      const effect = other.claimant
        ? "This Ingress's DNS annotations do not apply to it"
        : `This ${other.object.kind} has no say in them`;
      const message = `Host "${host}" is held by namespace "${owner}", which alone decides its DNS records. ${effect}.`;
      problems.push({ object: other.object, reason: "DnsNameHeld", message });
    }
    if (!desired) continue;
    desiredByHost.set(host, desired);
    requesters.set(host, [...new Set([...own, ...guests].map(({ object }) => object))]);
  }
  const spares = sparedNames(requests);
  // A Gateway's problems come with each of its routes.
  const distinct = new Map(problems.map((problem) => [`${quotedTitle(problem.object)} ${problem.message}`, problem]));
  return {
    desiredByHost,
    requesters,
    problems: [...distinct.values()],
    spares,
    requests,
    named,
    namespaceOwning,
    namespaceUsing,
  };
}

/** The oldest request with addresses. An invalid one counts too, or a typo would hand the host to a younger one. */
export function decidingRequest(requests: DnsRequest[]): DnsRequest | undefined {
  return requests.find(({ unclear, addresses }) => unclear || addresses.length > 0);
}

function byName(requests: DnsRequest[], namesOf: (request: DnsRequest) => string[]): Map<string, DnsRequest[]> {
  const found = new Map<string, DnsRequest[]>();
  for (const request of requests) {
    for (const name of namesOf(request)) {
      if (!found.has(name)) found.set(name, []);
      found.get(name)?.push(request);
    }
  }
  return found;
}

/** Merges the owner's requests. Status addresses add up, and each `set-identifier` makes a set of its own. */
function desiredFor(host: string, own: DnsRequest[], problems: Problem[]): DesiredRecords {
  const first = decidingRequest(own);
  if (!first || first.unclear) return UNCHANGED;
  // An Ingress with invalid annotations may have a weighted set of its own, which must not be deleted.
  if (first.weighting && own.some(({ unclear }) => unclear)) return UNCHANGED;
  const warnOverruled = ({ object, attached }: DnsRequest, older: DnsRequest): void => {
    const holder = older.attached
      ? `${quotedTitle(older.attached.gateway)}, for ${quotedTitle(older.attached.route)}`
      : `the older ${quotedTitle(older.object)}`;
    const remedy =
      older.attached || attached ? "To move it, take the host out of that one" : "Give both the same target";
    const message = `Host "${host}" points to the addresses of ${holder}. ${remedy}.`;
    problems.push({ object, reason: "DnsTargetConflict", message });
  };
  const sets = new Map<string | undefined, { lead: DnsRequest; addresses: string[] }>();
  const overruled = new Set<DnsRequest>();
  for (const request of own.filter(({ unclear, addresses }) => !unclear && addresses.length > 0)) {
    const setId = (first.weighting && request.weighting?.setId) ?? first.weighting?.setId;
    const set = sets.get(setId) ?? { lead: request, addresses: [] };
    sets.set(setId, set);
    if (agree(set.lead, request)) set.addresses.push(...request.addresses);
    else {
      overruled.add(request);
      warnOverruled(request, set.lead);
    }
  }
  const timed = own.find((request) => request.ttl !== undefined && !overruled.has(request));
  return {
    resource: resourceOf(first.object),
    ttl: timed?.ttl ?? DEFAULT_TTL,
    ...(timed && (timed.ttl === null || timed.unclear) && { keepsTtl: true }),
    sets: [...sets.values()]
      .map(({ lead, addresses }) => setOf(lead, addresses))
      .sort((a, b) => compareText(a.setId ?? "", b.setId ?? "")),
  };
}

function setOf({ weighting, alias }: DnsRequest, addresses: string[]): AddressSet {
  return { ...weighting, addresses: [...new Set(addresses)].sort(), ...(alias && { alias }) };
}

/** Ingresses are all served at the same addresses. A Gateway's have only its own routes, so they are never mixed in. */
function agree(a: DnsRequest, b: DnsRequest): boolean {
  return (
    [a, b].every(({ targets, attached }) => targets.length === 0 && !attached) ||
    a.addresses.join() === b.addresses.join()
  );
}

/**
 * Guests are the namespaces that a host is shared with. If only they ask for it, its records stay as they are. The
 * exception is a host that `hostOwners` reserves for a namespace that does not use it: that follows a guest's status.
 */
function desiredForGuests(guests: DnsRequest[], isReservedAndUnused: boolean): DesiredRecords | undefined {
  if (guests.length === 0) return undefined;
  const guest = guests.find(({ status, targets, unclear }) => status.length > 0 && targets.length === 0 && !unclear);
  if (!guest || !isReservedAndUnused) return UNCHANGED;
  return { resource: resourceOf(guest.object), ttl: DEFAULT_TTL, sets: [{ addresses: guest.status }] };
}

/**
 * Whether to warn an object outside the owner's namespace that it has no say. If an Ingress has only a rule for the
 * host, routing already warns it. Annotations that repeat the owner's values need no Warning.
 */
function isIgnored(host: string, other: DnsRequest, isGuest: boolean, own: DnsRequest[]): boolean {
  if (!isGuest && (other.attached || other.hostnames.includes(host))) return true;
  const values = (it: DnsRequest): unknown[] => [it.targets.join() || undefined, it.ttl, it.weighting?.setId];
  return values(other).some(
    (value, at) => value !== undefined && !own.some((request) => values(request)[at] === value),
  );
}

/** Records stay for an object whose `hostname` has a typo, and for the names that a request `keeps`. */
function sparedNames(requests: DnsRequest[]): ClusterDns["spares"] {
  const mistyped = new Set(requests.filter((it) => it.unclearNames).map(({ object }) => resourceOf(object)));
  const kept = byName(requests, ({ keeps }) => keeps);
  return (host, resource, leadsTo) =>
    mistyped.has(resource ?? "") ||
    (kept.get(host) ?? []).some(
      (it) => it.object.namespace === (namespaceOf(resource) ?? it.object.namespace) && mayKeep(it, leadsTo),
    );
}

/** A route keeps no records that lead to another Gateway than its own. That address may be given to a stranger. */
function mayKeep({ attached, unclear, status, targets }: DnsRequest, leadsTo: (address: string) => boolean): boolean {
  return !attached || unclear || [...status, ...targets].some(leadsTo);
}

type Serving = "serves" | "no-rule" | "held" | "opted-out";

/** Whether DNS may send a host's traffic to an Ingress, or why not. */
export function servingOf(request: DnsRequest, host: string, dns: ClusterDns): Serving {
  const { claimant, object, routed: names } = request;
  if (!claimant) return "no-rule";
  const { ingress, hosts, fallback, settings } = claimant;
  const takesAll = !settings.canary && (hosts.includes(ANY_HOST) || (fallback && !ingress.spec?.rules?.length));
  const matched = [host, wildcardOf(host) ?? host].find((name) => names.includes(name));
  if (!matched && !takesAll) return "no-rule";
  const owner = dns.namespaceOwning(host);
  if ((owner ?? object.namespace) !== object.namespace) return "held";
  const isAsked = request.useRuleHosts || [host, matched].some((name) => name && request.hostnames.includes(name));
  return request.optedOut || !isAsked ? "opted-out" : "serves";
}
