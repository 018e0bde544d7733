// The text of a row: what Caddy knows of one route. It is some columns, and for a few routes further parts after them.
// The sidecar imports this file too, since it puts pods' addresses into a row and makes Caddy read its columns.
import { type Matcher, matches } from "./json.ts";

/** Each is followed by a space, and holds no space, brace, slash, tilde or dollar sign. */
export interface Columns {
  /** The id of the profile whose handlers run. */
  profile: string;
  /** The scheme that is redirected to HTTPS, if any. */
  insecure: "http" | "";
  /** Empty if the Service cannot be used. */
  address: string;
  namespace: string;
  ingress: string;
  service: string;
  /** Whether a client's `PATH_HEADERS` are dropped. This column and those after it are empty in format 1. */
  reserved: "" | "paths";
  /** How the backend is reached, unless that is over its pods. */
  via: "" | "direct" | "named" | "missing";
  /** Whether the backend's port asks for HTTP/2 without TLS. */
  h2c: "" | "h2c";
  /** The Service port's key in the sidecar's table of pods. */
  backend: string;
  /** The state of that entry. It is published empty, and the sidecar fills it in to save Caddy a second look-up. */
  pods: string;
}

export const NO_COLUMNS: Columns = {
  profile: "",
  insecure: "",
  address: "",
  namespace: "",
  ingress: "",
  service: "",
  reserved: "",
  via: "",
  h2c: "",
  backend: "",
  pods: "",
};

export const ROW_COLUMNS = Object.keys(NO_COLUMNS) as (keyof Columns)[];

/** The placeholders of the request's row. All are empty when no route matched. */
export const ROW = Object.fromEntries(
  ROW_COLUMNS.map((name, index) => [name, `{http.regexp.row.${index + 1}}`]),
) as Record<keyof Columns, string>;

/** The request's host in lower case, with no port and no trailing dot. Finding the row sets it. */
export const HOST = "{http.vars.host}";
const WHOLE_ROW = "{http.vars.row}";
/** An expression that sets `ROW`, in a matcher that is named "row". */
export const COLUMNS = "([^ ]*) ".repeat(ROW_COLUMNS.length);

/** Separates a row's parts. No capture can contain it, because a matched path has no doubled slash. */
export const SEPARATOR = "~//~";

/** In format 2, this stands in a value for one of the path's captures. No capture can contain it either. */
export function captureMark(number: number): string {
  return `\x02//${number}`;
}

export interface RowParts {
  main: Columns;
  /** The columns for the route's second backend, and for its error backend. */
  second?: Columns;
  error?: Columns;
  /** Texts that the route's handlers read with `valueAt`. */
  values: string[];
}

export function formatRow({ main, second, error, values }: RowParts): string {
  const format = (columns?: Columns): string =>
    columns ? ROW_COLUMNS.map((name) => `${columns[name]} `).join("") : "";
  if (!second && !error && values.length === 0) return format(main);
  return [format(main), format(second), format(error), ...values].join(SEPARATOR);
}

/** It reads the first release's rows too, which have only the first six columns. */
export function parseRow(text: string): RowParts {
  const [main = "", second, error, ...values] = text.split(SEPARATOR);
  const parse = (part: string): Columns => {
    const cells = part.split(" ");
    return Object.fromEntries(ROW_COLUMNS.map((name, index) => [name, cells[index] ?? ""])) as unknown as Columns;
  };
  return {
    main: parse(main),
    second: second ? parse(second) : undefined,
    error: error ? parse(error) : undefined,
    values,
  };
}

/** Points `ROW` at the columns for the route's main backend, its second one, or its error backend. */
export function selectRow(which: "main" | "second" | "error"): Matcher {
  const skipped = `[^~]*${SEPARATOR}`.repeat(["main", "second", "error"].indexOf(which));
  return matches(WHOLE_ROW, `^${skipped}${COLUMNS}`, "row");
}

/** Sets the placeholders of a row that has this many values. */
export function selectValues(count: number): Matcher {
  return matches(WHOLE_ROW, `(?s)^(?:[^~]*${SEPARATOR}){2}[^~]*${`${SEPARATOR}(.*?)`.repeat(count)}$`, "value");
}

/** The placeholder of a row's value. The first is number 1. */
export function valueAt(number: number): string {
  return `{http.regexp.value.${number}}`;
}
