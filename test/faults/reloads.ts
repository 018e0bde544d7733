// Which reloads a plan may cause. Hosts, paths, backends and Ingresses' certificates change in every plan, and may cause none.
import { RELOAD_CAUSES } from "../../infra/sidecar/config/reloads.ts";
import { GATEWAYS, type State } from "./history.ts";

export interface Reloads {
  /** How many configs Caddy has started. It can exceed `causes`, if a sidecar was killed before it wrote its line. */
  count: number;
  /** From the sidecar's log. */
  causes: string[];
}

export interface Occasions {
  states: State[];
  caddyDeaths: number;
  /** How many publishes in a row may be out of date. Each can take an option back, and the next forward again. */
  tolerated: number;
}

/** Describes the reloads that nothing called for. */
export function needlessReloads({ count, causes }: Reloads, { states, caddyDeaths, tolerated }: Occasions): string[] {
  const reloadsFor = (values: unknown[]) => {
    const changes = values.filter((value, at) => at > 0 && value !== values[at - 1]).length;
    return changes > 0 ? changes + 2 * tolerated : 0;
  };
  // The other options in a history only choose which Ingresses are served.
  const values = states.flatMap((state) => state["options forecaddie"]?.trustedProxies ?? []);
  const gateways = states.map((state) => JSON.stringify(GATEWAYS.map((name) => state[`gateway ${name}`])));
  // The Ingress ports have another Secret for a listener's names, so no file can renew it. A recreated Secret changes twice.
  const hasHttps = states.some((state) => GATEWAYS.some((name) => state[`gateway ${name}`]?.also === "https"));
  const allowed = {
    start: caddyDeaths,
    options: reloadsFor(values),
    listener: reloadsFor(gateways),
    "listener-certificate": hasHttps ? 2 * reloadsFor(states.map((state) => state["secret tls"])) : 0,
  };
  const found = [...Map.groupBy(causes, String)].flatMap(([cause, { length }]) => {
    if (!RELOAD_CAUSES.includes(cause)) return `Caddy reloaded for "${cause}", which is not a listed cause`;
    const most = allowed[cause] ?? 0;
    return length > most ? `Caddy reloaded ${length} times for "${cause}", and the history calls for ${most}` : [];
  });
  const most = Object.values(allowed).reduce((sum, one) => sum + one);
  if (found.length > 0 || count <= most) return found;
  return [`Caddy reloaded ${count} times, and the history calls for ${most}`];
}
