import { ANY_HOST } from "../../../model/model.ts";
import { plainHost, wwwTwinOf } from "../../../options/addresses.ts";
import { LIMITS } from "../limits.ts";
import { isSolverOnly, type ParsedIngress } from "../rules.ts";
import { readHostnames } from "./hostnames.ts";

/** The names that an Ingress asks to hold: those that it routes, and those in its `hostname` annotation. */
export function claimedNames(parsed: ParsedIngress): string[] {
  const { names } = readHostnames(parsed.ingress);
  return [...routedNames(parsed), ...(names.length > LIMITS.hosts ? [] : names)];
}

/**
 * The hosts of an Ingress's rules, its aliases, and the names that its `www.` redirect adds. Empty for a canary or an
 * ACME solver, because those only add to a host that another Ingress serves.
 */
export function routedNames({ hosts, refusedHosts, rules, fallback, settings }: ParsedIngress): string[] {
  if (settings.canary || (!fallback && isSolverOnly(rules))) return [];
  const named = hosts.filter((host) => host !== ANY_HOST && !refusedHosts?.has(host));
  const twins = settings.wwwRedirect ? named.flatMap((host) => wwwTwinOf(host) ?? []) : [];
  return [...named, ...(named.length > 0 ? settings.aliases : []), ...twins];
}

/** Every name whose requests or handshakes an Ingress would take part in. `ANY_HOST` stands for all names. */
export function usedNames({ ingress, hosts, fallback, settings }: ParsedIngress): string[] {
  const certified = (ingress.spec?.tls ?? []).flatMap((entry) => entry.hosts ?? [ANY_HOST]).map(plainHost);
  return [...hosts, ...settings.aliases, ...certified, ...(fallback ? [ANY_HOST] : [])];
}
