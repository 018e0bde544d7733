// A host's entry repeats the wildcard and hostless routes that it falls through to. A namespace's budget pays for its own
// routes on its own hosts. This file bounds the rest.
import type { Problem } from "../../kube/problem.ts";
import { jsonOf } from "../../model/filters.ts";
import { inheritedRoutes } from "../../model/matching.ts";
import { ANY_HOST, describeHost, type HostRoutes, type HostTables } from "../../model/model.ts";
import type { HostOwners } from "../../model/owners.ts";
import type { Route } from "../../model/route.ts";
import { LIMITS } from "./limits.ts";
import { ROOT } from "./rules.ts";

const PATH_CHARACTERS = 500;

/** Cuts each host's fall-through short at its limit, and answers 503 from there. Returns Warnings for the hosts' Ingresses. */
export function limitInherited(tables: HostTables, owners: HostOwners): Problem[] {
  return [...tables.values()].flatMap((table) => {
    const limit = table.host === ANY_HOST ? undefined : cut(table, tables, owners);
    const object = table.routes[0]?.source.object;
    if (limit === undefined || !object) return [];
    const message = `Some requests for ${describeHost(table.host)} answer 503: it falls through to more than the limit of ${limit} wildcard and hostless paths of other namespaces. Give it a rule for "/".`;
    return { object, reason: "RoutesClosed", message, field: ["spec", "rules"] };
  });
}

/** Returns the limit, if the host was over it. */
function cut(table: HostRoutes, tables: HostTables, owners: HostOwners): number | undefined {
  const holding = owners.holdingOf(table.host);
  const isVacant = table.routes.length === 0 && holding?.absentSince !== undefined;
  // Unconfirmed guests were served on the host before an upgrade, which must not take their paths away.
  const limit = isVacant ? LIMITS.vacantHostPaths : holding?.unconfirmed ? LIMITS.paths : LIMITS.foreignPaths;
  const routes: Route[] = [];
  let unpaid = 0;
  for (const route of table.rest?.routes ?? inheritedRoutes(table, tables)) {
    if (isVacant || route.source.object.namespace !== table.owner) unpaid += weightOf(route);
    if (unpaid > limit) {
      const closed = `the host falls through to more than the limit of ${limit} paths`;
      table.rest = { routes: [...routes, { ...route, match: { path: ROOT }, filters: [], backends: [], closed }] };
      return limit;
    }
    routes.push(route);
  }
  return undefined;
}

/** A long path, or one with long settings, counts as several. */
function weightOf({ match, filters }: Route): number {
  const characters = filters.reduce((sum, filter) => sum + jsonOf(filter).length, match.path.value.length);
  return Math.max(1, Math.ceil(characters / PATH_CHARACTERS));
}
