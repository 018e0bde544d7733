import type { Filter } from "../../model/filters.ts";
import { depthOf } from "../../model/paths.ts";
import { always, type CaddyRoute, equals, matches, subroute, when } from "../routes/json.ts";
import type { RowData } from "../routes/row-data.ts";
import { cleanPathRoutes, RAW_SEGMENT, RAW_SLASH } from "../routes/uri.ts";

/** After `split`, `prefix` is a placeholder, and `depth` its number of segments. */
type Strip = Filter<"stripPrefix"> & { depth?: number };

export function split({ type, prefix }: Strip, row: RowData): Strip {
  return { type, prefix: row.value(prefix), depth: depthOf(prefix) };
}

/** The rest of the path keeps its encoding, unless it has to be cleaned to tell where the prefix ends. */
export function routes({ prefix, depth = 0 }: Strip): CaddyRoute[] {
  const clean = when(matches("{http.request.uri.path}", "//"), subroute(cleanPathRoutes()));
  const find = `^${`${RAW_SLASH}${RAW_SEGMENT}`.repeat(depth)}${RAW_SLASH}?`;
  const strip = always({ handler: "rewrite", path_regexp: [{ find, replace: "/" }] });
  return [
    when({ path_regexp: { name: "start", pattern: `^(?:${"/[^/]+".repeat(depth)})?` } }),
    when(equals("{http.regexp.start.0}", prefix), subroute([clean, strip])),
  ];
}
