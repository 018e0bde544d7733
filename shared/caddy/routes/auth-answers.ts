// What becomes of a request once its authentication service has answered, or a shortcut has in its place.
import type { AuthService } from "../../model/filters.ts";
import type { Options } from "../../options/options.ts";
import type { Reaction } from "./check.ts";
import { AUTH_HEADER, expand } from "./client.ts";
import { chooseFirst, isChosen } from "./conditions.ts";
import { dropReserved } from "./headers.ts";
import {
  always,
  type CaddyRoute,
  equals,
  fail,
  type Handler,
  not,
  redirect,
  requestHeaders,
  setVars,
  subroute,
  when,
} from "./json.ts";

/** `kept` are the headers of its answer that the route's templates use. */
type Service = AuthService & { kept?: string[] };

export function reactions({ responseHeaders, signIn, kept = [] }: Service, options: Options): Reaction[] {
  const copy = (...include: string[]): Handler => ({ handler: "copy_response_headers", include });
  const identity = responseHeaders.flatMap((name) => [
    // The placeholder of a header that the answer lacks would stay as text.
    always(setVars({ identity: `{http.reverse_proxy.header.${name}}` })),
    when(not(equals("{http.vars.identity}", "")), requestHeaders({ set: { [name]: ["{http.vars.identity}"] } })),
  ]);
  const keep = kept.map((name) => always(setVars({ [AUTH_HEADER + name]: `{http.reverse_proxy.header.${name}}` })));
  const unauthenticated = signIn
    ? [copy("Set-Cookie"), redirect(302, expand(signIn))]
    : [copy("Set-Cookie", "Www-Authenticate"), fail(401)];
  return [
    { status: 2, routes: [always(copy("Set-Cookie"), dropReserved(responseHeaders, options)), ...identity, ...keep] },
    { status: 401, routes: [always(...unauthenticated)] },
    { status: 403, routes: [always(copy("Set-Cookie"), fail(403))] },
    { routes: [always(fail(500))] },
  ];
}

/** Runs `asking` only if no shortcut applies. */
export function withShortcuts(auth: AuthService, asking: CaddyRoute[], options: Options): CaddyRoute[] {
  const { shortcuts, signIn, responseHeaders } = auth;
  if (!shortcuts) return asking;
  const reactionTo = (status: number): Handler => {
    if (status < 300) return dropReserved(responseHeaders, options);
    if (status === 401 && signIn) return redirect(302, expand(signIn));
    return fail(status === 401 || status === 403 ? status : 500);
  };
  return [
    ...chooseFirst("shortcut", shortcuts),
    ...shortcuts.map(({ status }, index) => when(isChosen("shortcut", index), reactionTo(status))),
    when(isChosen("shortcut", ""), subroute(asking)),
  ];
}
