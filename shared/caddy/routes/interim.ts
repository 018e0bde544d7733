// When a backend sends an interim answer (100 or 103), Caddy forgets the headers that it has gathered for the final
// one. So we set a marker header first. If the final answer lacks it, the cookies are added again.
import {
  always,
  type CaddyRoute,
  equals,
  type Handler,
  matches,
  not,
  PASS_ERROR_ON,
  setVars,
  subroute,
  when,
} from "./json.ts";

export const FINAL_STATUSES = [101, 2, 3, 4, 5];
/** How many of an authentication service's cookies survive an interim answer. */
const KEPT_COOKIES = 16;
const COOKIES = "{http.response.header.Set-Cookie}";

function edit(response: object): Handler {
  return { handler: "headers", response };
}

/** Sets the marker, and removes it at the end. It goes before `addIfForgotten`, since deferred edits run in reverse. */
export function watchInterim(marker: string): Handler {
  return subroute(
    [always(edit({ set: { [marker]: ["1"] } }), edit({ deferred: true, delete: [marker] }))],
    [always(edit({ delete: [marker] }), PASS_ERROR_ON)],
  );
}

export function addIfForgotten(marker: string, cookie: string): Handler {
  const require = { status_code: FINAL_STATUSES, headers: { [marker]: null } };
  return edit({ require, add: { "Set-Cookie": [cookie] } });
}

export const HAS_COOKIES = not(equals(COOKIES, ""));

/** Keeps the cookies that the answer has so far, each in a header of its own. */
export function keepCookieRoutes(): CaddyRoute[] {
  const marker = "X-Forecaddie-Cookies";
  // A placeholder joins the values with commas, which cookies hold too, so each is read with a line break at its end.
  const read = [
    edit({ replace: { "Set-Cookie": [{ search_regexp: "$", replace: "\n" }] } }),
    setVars({ cookies: COOKIES }),
    edit({ replace: { "Set-Cookie": [{ search: "\n" }] } }),
  ];
  const each = Array.from({ length: KEPT_COOKIES }, (_, index) =>
    when(
      matches("{http.vars.cookies}", `^(?:.*\n,){${index}}(.*)\n`, `cookie${index}`),
      addIfForgotten(marker, `{http.regexp.cookie${index}.1}`),
    ),
  );
  return [always(...read, watchInterim(marker)), ...each.reverse()];
}
