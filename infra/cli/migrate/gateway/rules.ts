// The rules that one host's routes become.

import type { HttpRule } from "../../../../shared/kube/gateway-rules.ts";
import { filterOf } from "../../../../shared/model/filters.ts";
import { withoutLookAhead } from "../../../../shared/model/look-ahead.ts";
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
export function convertRoutes(routes: Route[], notes: Notes): Converted[] {
  const closed: Route[] = [];
  const taken = new Set<string>();
  return routes.flatMap((route, index): Converted[] => {
    const about = notes.about(route);
    const plain = plainMatchOf(route);
    const filters = filtersOf(route, about);
    const isOpen = filters !== undefined && (plain !== undefined || expressionIsSafe(route, closed, about));
    if (!isOpen) closed.push(route);
    const paths = (isOpen ? [plain ?? expressionOf(route)] : closedMatchesOf(route)).filter(
      (it) => !taken.has(JSON.stringify(it)),
    );
    for (const path of paths) taken.add(JSON.stringify(path));
    if (isOpen) noteMatch(route, plain, routes.slice(0, index), about);
    if (paths.length === 0) return [];
    const rules = (isOpen ? choicesOf(route, about) : [{}]).map(({ headers, backendRefs }) => ({
      matches: paths.map((path) => ({ path, headers })),
      filters: isOpen && filters.length > 0 ? filters : undefined,
      backendRefs,
    }));
    const redirected = filterOf(route.filters, "httpsRedirect") && [
      { matches: paths.map((path) => ({ path })), filters: TO_HTTPS },
    ];
    return [{ route, rules, redirected, policies: isOpen ? policiesOf(route, about) : [] }];
  });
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
