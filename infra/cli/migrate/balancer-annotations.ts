// The annotations by which a Service asks its cloud for a load balancer.
import ipaddr from "ipaddr.js";
import type { Plan } from "./plan.ts";
import type { Front } from "./service.ts";

export type Annotations = Record<string, string>;

export const AWS = "service.beta.kubernetes.io/aws-load-balancer-";

/** What tools and controllers wrote about the old Service. */
const BOOKKEEPING =
  /^(kubectl\.kubernetes\.io|meta\.helm\.sh|argocd\.argoproj\.io|prometheus\.io|field\.cattle\.io|service\.kubernetes\.io\/(firewall|tcp|backend|healthcheck).*)(\/|$)|neg-status$/;

/** Names and addresses, which only one load balancer can have at a time. */
const EXCLUSIVE =
  /^external-dns\.|load-?balancer(-|\.hetzner\.cloud\/)(id|name|hostname|eip-allocations|ipv[46]|(private-ipv4|ipv6|ip)-addresses)$|loadBalancerIPs$|(lb-ipam-|lbipam\.cilium\.io\/)ips$|azure-(pip|dns-label)-name(-ipv6)?$|^tailscale\.com\/hostname$/i;

/** A health check that asks a port or a path of the old controller. */
const HEALTH_CHECK = /health-?(check|probe)[-_].*(port|path|protocol|mode|codes|ur[il])$/;

/** Whether the AWS Load Balancer Controller, or EKS Auto Mode, makes the load balancer. */
export function isLoadBalancerController({ service }: Front, annotations: Annotations): boolean {
  return (
    /^(external|nlb-ip)$/.test(annotations[`${AWS}type`] ?? "") ||
    /(aws|amazonaws\.com)\/nlb$/.test(service.spec?.loadBalancerClass ?? "")
  );
}

/** Why a name or an address is left out. Without its private address, a Service may be given a public one. */
export function cannotShare(value: string): string {
  const isPrivate = value
    .split(/[\s,]+/)
    .some((it) => ipaddr.isValid(it) && /private|uniqueLocal/.test(ipaddr.parse(it).range()));
  const until = isPrivate
    ? " Until then, name another private address, unless the load balancer gives out no others."
    : "";
  return `because two Services cannot share it. Set it once the old one is gone.${until}`;
}

export function balancerAnnotations(plan: Plan, front: Front): Annotations {
  const given = front.service.metadata.annotations ?? {};
  const kept: Annotations = {};
  const checks: string[] = [];
  for (const [key, value] of Object.entries(given)) {
    if (BOOKKEEPING.test(key)) continue;
    if (EXCLUSIVE.test(key)) {
      plan.differs(key, `Left out, ${cannotShare(value)}`);
    } else if (HEALTH_CHECK.test(key) && !/^(tcp|traffic-port)$/i.test(value)) checks.push(key);
    // MetalLB says which pool the address came from. Another pool could be a public one.
    else kept[key.replace(/\/ip-allocated-from-pool$/, "/address-pool")] = value;
  }
  if (checks.length > 0) {
    const message =
      "Left out: they ask the old controller's own port or path. The load balancer's default check works.";
    plan.differs(checks.join(", "), message);
  }
  // That controller's default is internal. Saying so keeps an earlier values file from making it public.
  const unstated = !given[`${AWS}scheme`] && given[`${AWS}internal`] !== "false" && !given[`${AWS}eip-allocations`];
  if (isLoadBalancerController(front, given) && unstated) kept[`${AWS}scheme`] = "internal";
  const tlsPorts = kept[`${AWS}ssl-ports`];
  if (tlsPorts)
    kept[`${AWS}ssl-ports`] = tlsPorts.replace(/[-\w]+/g, (port) => (port === front.https?.name ? "https" : port));
  return kept;
}
