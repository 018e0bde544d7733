import type { Filter } from "../../model/filters.ts";
import { SCHEME } from "../routes/client.ts";
import { always, type CaddyRoute, equals, not, setVars, when } from "../routes/json.ts";
import type { ProxyPlan, Rendering } from "../routes/plan.ts";

/**
 * Stores the `X-Forwarded-Proto` of a trusted proxy, or else the client's scheme. Caddy would fall back on the scheme
 * of its listener, which is "http" where a load balancer has ended TLS.
 */
export function prepare({ ranges }: Filter<"trustProxies">, { options }: Rendering): CaddyRoute[] {
  if (!options.proxyProtocol && options.nginxClasses.length === 0) return [];
  const stated = "{http.request.header.X-Forwarded-Proto}";
  return [
    always(setVars({ stated_scheme: SCHEME })),
    when({ remote_ip: { ranges }, ...not(equals(stated, "")) }, setVars({ stated_scheme: stated })),
  ];
}

export function proxy({ ranges }: Filter<"trustProxies">, plan: ProxyPlan): void {
  plan.trustedProxies = ranges;
}
