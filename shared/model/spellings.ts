// Backends disagree on what a path means. Some resolve dot segments, merge slashes, decode `%2F`, take `\` for `/` or
// drop `;parameters`, and some do not. Where that could decide which guard applies, the path is resolved before it is
// routed, and the backend gets the result. Every other path arrives as it was sent.
import { hasBranches, literalPrefix, matchesExpression } from "./expressions.ts";
import { type PlainExpressions, withoutLookAhead } from "./look-ahead.ts";
import { reachableFrom } from "./matching.ts";
import { everyRoute, type HostRoutes, type HostTables } from "./model.ts";
import { decodePath, plainPath } from "./paths.ts";
import { guardOf, type PathMatch, type Route } from "./route.ts";

/**
 * The places on a host where one guard gives way to another, such as a guarded `/admin` under an open `/`.
 * A path's head is its text before the first part that backends disagree on: `/a` for `/a//b` or `/a;x/b`. All backends
 * read the head alike. So a path needs resolving only if its head leads up to a boundary, and has not yet passed it.
 */
export interface Boundaries {
  /** The heads that lead up to a boundary. */
  heads: string[];
  /** For the routes that are expressions: expressions that match such heads from their start, in any letter case. */
  patterns: string[];
}

// The proxy runs these expressions too, so they must mean the same in JavaScript and in RE2.

/** In a decoded path: a segment that some backend takes for `.` or `..`. */
export const DOT_SEGMENT = "[/\\\\]\\.\\.?(?:[/\\\\;]|$)";
/** In a decoded path: what can lead a backend anywhere on the host. To a URL parser, `//x/admin` is `/admin`. */
export const ALWAYS_RESOLVED = `^//|${DOT_SEGMENT}`;
/** In a path that is decoded but for `%25` and `%2F`: its first group is the head. */
export const HEAD = "^(.*?)(?://|/?(?:[;\\\\]|%2[fF]))";
/** A Java session. It is the one path parameter that is safe to drop, because the session is in a cookie too. */
export const SESSION_PARAMETER = ";(?:jsessionid|JSESSIONID)=[^/]*";
/** A `;` or a `\` could be a separator or part of a name. A path that must be resolved and has one is refused. */
export const UNRESOLVABLE = "[;\\\\]";

/** Undefined if all the routes that the host's requests can reach have one guard, or none lies below another. */
export function boundariesOf(table: HostRoutes, tables: HostTables): Boundaries | undefined {
  const routes = everyRoute(reachableFrom(table, tables));
  const paths = routes.some(barrierOf) ? routesAtBoundaries(routes).map(({ match }) => match.path) : [];
  // What a look-ahead keeps from a backend is a boundary too, although it has no route, and so no guard.
  const excluded = routes.flatMap(({ match: { path } }) => plainExpressionsOf(path)?.exclusions ?? []);
  if (paths.length + excluded.length === 0) return undefined;
  const distinct = (texts: string[]): string[] => [...new Set(texts)].sort();
  const expressions = paths.flatMap((path) => plainExpressionsOf(path)?.pattern ?? []);
  return {
    heads: distinct(paths.filter(({ type }) => type !== "regex").flatMap(headsOf)),
    patterns: distinct([...expressions, ...excluded].flatMap(headPatterns)),
  };
}

function plainExpressionsOf({ type, value }: PathMatch): PlainExpressions | undefined {
  return type === "regex" ? withoutLookAhead(value) : undefined;
}

function barrierOf(route: Route): string {
  return route.closed ? "closed" : guardOf(route);
}

/** The routes that lie above or below one with another guard. */
function routesAtBoundaries(routes: Route[]): Route[] {
  const byStart = Map.groupBy(routes, ({ match }) => startOf(match.path).toLowerCase());
  const guards = new Map([...byStart].map(([start, group]) => [start, new Set(group.map(barrierOf))]));
  const found = new Set<string>();
  for (const [start, own] of guards) {
    for (let length = 1; length <= start.length; length++) {
      const above = start.slice(0, length);
      const others = guards.get(above);
      if (others && new Set([...own, ...others]).size > 1) found.add(start).add(above);
    }
  }
  return [...found].flatMap((start) => byStart.get(start) ?? []);
}

function startOf({ type, value }: PathMatch): string {
  return type === "regex" ? literalPrefix(value) : value;
}

/** For `/a/b`: the empty head, `/a` and `/a/b`. */
function headsOf({ value }: PathMatch): string[] {
  const segments = value.replace(/\/$/, "").replaceAll("%", "%25").split("/");
  return segments.map((_, index) => segments.slice(0, index + 1).join("/"));
}

/** Matches an expression's tail that accepts any rest of the path, such as `(/|$)(.*)`, or an empty tail. */
const OPEN_END = /^(\(\/\|\$\)|\/\??)?(\(?\.[*+]\)?|\(\/\.\*\)\??)?\$?$/;
/** A piece of an expression that stays in one segment: a character, a class of word characters or a choice of words. */
const PIECE = /^(?:(?:[-\w~:@=,]|\\[-.dw]|\[(?:\w-\w|[-\w.])+\]|\((?:\?:)?(?:[-\w|]|\\\.)+\))[*+?]?|\.)(?![*+?{])/;
const ANY_SEGMENT = /^(?:\[\^\/\][*+]|\(\[\^\/\][*+]\))(?=\/|\(\/|\$|$)/;

/**
 * As `headsOf`, for an expression. The expression is read for as long as its segments can be told apart. Any head that
 * goes on from there counts as leading to a boundary.
 */
function headPatterns(expression: string): string[] {
  if (hasBranches(expression)) return [""];
  const patterns = ["$"];
  let [done, rest] = ["", expression.replace(/^\(\?-i\)/, "")];
  while (!OPEN_END.test(rest)) {
    const any = done.endsWith("/") ? ANY_SEGMENT : undefined;
    const [piece] = /^\/(?![*+?{])/.exec(rest) ?? any?.exec(rest) ?? PIECE.exec(rest) ?? [];
    if (!piece) return [...patterns, done.replace(/\/$/, "(?:/|$)")];
    if (piece === "/") patterns.push(`${done}$`);
    [done, rest] = [done + piece, rest.slice(piece.length)];
  }
  return [...patterns, `${done}$`];
}

/** The plain path by which a request is routed, given the path as it was sent. Undefined if the answer is 400. */
export function routedPath(sent: string, boundaries: Boundaries | undefined): string | undefined {
  const decoded = decodePath(sent);
  const head = new RegExp(HEAD, "s").exec(decodePath(sent.replace(/%(25|2f)/gi, "%25$1")))?.[1];
  const resolved =
    new RegExp(ALWAYS_RESOLVED).test(decoded) || (boundaries && head !== undefined && leadsTo(boundaries, head));
  if (!resolved) return plainPath(sent);
  const bare = decoded.replace(new RegExp(SESSION_PARAMETER, "g"), "");
  return new RegExp(UNRESOLVABLE).test(bare) ? undefined : plainPath(bare.replaceAll("%", "%25"));
}

function leadsTo({ heads, patterns }: Boundaries, head: string): boolean {
  return heads.includes(head) || patterns.some((pattern) => matchesExpression(pattern, head));
}
