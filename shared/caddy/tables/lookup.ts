import { isStartAnchor, tokensOf } from "../../model/expression-syntax.ts";
import { matchesEverything } from "../../model/matching.ts";
import { ANY_HOST, type HostRoutes } from "../../model/model.ts";
import { depthOf } from "../../model/paths.ts";
import type { PathMatch, Route } from "../../model/route.ts";
import {
  always,
  type CaddyRoute,
  define,
  type Handler,
  type Mapping,
  quoteRegex,
  setVars,
  when,
} from "../routes/json.ts";
import { HOST } from "../routes/row.ts";
import { EMPTY_PATH } from "../routes/uri.ts";
import { RESTORE_HOST, readHost, WILDCARD } from "./host.ts";
import { spellingRoutes } from "./spellings.ts";

/** The request's path, as routes match it. */
const PATH = "{http.regexp.0}";

/** Stands for the path in the key of a fallback route. */
export const FALLBACK = "default";

const FOUND = "{table.row}";

/** Caddy scans a map, but bisects a host matcher of over 100 names. So a matcher first picks a bucket of hosts. */
const BUCKET = 256;
const EXPRESSION_BUCKET = 104;
/** Every request's path is split into at most this many segments. A host with deeper paths uses expressions instead. */
const DEEPEST = 6;

type RowOf = (route: Route) => string;

interface Table {
  source: string;
  mappings: Mapping[];
}

interface HostLookup {
  host: string;
  entries: { match: PathMatch; row: string }[];
  /** Its paths can be found by their segments, with no expression. */
  segmented: boolean;
}

/** The routes that find a request's row and store it. */
export function renderLookup(hosts: HostRoutes[], rowOf: RowOf): CaddyRoute[] {
  const routed = hosts.map((host) => lookupOf(host, rowOf)).filter(({ entries }) => entries.length > 0);
  const wildcards = routed.filter(({ host }) => host.startsWith("*"));
  const named = routed.filter(({ host }) => host !== ANY_HOST && !host.startsWith("*"));
  const hostless = routed.filter(({ host }) => host === ANY_HOST);
  const shared = [...tablesOf(WILDCARD, wildcards), ...tablesOf("", hostless), ...fallbackTables(hosts, rowOf)];
  const rest = shared.length > 0 ? "{table.rest}" : "";
  const { plain = [], others = [] } = Object.groupBy(named, ({ segmented }) => (segmented ? "plain" : "others"));
  const buckets = [...split(plain, BUCKET), ...split(others, EXPRESSION_BUCKET)];
  return [
    ...readHost(hosts),
    ...spellingRoutes(hosts),
    ...readPath(routed),
    ...buckets.map((bucket) =>
      when({ host: bucket.map(({ host }) => host) }, ...chain("table.row", tablesOf(HOST, bucket), rest)),
    ),
    always(...sharedHandlers(shared), setVars({ row: FOUND })),
    RESTORE_HOST,
  ];
}

/** Handlers for the tables outside the buckets. The first map to define `FOUND` wins, so a bucket's overrides this. */
function sharedHandlers(tables: Table[]): Handler[] {
  return tables.length > 0 ? [...chain("table.rest", tables, ""), define(FOUND, "", [], "{table.rest}")] : [];
}

function readPath(hosts: HostLookup[]): CaddyRoute[] {
  let depth = 0;
  let whole = false;
  for (const { entries, segmented } of hosts) {
    for (const { match } of entries) {
      if (segmented && match.type === "prefix") depth = Math.max(depth, depthOf(match.value));
      else whole = true;
    }
  }
  const segments = when({ path_regexp: { pattern: `(?s)^${"(/[^/]+)?".repeat(depth)}${whole ? ".*" : ""}` } });
  return [EMPTY_PATH, segments];
}

function lookupOf({ host, routes: own, rest }: HostRoutes, rowOf: RowOf): HostLookup {
  const routes = [...own, ...(rest?.routes ?? [])];
  const entries = routes.map((route) => ({ match: route.match.path, row: rowOf(route) }));
  if (rest && !routes.some(matchesEverything)) {
    entries.push({ match: { type: "prefix", value: "/" }, row: rest.fallback ? rowOf(rest.fallback) : "" });
  }
  const segmented = entries.every(
    ({ match: { type, value } }) => type === "exact" || (type === "prefix" && depthOf(value) <= DEEPEST),
  );
  return { host, entries, segmented };
}

