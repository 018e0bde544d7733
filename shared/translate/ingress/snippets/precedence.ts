// Where a snippet's locations stand among a host's routes. nginx takes an exact match; or else the longest prefix, if
// that is marked `^~`; or else the first expression that matches, a snippet's before any path's; or else that prefix.
import { refuses } from "../../../model/answers.ts";
import { literalPrefix } from "../../../model/expressions.ts";
import type { PathMatch, Route, RouteSource } from "../../../model/route.ts";
import { precedenceOf } from "../rules.ts";
import type { Location } from "./block.ts";

/** Above the exact paths. */
export const [SOLVERS, REWRITES] = [2 ** 26, 2 ** 25];
/** Below the exact paths, which may be other namespaces'. */
export const HOSTLESS_REWRITES = 2 ** 24 - 1;
/** Below those, and above all others. */
const [OUTRANKING, EXPRESSIONS] = [2 ** 23, 2 ** 22];

/** A location goes before a route that has the same precedence. `routes` are those of the Ingresses. */
export function precedenceOfLocation(
  location: Location,
  all: Location[],
  routes: Route[],
  source: RouteSource,
): number {
  const { path, outranks, block } = location;
  if (path.type === "regex") return EXPRESSIONS - all.indexOf(location);
  const ranked = (type: PathMatch["type"]): number => precedenceOf({ match: { path: { ...path, type } }, source });
  if (path.type === "exact") return ranked("exact");

  const isBelow = ({ type, value }: PathMatch): boolean =>
    (type === "prefix" || type === "text") && value.length > path.value.length && value.startsWith(path.value);
  const others = [...all.filter((it) => !it.outranks), ...routes.map(({ match }) => match)];
  if (outranks && !others.some((it) => isBelow(it.path))) return OUTRANKING + path.value.length;

  const own = path.value.toLowerCase();
  const expressions = routes.filter(({ match }) => match.path.type === "regex");
  const startOf = ({ match }: Route): string => literalPrefix(match.path.value).toLowerCase();
  const above = expressions.filter((route) => own.startsWith(startOf(route)));
  const overlapping = [...above, ...expressions.filter((route) => startOf(route).startsWith(own))];
  const precedences = (some: Route[]): number[] => some.map(({ precedence }) => precedence);
  if (outranks) return Math.max(ranked("prefix"), ...precedences(overlapping));
  // In nginx, a path that is an expression, or a Prefix with the same text, would take these requests and let them in.
  const turnsAway = block.access || block.steps.some(({ answer }) => answer && refuses(answer));
  if (turnsAway) return Math.max(ranked("prefix"), ...precedences(above));
  return Math.min(ranked(path.type), ...precedences(overlapping).map((precedence) => precedence - 1));
}
