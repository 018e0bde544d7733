import { PREFIX } from "../../../kube/names.ts";
import type { FilterType } from "../../../model/filters.ts";
import { filterRows, rowsOfFilter } from "../filters/index.ts";
import { rows as snippetRows } from "../snippets/rows.ts";
import { rows as routingRows } from "./routing.ts";
import type { AnnotationRow, AnyValues, Dialect, Rows } from "./row.ts";
import { unsupportedRows } from "./unsupported.ts";

export const NGINX = "nginx.ingress.kubernetes.io/";
export const CADDY = "caddy.ingress.kubernetes.io/";
export const OWN = `${PREFIX}/`;
/** Lists the annotations that an Ingress agrees to do without. */
export const WAIVE = `${PREFIX}/waive`;
/** Lists the namespaces that may use an Ingress's hosts too. */
export const SHARE_HOSTS = `${PREFIX}/share-hosts`;

const ALL_ROWS: Rows[] = [routingRows, ...filterRows, snippetRows, { nginx: unsupportedRows }];

const PREFIXES: [Dialect, string][] = [
  ["nginx", NGINX],
  ["caddy", CADDY],
  ["own", OWN],
];

function byWholeKey(all: Rows[]): [string, AnnotationRow][] {
  return PREFIXES.flatMap(([dialect, prefix]) =>
    all
      .flatMap((rows) => Object.entries(rows[dialect] ?? {}))
      .map(([name, row]): [string, AnnotationRow] => [prefix + name, row]),
  );
}

/** Every annotation, by its whole key. It drives parsing, the reference page and the migration report. */
export const annotationTable: ReadonlyMap<string, AnnotationRow> = new Map(byWholeKey(ALL_ROWS));

/** The whole keys of the annotations that ask for a filter. */
export function annotationsBehind(type: FilterType): string[] {
  return byWholeKey([rowsOfFilter(type)]).map(([key]) => key);
}

/** Sorts parsed values, which are by whole key, into their dialects. */
export function byDialect(values: Map<string, unknown>): AnyValues {
  const sorted: AnyValues = { nginx: {}, caddy: {}, own: {} };
  for (const [key, value] of values) {
    sorted[key.startsWith(NGINX) ? "nginx" : key.startsWith(CADDY) ? "caddy" : "own"][nameOf(key)] = value as never;
  }
  return sorted;
}

/** An annotation's key without its prefix. */
export function nameOf(key: string): string {
  return key.slice(key.indexOf("/") + 1);
}

/** In options, a name with no prefix is ingress-nginx's, unless it is one of our own. */
export function wholeKey(name: string): string {
  if (name.includes("/")) return name;
  return annotationTable.has(OWN + name) ? OWN + name : NGINX + name;
}
