// The model's routes in the words of the view `routes`, before their pods are counted.
import { refuses } from "../model/answers.ts";
import { type Filter, isGuard } from "../model/filters.ts";
import { everyRoute, type Model } from "../model/model.ts";
import type { Route, RouteSource } from "../model/route.ts";
import { describeFilter } from "../translate/ingress/filters/index.ts";
import { certificateOf, type Inventory } from "./certificates.ts";
import type { Weighted } from "./ready-pods.ts";
import { describeAnswer } from "./reasons.ts";
import type { RouteEntry } from "./route-entry.ts";

export interface RouteDraft extends Omit<RouteEntry, "id" | "source" | "backends" | "state"> {
  source: RouteSource;
  backends: readonly Weighted[];
  /** Every request fails, whatever pods there are. */
  refuses: boolean;
}

export function ingressDrafts({ hosts }: Model, inventory: Inventory): RouteDraft[] {
  return hosts.flatMap((table) => {
    const certificate = certificateOf(table.host, inventory, table.owner);
    return everyRoute(table).map((route) => ({ ...draftOf(route), host: table.host, certificate }));
  });
}

function draftOf(route: Route): Omit<RouteDraft, "host"> {
  const { source, closed, filters } = route;
  const answer = describeAnswer(route);
  const stepsOf = (filter: Filter): RouteEntry["steps"] =>
    describeFilter(filter, route).map((text) => (isGuard(filter) ? { text, guard: true } : { text }));
  return {
    path: source.path,
    pathType: source.label,
    source,
    backends: answer ? [] : route.backends,
    answer,
    guards: closed ? [] : filters.flatMap(guardNames),
    steps: closed ? [] : filters.flatMap(stepsOf),
    refuses: Boolean(closed),
    faults: closed ? [`The route is closed, because ${closed}. Its source's problems say what to correct.`] : [],
  };
}

function guardNames(filter: Filter): string[] {
  switch (filter.type) {
    case "answers":
      return filter.rules.some((rule) => rule.when.length > 0 && refuses(rule)) ? ["block rules"] : [];
    case "clientCertificate":
      return [clientCertificateGuard(filter)];
    case "rateLimit":
      return ["rate limit"];
    case "addresses":
      return ["addresses"];
    case "authentication":
      return [...(filter.password ? ["password"] : []), ...(filter.service ? ["external auth"] : [])];
    default:
      return [];
  }
}

export function clientCertificateGuard({ optional }: { optional: boolean }): string {
  return optional ? "optional client certificate" : "client certificate";
}
