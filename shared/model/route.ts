import type { ObjectReference } from "../kube/problem.ts";
import type { Backend, MissingBackend } from "./backend.ts";
import { type Filter, isGuard, jsonOf } from "./filters.ts";

export interface Route {
  host: string;
  source: RouteSource;
  match: Match;
  /** A host's routes are sorted by this, highest first. Among equals, the older object's comes first. */
  precedence: number;
  /** They act on a request in this order. Routes share these lists, so replace one and never edit it. */
  filters: readonly Filter[];
  /** Empty if the route is closed, or only redirects. */
  backends: readonly WeightedBackend[];
  /** Why the route cannot be served safely. It then answers 503, and all filters but `httpsRedirect` are skipped. */
  closed?: string;
}

export type FieldPath = (string | number)[];

/** Where a route is written down. */
export interface RouteSource {
  object: ObjectReference;
  field: FieldPath;
  /** As the user wrote it. */
  path: string;
  /** What the user would call this kind of rule. It is for display, and nothing is decided by it. */
  label: string;
}

/** What a request must be like. A further condition, such as a method, belongs here and in matching.ts. */
export interface Match {
  path: PathMatch;
}

/** Compared with the request's path once that is decoded and free of dot segments and doubled slashes. */
export interface PathMatch {
  /** `prefix` matches whole segments, `text` any path that starts with the text, and `regex` ignores letter case. */
  type: "exact" | "prefix" | "text" | "regex";
  value: string;
}

export interface WeightedBackend {
  /** The rule that names the backend. For a canary, that rule is in another object than the route. */
  source: RouteSource;
  /** Its part of the requests is its weight over the sum of the route's weights. */
  weight: number;
  backend: Backend | MissingBackend;
}

/** The route's first backend, if its Service can be used. */
export function mainBackend({ backends: [first] = [] }: Partial<Route>): Backend | undefined {
  return first && !("why" in first.backend) ? first.backend : undefined;
}

/** The part of the route's requests that a backend gets by weight, from 0 to 1. */
export function shareOf({ weight }: WeightedBackend, { backends }: Route): number {
  return weight / backends.reduce((sum, other) => sum + other.weight, 0);
}

/** A text that is equal for routes that let the same clients in, and empty for a route that lets everyone in. */
export function guardOf({ filters, source }: Pick<Route, "filters" | "source">): string {
  let text = "";
  for (const filter of filters) {
    if (filter.type !== "authentication") text += isGuard(filter) ? jsonOf(filter) : "";
    // Passwords come from a Secret in the route's own namespace. Where the service was found makes no difference.
    else text += jsonOf(filter.service) + (filter.password ? source.object.namespace + jsonOf(filter.password) : "");
  }
  return text;
}

/** Sorts in place, with the first to try first. Among equals, the first stays first. */
export function byPrecedence(routes: Route[]): Route[] {
  return routes.sort((a, b) => b.precedence - a.precedence);
}
