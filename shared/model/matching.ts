// Which routes a request meets, and in what order. The renderer and `explain` both go by this file.
import { wildcardOf } from "../options/addresses.ts";
import { matchesExpression } from "./expressions.ts";
import { ANY_HOST, type HostRoutes, type HostTables, type RouteList } from "./model.ts";
import type { Match, PathMatch, Route } from "./route.ts";

/** `path` is in its plain form: see `plainPath`. */
export function matchesPath({ path: { type, value } }: Match, path: string): boolean {
  if (type === "exact") return path === value;
  if (type === "text") return path.startsWith(value);
  if (type === "regex") return matchesExpression(value, path);
  return value === "/" || path === value || path.startsWith(`${value}/`);
}

export function matchesEverything({ match: { path } }: Route): boolean {
  return path.value === "/" && path.type !== "exact";
}

/** The table of the wildcard that covers a host. No wildcard covers another. */
export function wildcardAbove(host: string, tables: HostTables): HostRoutes | undefined {
  const name = wildcardOf(host);
  return name && name !== host ? tables.get(name) : undefined;
}

/** All that a request for this host tries: the host's own routes, and then those that it falls through to. */
export function reachableFrom(table: HostRoutes, tables: HostTables): RouteList {
  if (table.host === ANY_HOST) return table;
  const { routes, fallback } = table.rest ?? fallThrough(table, tables);
  return { routes: [...table.routes, ...routes], fallback };
}

/** Where a host's requests go when none of its own routes matches. Routes that none could reach are left out. */
export function fallThrough(table: HostRoutes, tables: HostTables): RouteList {
  const routes = [...inheritedRoutes(table, tables)];
  if (table.routes.some(matchesEverything) || routes.some(matchesEverything)) return { routes };
  const wildcard = table.sealed ? undefined : wildcardAbove(table.host, tables);
  return { routes, fallback: table.fallback ?? wildcard?.fallback ?? tables.get(ANY_HOST)?.fallback };
}

/** The routes of `fallThrough`, one at a time. */
export function* inheritedRoutes(table: HostRoutes, tables: HostTables): Generator<Route> {
  if (table.sealed || table.routes.some(matchesEverything)) return;
  const wildcard = wildcardAbove(table.host, tables);
  const lists = [wildcard?.routes ?? [], (!wildcard?.sealed && tables.get(ANY_HOST)?.routes) || []];
  if (lists.every((routes) => routes.length === 0)) return;
  const tried = new Set(table.routes.map(({ match }) => textOf(match.path)));
  for (const routes of lists) {
    for (const route of routes) {
      if (isCovered(route.match.path, tried)) continue;
      yield route;
      if (matchesEverything(route)) return;
      tried.add(textOf(route.match.path));
    }
  }
}

function textOf({ type, value }: PathMatch): string {
  return `${type} ${value}`;
}

/** Whether one of the paths that were tried is sure to match every request that `path` matches. */
function isCovered(path: PathMatch, tried: Set<string>): boolean {
  if (tried.has(textOf(path))) return true;
  if (path.type !== "exact" && path.type !== "prefix") return false;
  for (let end = path.value.length; end > 0; end = path.value.lastIndexOf("/", end - 1)) {
    if (tried.has(textOf({ type: "prefix", value: path.value.slice(0, end) }))) return true;
  }
  return false;
}
