import { parseHost, plainHost } from "../../options/addresses.ts";
import { routedNames } from "../ingress/ownership/names.ts";
import type { ParsedIngress } from "../ingress/rules.ts";
import { readAnnotations } from "./annotations.ts";
import { addressesOf, type DnsRequest } from "./request.ts";

export function ingressRequest(claimant: ParsedIngress): DnsRequest {
  const { ingress, object } = claimant;
  const annotations = readAnnotations(ingress, object);
  const { rules = [], tls = [] } = (annotations.useRuleHosts && ingress.spec) || {};
  const balancers = ingress.status?.loadBalancer?.ingress ?? [];
  return {
    ...annotations,
    ...addressesOf(
      balancers.flatMap(({ ip, hostname }) => ip || hostname || []),
      annotations.targets,
    ),
    object,
    since: ingress.metadata.creationTimestamp,
    claimant,
    hosts: [...new Set([...rules.flatMap(({ host }) => parseHost(host ?? "") ?? []), ...annotations.hostnames])],
    routed: routedNames(claimant),
    keeps: tls.flatMap(({ hosts = [] }) => hosts.map(plainHost)),
  };
}
