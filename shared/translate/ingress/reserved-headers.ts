// A backend cannot tell by which route a request came. So if it trusts a header on one route, such as the user's name
// from an authentication service, clients must not be able to send it that header on any other route.
import { hash } from "node:crypto";
import { refuses } from "../../model/answers.ts";
import { filterOf } from "../../model/filters.ts";
import { everyRoute, type HostRoutes } from "../../model/model.ts";
import { guardOf, mainBackend, type Route } from "../../model/route.ts";
import { requestFieldsIn } from "../../model/template.ts";
import { identityHeaders, PATH_HEADERS } from "../../options/headers.ts";
import { setFilter } from "./filters/index.ts";
import type { ParsedIngress } from "./rules.ts";

/** By `namespace/name`: the headers that no route to that Service lets a client send. */
export type ServiceHeaders = ReadonlyMap<string, string[]>;

const GUARD = "guard ";
const SUPPLIES = "supplies ";

/**
 * What an Ingress's rules tell of their Services: each guard in front of one, and each header that is supplied to it.
 * By trait, the Services that have it. It reads the rules before they are merged, so that another namespace cannot
 * change the result by winning a conflict.
 */
export function traitsOf({ object, rules, fallback, settings }: ParsedIngress): Map<string, Set<string>> {
  const traits = new Map<string, Set<string>>();
  for (const rule of settings.canary ? [] : rules.concat(fallback ?? [])) {
    if (!rule.backend?.service) continue;
    const service = `${object.namespace}/${rule.backend.service.name}`;
    const guard = guardOf(rule);
    const supplied = suppliedBy([rule]).map((name) => SUPPLIES + name);
    for (const trait of [GUARD + (guard && hash("sha256", guard, "base64url").slice(0, 16)), ...supplied]) {
      traits.set(trait, (traits.get(trait) ?? new Set<string>()).add(service));
    }
  }
  return traits;
}

/** The headers to reserve for a Service that has these traits, each once. Any other text among them is ignored. */
export function reservedFor(traits: string[]): string[] {
  const supplied = traits.filter((trait) => trait.startsWith(SUPPLIES)).map((trait) => trait.slice(SUPPLIES.length));
  return traits.filter((trait) => trait.startsWith(GUARD)).length > 1 ? [...supplied, ...PATH_HEADERS] : supplied;
}

export function reservedByService(ingresses: ParsedIngress[]): ServiceHeaders {
  const traits = new Map<string, Set<string>>();
  for (const [trait, services] of ingresses.flatMap((parsed) => [...traitsOf(parsed)])) {
    for (const service of services) traits.set(service, (traits.get(service) ?? new Set<string>()).add(trait));
  }
  return new Map(Array.from(traits, ([service, own]) => [service, reservedFor([...own])]));
}

/** Has each route drop the headers that are reserved for its Service, or that any route of its host supplies. */
export function reserveHeaders(table: HostRoutes, byService: ServiceHeaders): void {
  const routes = everyRoute(table);
  // A framework that routes by these headers would let a client reach a path that the host refuses.
  const supplied = [...suppliedBy(routes), ...(routes.some(refusesItsPath) ? PATH_HEADERS : [])];
  for (const route of routes) {
    const backend = mainBackend(route);
    const ofService = byService.get(`${backend?.namespace}/${backend?.service}`) ?? [];
    if (supplied.length + ofService.length === 0) continue;
    setFilter(route, { type: "reserveHeaders", names: [...new Set([...supplied, ...ofService])].sort() });
  }
}

function refusesItsPath({ filters, backends, match }: Route): boolean {
  return (
    backends.length === 0 && match.path.value !== "/" && Boolean(filterOf(filters, "answers")?.rules.some(refuses))
  );
}

/** The headers that these routes' authentication services supply. */
function suppliedBy(routes: Pick<Route, "filters">[]): string[] {
  const names: string[] = [];
  for (const { filters } of routes) {
    const service = filterOf(filters, "authentication")?.service;
    if (!service) continue;
    const edits = filterOf(filters, "backendHeaders")?.edits ?? [];
    const renamed = edits.filter((edit) => requestFieldsIn(edit).some(({ from }) => from === "auth"));
    names.push(...identityHeaders([...service.responseHeaders, ...renamed.map(({ name }) => name)]));
  }
  return [...new Set(names)];
}
