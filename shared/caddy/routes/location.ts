// Puts together the address that an answer redirects to.
import type { AnswerRule } from "../../model/answers.ts";
import { isVariable, type Template, type TemplatePart } from "../../model/template.ts";
import { expand, PLACEHOLDERS, portSuffix, SCHEME } from "./client.ts";
import {
  always,
  type CaddyRoute,
  CLEAN_PATH,
  equals,
  inScratch,
  matches,
  NOTE_CLEAN_PATH,
  not,
  requestHeaders,
  SCRATCH,
  SCRATCH_HEADER,
  setVars,
  when,
} from "./json.ts";
import { HOST } from "./row.ts";
import type { RowData } from "./row-data.ts";

export const LOCATION = "{http.vars.location}";

/** A location whose text is in the row. */
export interface Target {
  /** `encode` is set for what comes from the decoded path, and says where in the location that stands. */
  parts: { part: TemplatePart; encode?: "path" | "query" }[];
  /** What goes before the request's query, if that is kept. */
  joiner?: "?" | "&";
}

export function targetOf({ when, keepQuery }: AnswerRule, location: Template, row: RowData): Target {
  const matched = when.findLast((condition) => "pattern" in condition);
  const groupsAreDecoded = matched && "subject" in matched && isVariable(matched.subject, "path");
  const query = location.findIndex((part) => typeof part === "string" && part.includes("?"));
  const parts = location.map((given, index): Target["parts"][number] => {
    if (typeof given === "string") return { part: row.template([given])[0] ?? "" };
    const isDecoded = "capture" in given || isVariable(given, "path") || ("group" in given && groupsAreDecoded);
    if (!isDecoded) return { part: given };
    return { part: row.uri({ path: [given] }).path?.[0] ?? "", encode: query >= 0 && index > query ? "query" : "path" };
  });
  return { parts, joiner: keepQuery ? (query < 0 ? "?" : "&") : undefined };
}

/** Sets `LOCATION`. */
export function locationRoutes({ parts, joiner }: Target): CaddyRoute[] {
  const text = parts.map(({ part, encode }, index) => (encode ? `{http.vars.part_${index}}` : expand([part]))).join("");
  const { query } = PLACEHOLDERS;
  return [
    ...parts.flatMap(({ part, encode }, index) => (encode ? encodeRoutes(part, `part_${index}`, encode) : [])),
    always(portSuffix(), setVars({ location: text })),
    ...(joiner ? [when(not(equals(query, "")), setVars({ location: LOCATION + joiner + query }))] : []),
    // With the origin before it, a path that a client has made `/\other.example` stays a path.
    when(matches(LOCATION, "^/"), setVars({ location: `${SCHEME}://${HOST}${PLACEHOLDERS.portSuffix}${LOCATION}` })),
  ];
}

const escapes = (characters: string): object[] =>
  [...characters].map((search) => ({ search, replace: encodeURIComponent(search) }));

/** Only a rewrite can encode every byte. So the text becomes the request's path for a moment. */
function encodeRoutes(part: TemplatePart, name: string, place: "path" | "query"): CaddyRoute[] {
  const { requestUri } = PLACEHOLDERS;
  const isPath = isVariable(part, "path");
  const text = isPath ? CLEAN_PATH : expand([part]);
  return [
    ...(isPath ? [when(NOTE_CLEAN_PATH)] : []),
    when(matches(requestUri, "^[^?]*", "sent"), inScratch(text, escapes("%?#")), {
      handler: "rewrite",
      uri: `/_${SCRATCH}`,
    }),
    when(
      matches(requestUri, "^/_([^?]*)", "encoded"),
      inScratch("{http.regexp.encoded.1}", escapes(place === "query" ? "&+;" : "")),
      setVars({ [name]: SCRATCH }),
    ),
    always({ handler: "rewrite", uri: "{http.regexp.sent.0}" }, requestHeaders({ delete: [SCRATCH_HEADER] })),
  ];
}
