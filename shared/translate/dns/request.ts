import { isIP } from "node:net";
import type { ObjectReference } from "../../kube/problem.ts";
import { normaliseAddresses } from "../../model/dns.ts";
import type { ParsedIngress } from "../ingress/rules.ts";
import type { DnsAnnotations } from "./annotations.ts";

/** What one object asks of DNS. */
export interface DnsRequest extends DnsAnnotations {
  object: ObjectReference;
  /** Its object's `creationTimestamp`, or that of the route that it is made for. */
  since?: string;
  /** Only for an Ingress. */
  claimant?: ParsedIngress;
  /** Only for Gateway API: the Gateway that `status` is from, and the route that is attached to it. */
  attached?: { gateway: ObjectReference; route: ObjectReference };
  hosts: string[];
  /** The names whose requests it gets. */
  routed: string[];
  /** Further names, which get no records but keep those that they have. */
  keeps: string[];
  /** From the status of the Ingress or the Gateway. */
  status: string[];
  /** The targets, or else the status. */
  addresses: string[];
}

/** If the status has both IP addresses and host names, only the IP addresses are used. */
export function addressesOf(inStatus: string[], typed: string[]): Pick<DnsRequest, "status" | "targets" | "addresses"> {
  const status = normaliseAddresses(inStatus.some(isIP) ? inStatus.filter(isIP) : inStatus);
  const targets = normaliseAddresses(typed);
  return { status, targets, addresses: targets.length > 0 ? targets : status };
}
