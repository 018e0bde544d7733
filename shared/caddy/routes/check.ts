import { always, equals, fail, type Handler, PASS_ERROR_ON, setVars, subroute, when } from "./json.ts";

/** Handles the service's responses that have this status, or this first digit. No `status` matches all others. */
export interface Reaction {
  status?: number;
  routes: object[];
}

/**
 * Asks a service before the backend, through `proxy`. If it does not answer, the client gets `silenceStatus`. A check
 * that other checks follow needs a `variable` of its own, or it would take their silence for its own.
 */
export function check(proxy: Handler, reactions: Reaction[], silenceStatus: number, variable = "answered"): Handler {
  const handle_response = reactions.map(({ status, routes }) => ({
    match: status ? { status_code: [status] } : undefined,
    routes: [always(setVars({ [variable]: "yes" })), ...routes],
  }));
  // Later handlers' errors also reach these error routes. If the service has answered, the error is passed on as is.
  return subroute(
    [always(setVars({ [variable]: "" }), { ...proxy, handle_response })],
    [
      when(equals(`{http.vars.${variable}}`, "yes"), PASS_ERROR_ON),
      always({ ...PASS_ERROR_ON, ...fail(silenceStatus) }),
    ],
  );
}
