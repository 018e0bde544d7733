// What each Ingress asks of DNS on its own, within its namespace's budget.
import { isIP } from "node:net";
import { keyOf } from "../../../kube/objects.ts";
import type { ObjectReference } from "../../../kube/problem.ts";
import { isInScope, normaliseAddresses } from "../../../model/dns.ts";
import type { HostOwners } from "../../../model/owners.ts";
import { parseHost } from "../../../options/addresses.ts";
import type { Options } from "../../../options/options.ts";
import { LIMITS } from "../limits.ts";
import { parseIngresses } from "../parse.ts";
import type { ParsedIngress } from "../rules.ts";
import type { ServedIngress } from "../selection.ts";
import { type DnsAnnotations, readAnnotations } from "./annotations.ts";

/** What DNS sync reads of a cluster. */
export interface ClusterInputs {
  options: Options;
  served: ServedIngress[];
  owners: HostOwners;
}

export interface DnsRequest extends DnsAnnotations {
  claimant: ParsedIngress;
  object: ObjectReference;
  hosts: string[];
  /** From the Ingress's status. */
  status: string[];
  /** The targets, or else the status. */
  addresses: string[];
}

export const TARGETS_PER_NAME = 3;
/** The most values that Route 53 takes in one record set. */
const TARGETS_PER_INGRESS = 400;

/** Oldest first. A namespace's Ingresses use up its budget in that order. */
export function requestsOf({ served, options }: ClusterInputs): DnsRequest[] {
  const scope = { domains: options.dnsDomains, excluded: options.dnsExcludeDomains };
  const spent = new Map<string, Spent>();
  return parseIngresses(served, options).map((claimant) => {
    const request = requestOf(claimant);
    const { namespace } = request.object;
    const own = spent.get(namespace) ?? { names: new Set(), targets: 0 };
    spent.set(namespace, own);
    const names = request.hosts.filter((host) => isInScope(host, scope));
    const excess = excessOf(request) ?? spend(own, request, names, options.dnsNamesPerNamespace);
    if (!excess) return request;
    const message = `Ingress "${keyOf(request.object)}" is refused by DNS sync, and its records stay as they are: ${excess}.`;
    const problems = [...request.problems, { object: request.object, reason: "TooManyDnsHosts", message }];
    return { ...request, unclear: true, problems };
  });
}

/** If the status has both IP addresses and host names, only the IP addresses are used. */
function statusAddresses(addresses: string[]): string[] {
  return normaliseAddresses(addresses.some(isIP) ? addresses.filter(isIP) : addresses);
}

function requestOf(claimant: ParsedIngress): DnsRequest {
  const { ingress, object } = claimant;
  const annotations = readAnnotations(ingress);
  const rules = (annotations.useRuleHosts && ingress.spec?.rules) || [];
  const hosts = [...new Set([...rules.flatMap(({ host }) => parseHost(host ?? "") ?? []), ...annotations.hostnames])];
  const balancers = ingress.status?.loadBalancer?.ingress ?? [];
  const status = statusAddresses(balancers.flatMap(({ ip, hostname }) => ip || hostname || []));
  const targets = normaliseAddresses(annotations.targets);
  return { ...annotations, claimant, object, hosts, status, targets, addresses: targets.length > 0 ? targets : status };
}

function excessOf({ hosts, targets }: DnsRequest): string | undefined {
  if (hosts.length > LIMITS.hosts) return `it has ${hosts.length} hosts, over the limit of ${LIMITS.hosts}. Split it`;
  if (targets.length <= TARGETS_PER_INGRESS) return undefined;
  return `it has ${targets.length} targets, over the limit of ${TARGETS_PER_INGRESS}`;
}

interface Spent {
  names: Set<string>;
  /** Each target counts once for every name that points to it. */
  targets: number;
}

/** Takes a request's names and targets out of the budget, or says why they do not fit. */
function spend(spent: Spent, { object, targets }: DnsRequest, names: string[], budget: number): string | undefined {
  const fresh = names.filter((name) => !spent.names.has(name));
  const targetCount = spent.targets + names.length * targets.length;
  const over = (what: string): string =>
    `namespace "${object.namespace}" would pass its budget of ${what}. Ask for fewer, or have the option dnsNamesPerNamespace raised`;
  if (spent.names.size + fresh.length > budget) return over(`${budget} names`);
  if (targetCount > budget * TARGETS_PER_NAME) return over(`${budget * TARGETS_PER_NAME} targets over all its names`);
  for (const name of fresh) spent.names.add(name);
  spent.targets = targetCount;
  return undefined;
}
