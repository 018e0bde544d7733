import { YAMLSeq } from "yaml";
import type { Plan } from "./plan.ts";

/**
 * Both old controllers believe a PROXY header from any address by default. The chart refuses the values until the
 * senders are named, unless `trustedProxies` stands in for them, whose word on a client's address counted before too.
 */
export function askForProxySenders(plan: Plan, overrides: Record<string, string>): void {
  if (!plan.options.proxyProtocol || plan.options.proxyProtocolFrom || overrides.proxyProtocolFrom) return;
  const comment = " Required: the load balancer's subnets";
  plan.set("PROXY protocol", { proxyProtocolFrom: Object.assign(new YAMLSeq(), { flow: true, comment }) });
  plan.needsChange(
    "PROXY protocol",
    "Put the load balancer's subnets in the option proxyProtocolFrom. Whoever may send a PROXY header can claim any client's address.",
  );
}
