// The rules that one host's routes become.

import type { HttpMatch, HttpRule } from "../../../../shared/kube/gateway-rules.ts";
import { literalPrefix } from "../../../../shared/model/expressions.ts";
import { filterOf } from "../../../../shared/model/filters.ts";
import { withoutLookAhead } from "../../../../shared/model/look-ahead.ts";
import { matchesPath } from "../../../../shared/model/matching.ts";
import { decodePath } from "../../../../shared/model/paths.ts";
import type { Route } from "../../../../shared/model/route.ts";
import type { Manifest, PathMatch } from "./api.ts";
import { choicesOf, policiesOf } from "./backends.ts";
import { CLOSED, filtersOf } from "./filters.ts";
import type { Notes, RouteNotes } from "./notes.ts";
import { expressionOf, mayOverlap, plainMatchOf } from "./paths.ts";

export interface Converted {
  route: Route;
  rules: HttpRule[];
  /** The same for plain HTTP, if that is redirected to HTTPS. */
  redirected?: HttpRule[];
  policies: Manifest[];
}

const TO_HTTPS = [{ type: "RequestRedirect", requestRedirect: { scheme: "https", statusCode: 308 } }];

/**
 * `routes` are in the order in which a request tries them. A Gateway has an order of its own: exact paths, expressions,
 * and then prefixes. A route that cannot be served keeps its place as a rule with no backend, so that its requests do
 * not fall to a shorter path that has no guard.
 */
export function convertRoutes(all: Route[], notes: Notes): Converted[] {
  const routes = all.filter((route, index) => !all.slice(0, index).some((earlier) => covers(earlier, route)));
  const closed: Route[] = [];
  return routes.map((route, index): Converted => {
    const [about, plain, earlier] = [notes.about(route), plainMatchOf(route), routes.slice(0, index)];
    const filters = filtersOf(route, about);
    if (!filters || (!plain && !expressionIsSafe(route, closed, about))) {
      closed.push(route);
      const matches = [...closedMatchesOf(route), ...bareMatchesOf(route, earlier)].map((path) => ({ path }));
      return { route, rules: [{ matches }], redirected: redirectFor(route, matches), policies: [] };
    }
    noteMatch(route, plain, earlier, about);
    const path = plain ?? expressionOf(route);
    const rules = choicesOf(route, about).map(({ headers, backendRefs }) => ({
      matches: [{ path, headers }],
      filters: filters.length > 0 ? filters : undefined,
      backendRefs,
    }));
    return { route, rules, redirected: redirectFor(route, [{ path }]), policies: policiesOf(route, about) };
  });
}

/** Whether `route` gets no request now, and must not get any by being the longer prefix on a Gateway. */
function covers(earlier: Route, route: Route): boolean {
  const { type, value } = route.match.path;
  // Only an expression can be tried before a path that is longer than what it means, as `/(.*)` is before `/a`.
  if (type === "exact" || earlier.match.path.type !== "regex" || !plainMatchOf(earlier)) return false;
  const start = type === "regex" ? literalPrefix(value) : value;
  return [start, `${start}/x`, ...(type === "prefix" ? [] : [`${start}x`])].every((it) =>
    matchesPath(earlier.match, it),
  );
}

function redirectFor({ filters }: Route, matches: HttpMatch[]): HttpRule[] | undefined {
  return filterOf(filters, "httpsRedirect") && [{ matches, filters: TO_HTTPS }];
}

/** As a prefix, `/docs/(.*)` also matches `/docs`. If that is this closed route's path now, it must stay closed. */
function bareMatchesOf(route: Route, earlier: Route[]): PathMatch[] {
  return earlier
    .flatMap((other) => plainMatchOf(other)?.value ?? [])
    .filter((value) => [...earlier, route].find(({ match }) => matchesPath(match, decodePath(value))) === route)
    .map((value) => ({ type: "Exact", value }));
}

/** Every path that the route matched. Only an expression covers `/administrator` for the text `/admin`, or `/ADMIN`. */
function closedMatchesOf(route: Route): PathMatch[] {
  const { type, value } = route.match.path;
  const plain = plainMatchOf(route);
  const isWhole =
    type === "exact" || type === "prefix" || plain?.value === "/" || (type === "text" && value.endsWith("/"));
  return [...(plain ? [plain] : []), ...(isWhole ? [] : [expressionOf(route)])];
}

/** `closed` are the routes that were tried before this one, and whose requests it must not get. */
function expressionIsSafe(route: Route, closed: Route[], notes: RouteNotes): boolean {
  const subject = `path ${route.source.path}`;
  if (withoutLookAhead(route.match.path.value).exclusions.length > 0) {
    notes.change(subject, `An HTTPRoute's expression has no look-ahead. ${CLOSED}`);
    return false;
  }
  const guarded = closed.find((other) => other.match.path.type !== "exact" && mayOverlap(route, other));
  if (guarded)
    notes.change(
      subject,
      `As an expression, it could take requests for the closed path ${guarded.source.path}. ${CLOSED}`,
    );
  return !guarded;
}

function noteMatch(route: Route, plain: PathMatch | undefined, earlier: Route[], notes: RouteNotes): void {
  const { type, value } = route.match.path;
  const subject = `path ${route.source.path}`;
  if (!plain) {
    const outranked = earlier.find((other) => other.match.path.type !== "exact" && mayOverlap(route, other));
    if (outranked)
      notes.change(subject, `As an expression, it may now take requests for the path ${outranked.source.path}.`);
    else notes.differs(subject, "It stays an expression, which other implementations may read and rank differently.");
  } else if (plain.value !== "/" && (type === "regex" || (type === "text" && !value.endsWith("/")))) {
    notes.differs(subject, `It becomes the prefix ${plain.value}, which matches whole segments in that letter case.`);
  }
}
