// Finds the paths whose spelling could decide their guard: see shared/model/spellings.ts.
import { ALWAYS_RESOLVED, HEAD } from "../../model/spellings.ts";
import { always, type CaddyRoute, type Handler, matches, setVars, when } from "./json.ts";

const PATH = "{http.request.uri.path}";

/** Matches a raw URI whose path backends may read in different ways. Most requests do not match, and skip the rest. */
export const IS_ODD = matches("{http.request.uri}", "^[^?]*(?://|;|/\\.\\.?(?:[/?]|$)|%(?:2[eEfF]|3[bB]|5[cC]))");

/** Matches a path that must be resolved on any host. */
export const LEADS_ANYWHERE = matches(PATH, ALWAYS_RESOLVED);

export const PATH_HEAD = "{http.regexp.head.1}";

/** Runs the handler if the path has a head, which is then in `PATH_HEAD`. */
export function withHead(handler: Handler): CaddyRoute[] {
  // The head is taken from the path decoded but for `%25` and `%2F`. Only a rewrite can decode, so it is also undone.
  const edit = (find: string, replace: string): Handler => ({ handler: "rewrite", path_regexp: [{ find, replace }] });
  return [
    always(edit("%(25|2[fF])", "%25$1"), setVars({ half_decoded: PATH }), edit("%25(25|2[fF])", "%$1")),
    when(matches("{http.vars.half_decoded}", `(?s)${HEAD}`, "head"), handler),
  ];
}
