import { ANY_HOST, type HostRoutes } from "../../model/model.ts";
import { type Boundaries, boundariesOf } from "../../model/spellings.ts";
import {
  always,
  type CaddyRoute,
  define,
  equals,
  type Mapping,
  quoteRegex,
  setVars,
  subroute,
  when,
} from "../routes/json.ts";
import { HOST } from "../routes/row.ts";
import { IS_ODD, LEADS_ANYWHERE, PATH_HEAD, withHead } from "../routes/spellings.ts";
import { resolveRoutes } from "../routes/uri.ts";
import { WILDCARD } from "./host.ts";

/** The host, wildcard or `ANY_HOST` whose table the request tries first. */
const TABLE = "{http.vars.table}";
const AT_BOUNDARY = "{table.boundary}";

/** The routes that resolve a path whose spelling could decide its guard: see shared/model/spellings.ts. */
export function spellingRoutes(hosts: HostRoutes[]): CaddyRoute[] {
  const tables = new Map(hosts.map((table) => [table.host, table]));
  const bounded = hosts.flatMap((table) => {
    const boundaries = boundariesOf(table, tables);
    return boundaries ? { host: table.host, boundaries } : [];
  });
  const resolve = subroute(resolveRoutes());
  if (bounded.length === 0) return [when(IS_ODD, subroute([when(LEADS_ANYWHERE, resolve)]))];

  const mappings = bounded.flatMap(({ host, boundaries }) => mappingsOf(host, boundaries));
  const routes = [
    ...(bounded.every(({ host }) => isNamed(host)) ? [always(setVars({ table: HOST }))] : readTable(hosts)),
    ...withHead(define(AT_BOUNDARY, `${TABLE} ${PATH_HEAD}`, mappings, "")),
    when([LEADS_ANYWHERE, equals(AT_BOUNDARY, "yes")], resolve),
  ];
  return [when(IS_ODD, subroute(routes))];
}

function isNamed(host: string): boolean {
  return host !== ANY_HOST && !host.startsWith("*");
}

/**
 * Sets `TABLE`. A host with a table uses only its own boundaries, so that another namespace's wildcard cannot change
 * how its paths are resolved.
 */
function readTable(hosts: HostRoutes[]): CaddyRoute[] {
  const names = hosts.map(({ host }) => host);
  const [named, wildcards] = [names.filter(isNamed), names.filter((host) => host.startsWith("*"))];
  return [
    always(setVars({ table: ANY_HOST })),
    ...(wildcards.length > 0 ? [when(equals(WILDCARD, ...wildcards), setVars({ table: WILDCARD }))] : []),
    ...(named.length > 0 ? [when({ host: named }, setVars({ table: HOST }))] : []),
  ];
}

function mappingsOf(host: string, { heads, patterns }: Boundaries): Mapping[] {
  const plain = heads.map((head): Mapping => ({ input: `${host} ${head}`, outputs: ["yes"] }));
  if (patterns.length === 0) return plain;
  return [...plain, { input_regexp: `^${quoteRegex(host)} (?is:${patterns.join("|")})`, outputs: ["yes"] }];
}
