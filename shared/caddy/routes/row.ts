import { type Matcher, matches } from "./json.ts";

/** What the tables hold for a route. No column may have a space, a brace or a dollar sign. */
export interface Row {
  /** Picks the handlers. */
  profile: string;
  /** The scheme that is redirected to HTTPS, if any. */
  insecure: "http" | "";
  address: string;
  namespace: string;
  ingress: string;
  service: string;
}

/** The placeholders of the request's row. All are empty when no route matched. */
export const ROW: Record<keyof Row, string> = {
  profile: "{http.regexp.row.1}",
  insecure: "{http.regexp.row.2}",
  address: "{http.regexp.row.3}",
  namespace: "{http.regexp.row.4}",
  ingress: "{http.regexp.row.5}",
  service: "{http.regexp.row.6}",
};

/** The whole row, with its further parts. */
export const WHOLE_ROW = "{http.vars.row}";

const COLUMNS = Object.keys(ROW).fill("([^ ]*) ").join("");

/**
 * Separates a row from its further parts: other backends' rows, then the path's captures. A matched path has no
 * doubled slash, so a capture cannot hold this.
 */
export const SEPARATOR = "~//~";

export function formatRow({ profile, insecure, address, namespace, ingress, service }: Row): string {
  return `${profile} ${insecure} ${address} ${namespace} ${ingress} ${service} `;
}

/** Makes one part of the whole row the request's row. */
export function selectRow(part: number): Matcher {
  return matches(WHOLE_ROW, `^${`[^~]*${SEPARATOR}`.repeat(part)}${COLUMNS}`, "row");
}
