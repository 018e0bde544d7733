// What each Ingress and route asks of DNS on its own, within its namespace's budget.
import { compareText } from "../../kube/objects.ts";
import { isInScope } from "../../model/dns.ts";
import type { HostOwners } from "../../model/owners.ts";
import type { Options } from "../../options/options.ts";
import type { GatewayInputs } from "../gateway/inputs.ts";
import { gatewayResults } from "../gateway/results.ts";
import { LIMITS } from "../ingress/limits.ts";
import { parseIngresses } from "../ingress/parse.ts";
import type { ServedIngress } from "../ingress/selection.ts";
import { ingressRequest } from "./ingresses.ts";
import type { DnsRequest } from "./request.ts";
import { quotedTitle, routeRequests } from "./routes.ts";

/** What DNS sync reads of a cluster. */
export interface ClusterInputs {
  options: Options;
  served: ServedIngress[];
  owners: HostOwners;
  gateway?: GatewayInputs;
}

export const TARGETS_PER_NAME = 3;
/** The most values that Route 53 takes in one record set. */
const TARGETS_PER_OBJECT = 400;

/** Oldest first. A namespace's objects use up its budget in that order. */
export function requestsOf({ served, options, owners, gateway }: ClusterInputs): DnsRequest[] {
  const scope = { domains: options.dnsDomains, excluded: options.dnsExcludeDomains };
  const spent = new Map<string, Spent>();
  const all = [
    ...parseIngresses(served, options).map(ingressRequest),
    ...(gateway ? routeRequests(gatewayResults(gateway, [], options), owners) : []),
  ];
  all.sort((a, b) => compareText(a.since ?? "~", b.since ?? "~"));
  return all.map((request) => {
    const { namespace } = request.object;
    const own = spent.get(namespace) ?? { names: new Set(), targets: 0 };
    spent.set(namespace, own);
    const names = request.hosts.filter((host) => isInScope(host, scope));
    const excess = excessOf(request) ?? spend(own, request, names, options.dnsNamesPerNamespace);
    if (!excess) return request;
    const message = `${quotedTitle(request.object)} is refused by DNS sync, and its records stay as they are: ${excess}.`;
    const problems = [...request.problems, { object: request.object, reason: "TooManyDnsHosts", message }];
    return { ...request, unclear: true, problems };
  });
}

function excessOf({ hosts, targets }: DnsRequest): string | undefined {
  if (hosts.length > LIMITS.hosts) return `it has ${hosts.length} hosts, over the limit of ${LIMITS.hosts}. Split it`;
  if (targets.length <= TARGETS_PER_OBJECT) return undefined;
  return `it has ${targets.length} targets, over the limit of ${TARGETS_PER_OBJECT}`;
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
