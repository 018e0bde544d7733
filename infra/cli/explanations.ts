// What `explain` and the dashboard's page conclude from a cluster's explanation.
import type { Candidate, Explanation } from "../../shared/inspect/explain.ts";

export function hasIngress({ winner, losers, notServed }: Explanation): boolean {
  return winner !== undefined || losers.length + notServed.length > 0;
}

export function hasGateway({ gateways = [], unattached = [] }: Explanation): boolean {
  return gateways.length + unattached.length > 0;
}

/** Whether the cluster knows the host at all. */
export function isRelevant(explanation: Explanation): boolean {
  return explanation.owner !== undefined || hasIngress(explanation) || hasGateway(explanation);
}

export function isServed({ winner, gateways = [] }: Explanation): boolean {
  return [winner, ...gateways.map((it) => (it.fault ? undefined : it.winner))].some((it) => it && !it.refuses);
}

export function ruleOf({ host, path, pathType }: Candidate): string {
  return `${host || "(any host)"} ${path} (${pathType})`;
}

/** The answer to a request that no Ingress's rule takes. */
export function refusalOf({ ambiguous }: Explanation): string {
  return ambiguous ? "400: backends differ on what its ; or \\ means" : "404: no rule matches";
}