/** Segmented hosts get one table for exact paths, and one for each depth of prefix. The others get expressions. */
function tablesOf(hostKey: string, hosts: HostLookup[]): Table[] {
  const exact: Mapping[] = [];
  // Caddy refuses an expression twice, which a closed route and an open one may share. The first counts.
  const expressions = new Map<string, Mapping>();
  const addExpression = (input_regexp: string, row: string): void => {
    if (!expressions.has(input_regexp)) expressions.set(input_regexp, { input_regexp, outputs: [row] });
  };
  const byDepth: Mapping[][] = [];
  // In a key the path follows the host, where no `^` matches. So for such expressions it gets a line of its own.
  const gap = hosts.some(({ entries }) => entries.some(({ match }) => hasStartAnchor(match))) ? " \n" : " ";
  for (const { host, entries, segmented } of hosts) {
    for (const { match, row } of entries) {
      if (!segmented) addExpression(`^${quoteRegex(host)}${gap}${expressionOf(match)}`, row);
      else if (match.type === "exact") exact.push({ input: `${host} ${match.value}`, outputs: [row] });
    }
    if (segmented) addPrefixes(host, entries, byDepth);
  }
  const prefixes = byDepth.flatMap((mappings, depth) => {
    const segments = Array.from({ length: depth }, (_, index) => `{http.regexp.${index + 1}}`);
    return { source: `${hostKey} ${segments.join("")}`, mappings };
  });
  const tables = [
    { source: hostKey + gap + PATH, mappings: [...expressions.values()] },
    { source: `${hostKey} ${PATH}`, mappings: exact },
    ...prefixes.reverse(),
  ];
  return tables.filter(({ mappings }) => mappings.length > 0);
}

/**
 * Adds a host's prefixes to the tables. If a prefix has the same row as the nearest shorter one, its output is `null`,
 * and Caddy goes on to the shorter one. This keeps the config small, and so quick to load.
 */
function addPrefixes(host: string, entries: HostLookup["entries"], byDepth: Mapping[][]): void {
  const prefixRows = new Map<string, string>();
  const prefixes = entries.filter(({ match }) => match.type === "prefix");
  for (const { match, row } of prefixes.sort((a, b) => a.match.value.length - b.match.value.length)) {
    const depth = depthOf(match.value);
    const input = `${host} ${depth > 0 ? match.value : ""}`;
    byDepth[depth] ??= [];
    byDepth[depth].push({ input, outputs: [rowAbove(input, prefixRows) === row ? null : row] });
    prefixRows.set(input, row);
  }
}

/** The row of the nearest shorter prefix. */
export function rowAbove(input: string, prefixRows: Map<string, string>): string | undefined {
  const end = input.lastIndexOf("/");
  return end < 0 ? undefined : (prefixRows.get(input.slice(0, end)) ?? rowAbove(input.slice(0, end), prefixRows));
}

function hasStartAnchor({ type, value }: PathMatch): boolean {
  return type === "regex" && tokensOf(value).some(isStartAnchor);
}

function expressionOf({ type, value: path }: PathMatch): string {
  if (type === "regex") {
    const pieces = tokensOf(path).map((token) => (isStartAnchor(token) ? "(?m:^)" : token.text));
    return `(?is:${pieces.join("")})`;
  }
  if (type === "exact") return `${quoteRegex(path)}$`;
  if (type === "text") return quoteRegex(path);
  return path === "/" ? "" : `${quoteRegex(path)}(?:/|$)`;
}

function fallbackTables(hosts: HostRoutes[], rowOf: RowOf): Table[] {
  const tables: [Table, Table, Table] = [
    { source: `${HOST} ${FALLBACK}`, mappings: [] },
    { source: `${WILDCARD} ${FALLBACK}`, mappings: [] },
    { source: ` ${FALLBACK}`, mappings: [] },
  ];
  for (const { host, fallback } of hosts) {
    const table = tables[host === ANY_HOST ? 2 : host.startsWith("*") ? 1 : 0];
    if (fallback) table.mappings.push({ input: `${host} ${FALLBACK}`, outputs: [rowOf(fallback)] });
  }
  return tables.filter(({ mappings }) => mappings.length > 0);
}

/** Links the tables as maps. One that has no row for the request asks the next. */
function chain(name: string, tables: Table[], last: string): Handler[] {
  const placeholder = (index: number): string => (index === 0 ? `{${name}}` : `{${name}.${index}}`);
  return tables.map(({ source, mappings }, index) =>
    define(placeholder(index), source, mappings, index + 1 < tables.length ? placeholder(index + 1) : last),
  );
}

/** Splits into parts of equal size, so that none is too small for Caddy to bisect. */
function split<T>(items: T[], most: number): T[][] {
  const count = items.length === 0 ? 0 : Math.max(1, Math.floor(items.length / most));
  const edge = (index: number): number => Math.round((index * items.length) / count);
  return Array.from({ length: count }, (_, index) => items.slice(edge(index), edge(index + 1)));
}
