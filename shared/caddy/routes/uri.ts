import type { Uri } from "../../model/filters.ts";
import { DOT_SEGMENT, SESSION_PARAMETER, UNRESOLVABLE } from "../../model/spellings.ts";
import { isVariable, type Template, type TemplatePart } from "../../model/template.ts";
import { expand } from "./client.ts";
import {
  always,
  type CaddyRoute,
  equals,
  fail,
  type Handler,
  inScratch,
  matches,
  requestHeaders,
  SCRATCH,
  SCRATCH_HEADER,
  subroute,
  when,
} from "./json.ts";

/** `GET http://host` asks for "/", and `GET http:admin` for nothing that can be routed. */
export const EMPTY_PATH = when(
  equals("{http.request.uri.path}", ""),
  { handler: "rewrite", uri: "/" },
  subroute([when(matches("{http.request.uri}", "^[^/]"), fail(400))]),
);

/** Expressions for the parts of a path as it was sent. */
export const RAW_SLASH = "(?:/|%2[fF])";
export const RAW_SEGMENT = "(?:[^/%]|%[^2].|%2[^fF])+";

const CLEAN_PATH = "{http.regexp.clean.0}";
/** Caddy decodes a rewrite's path and splits it at `?` and `#`, and the text has been decoded once already. */
const ESCAPES = [
  { search: "%", replace: "%25" },
  { search: "?", replace: "%3F" },
  { search: "#", replace: "%23" },
  { search_regexp: "^/*", replace: "/" },
];

/** `uri` is for Caddy's rewrite, once `prepare` has run. The caller must then delete `SCRATCH_HEADER`. */
export function renderUri({ path, query }: Uri): { prepare: CaddyRoute[]; uri: string } {
  const tail = query ? `?${renderQuery(query)}` : "";
  if (!path) return { prepare: [], uri: tail };
  if (path.every((part) => typeof part === "string")) {
    const rooted = path.join("").replace(/^\/*/, "/");
    return { prepare: [], uri: rooted.replace(/[^-\w/.~]/gu, encodeURIComponent) + tail };
  }
  const isPath = (part: TemplatePart): boolean => isVariable(part, "path");
  const text = path.map((part) => (isPath(part) ? CLEAN_PATH : expand([part]))).join("");
  const prepare = [
    ...(path.some(isPath) ? [when({ path_regexp: { name: "clean", pattern: "(?s).*" } })] : []),
    always(edited(text, [])),
    // A capture can create a dot segment: "/pub(.*)" with the target "/public/$1" turns "/pub.." into "/public/..".
    when(matches(SCRATCH, DOT_SEGMENT), fail(400)),
  ];
  return { prepare, uri: SCRATCH + tail };
}

/** Puts a decoded path into `SCRATCH_HEADER`, edited and ready for a rewrite. */
function edited(path: string, edits: object[]): Handler {
  return inScratch(path, [...edits, ...ESCAPES]);
}

/** Caddy escapes each placeholder in a query itself, except the request's own query. So none is escaped here. */
function renderQuery(query: Template): string {
  const unescaped: Template = query.map((it) =>
    isVariable(it, "escapedRequestUri") ? { variable: "requestUri" } : it,
  );
  return expand(unescaped, (text) => text.toWellFormed().replace(/[^!-~]|["#<>\\{}]/gu, encodeURIComponent));
}

export function rewriteRoutes(target: Uri, afterwards: Handler[]): CaddyRoute[] {
  const { prepare, uri } = renderUri(target);
  const tidy = prepare.length > 0 ? [requestHeaders({ delete: [SCRATCH_HEADER] })] : [];
  return [...prepare, always({ handler: "rewrite", uri }, ...tidy, ...afterwards)];
}

/** Replaces the path with the form in which it was matched. */
export function cleanPathRoutes(): CaddyRoute[] {
  return rewriteRoutes({ path: [{ variable: "path" }] }, []);
}

/** Removes the path's dot segments and its doubled or encoded slashes. A backslash or a `;` parameter gets 400. */
export function resolveRoutes(): CaddyRoute[] {
  const edits = [
    { search_regexp: SESSION_PARAMETER },
    // Caddy cleans "/a/." to "/a", where everyone else means "/a/".
    { search_regexp: "/\\.\\.?$", replace: "$0/" },
  ];
  return [
    always(edited("{http.request.uri.path}", edits)),
    when(matches(SCRATCH, UNRESOLVABLE), fail(400)),
    always({ handler: "rewrite", uri: SCRATCH }),
    ...cleanPathRoutes(),
  ];
}
