import { type Filter, filterOf } from "../../model/filters.ts";
import type { Options } from "../../options/options.ts";
import { awaitsUpgrade } from "../../options/upgrade.ts";

/**
 * Adds the filters that the options give to every route which has none of that type. They are added only here, so the
 * common routes keep the profiles that Caddy has from the start.
 */
export function withDefaults(filters: Filter[], options: Options): Filter[] {
  // The sidecar that reads format 1 would refuse these filters' modules.
  if (awaitsUpgrade(options)) return filters;
  const { loadBalancing, compression, tracingEndpoint, tracingByDefault, tracingTrustIncoming } = options;
  const defaults: Filter[] = [
    { type: "balancing", method: loadBalancing },
    { type: "compression", enabled: compression },
    { type: "tracing", enabled: Boolean(tracingEndpoint) && tracingByDefault, trustIncoming: tracingTrustIncoming },
  ];
  return [...filters, ...defaults.filter(({ type }) => !filterOf(filters, type))];
}
