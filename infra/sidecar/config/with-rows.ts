// Completes the server of format 2, with the routes that find a request's row and with the parts that rows name.
import { dispatch } from "../../../shared/caddy/routes/dispatch.ts";
import {
  always,
  type CaddyRoute,
  equals,
  NOT_FOUND,
  not,
  subroute,
  UNAVAILABLE,
  when,
} from "../../../shared/caddy/routes/json.ts";
import { ROW } from "../../../shared/caddy/routes/row.ts";
import { LOOKUP } from "../../../shared/protocol/hosts.ts";
import { type Lookup, lookupRoutes } from "../rows/lookup.ts";
import type { Json } from "./allowed-modules.ts";
import type { FilledParts } from "./compiler.ts";

export function withRows(server: Json, parts: FilledParts, usualProfile: string, runDirectory: string): Json {
  const profiles = new Map<string, object[]>();
  const shared: Record<string, CaddyRoute> = {};
  const expressions: [string, string][] = [];
  for (const [id, { content }] of Object.entries(parts)) {
    if ("profile" in content) profiles.set(id, content.profile);
    else if ("shared" in content) shared[id] = always(subroute(content.shared));
    else if ("expression" in content) expressions.push([id, content.expression]);
  }
  const named_routes = { ...(server.named_routes as Json), ...shared };
  return withLookup({ ...server, named_routes }, lookupRoutes(runDirectory, expressions), profiles, usualProfile);
}

/** Puts the look-up and the profiles in the place of the server's markers. */
export function withLookup(server: Json, lookup: Lookup, profiles: Map<string, object[]>, usualProfile: string): Json {
  const routes = (server.routes as CaddyRoute[]).flatMap((route) => {
    const marker = route.handle?.[0]?.handler;
    if (marker === LOOKUP.findRow) return lookup.routes;
    return marker === LOOKUP.runProfile ? profileRoutes(profiles, usualProfile) : route;
  });
  return { ...server, routes, named_routes: { ...(server.named_routes as Json), ...lookup.namedRoutes } };
}

/** A row whose profile Caddy does not have gets 503. */
function profileRoutes(profiles: Map<string, object[]>, usual: string): object[] {
  const others = dispatch(
    ROW.profile,
    [...profiles].filter(([id]) => id !== usual),
  );
  const unusual = subroute([{ ...NOT_FOUND, match: [equals(ROW.profile, "")] }, ...others, UNAVAILABLE]);
  return [when(not(equals(ROW.profile, usual)), unusual), ...(profiles.get(usual) ?? [UNAVAILABLE])];
}
