// Replaces a request's path, or its first segments. What stays keeps the encoding that the client gave it.
import type { PathChange, RequestMatch } from "../../model/listener-routes.ts";
import { depthOf } from "../../model/paths.ts";
import { type CaddyRoute, matches, setEdited, setVars, when } from "../routes/json.ts";
import { RAW_SEGMENT, RAW_SLASH } from "../routes/uri.ts";
import { textOf, withValue } from "./values.ts";

/** `whole PATH`, or an `x` for each segment to drop, a space, and what takes their place. */
export function pathValue(change: PathChange | undefined, { path }: RequestMatch): string {
  if (!change) return "";
  const encoded = change.value
    .toWellFormed()
    .replace(/%(?![\da-f]{2})|[^-\w/.~!$&'()*+,;=:@%]/giu, encodeURIComponent)
    .replace(/^\/?/, "/");
  if (change.replace === "whole") return `whole ${encoded}`;
  return `${"x".repeat(depthOf(path.value))} ${encoded.replace(/\/+$/, "")}`;
}

const DROP_SEGMENT = "drop_segment";
/** An `x` for each segment that is still to be dropped, a space, and the rest of the path. */
const REST = "{http.vars.path_rest}";

export const PATH_NAMED_ROUTES: Record<string, CaddyRoute> = {
  [DROP_SEGMENT]: when(
    matches(REST, `^x(x* )${RAW_SLASH}+${RAW_SEGMENT}(.*)$`, "rest"),
    setVars({ path_rest: "{http.regexp.rest.1}{http.regexp.rest.2}" }),
    { handler: "invoke", name: DROP_SEGMENT },
  ),
};

export function pathRoute(): CaddyRoute {
  const [dropped, replacement] = ["{http.regexp.path_change.1}", "{http.regexp.path_change.2}"];
  const edits = [
    // To some backends, a path that starts with two slashes starts with a host.
    { search_regexp: `^${RAW_SLASH}*`, replace: "/" },
    // The rewrite would read a single `$` as the start of a group's name.
    { search: "$", replace: "$$" },
  ];
  return withValue("path_change", [
    when(matches(textOf("path_change"), "^(\\w*) (.*)$", "path_change")),
    when(matches("{http.request.uri}", "^[^?]*", "sent"), setVars({ path_rest: `${dropped} {http.regexp.sent.0}` }), {
      handler: "invoke",
      name: DROP_SEGMENT,
    }),
    when(
      matches(REST, "^(?:whole .*|x* (.*))$", "rest"),
      ...setEdited("new_path", `${replacement}{http.regexp.rest.1}`, edits),
      { handler: "rewrite", path_regexp: [{ find: "(?s)^.*$", replace: "{http.vars.new_path}" }] },
    ),
  ]);
}
