import { type CaddyRoute, equals, matches, subroute, when } from "./json.ts";

/** Up to this many ids are tried one after the other. */
const FAN_OUT = 8;

/**
 * Runs the routes of the id that `placeholder` holds. Caddy cannot pick a route by name at request time, so the ids form
 * a tree over their characters. They must be letters and digits, and none may be the start of another.
 */
export function dispatch(placeholder: string, byId: [id: string, routes: object[]][], depth = 0): CaddyRoute[] {
  const leaf = ([id, routes]: [string, object[]]): CaddyRoute => when(equals(placeholder, id), subroute(routes));
  if (byId.length <= FAN_OUT) return byId.map(leaf);
  return [...Map.groupBy(byId, ([id]) => id.slice(0, depth + 1))].flatMap(([start, group]) =>
    group.length === 1
      ? group.map(leaf)
      : when(matches(placeholder, `^${start}`), subroute(dispatch(placeholder, group, depth + 1))),
  );
}
