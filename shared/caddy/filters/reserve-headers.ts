import type { Filter } from "../../model/filters.ts";
import { PATH_HEADERS } from "../../options/headers.ts";
import type { Options } from "../../options/options.ts";
import { dropReserved } from "../routes/headers.ts";
import { always, type CaddyRoute, equals, when } from "../routes/json.ts";
import type { Rendering } from "../routes/plan.ts";
import { ROW } from "../routes/row.ts";
import type { RowData } from "../routes/row-data.ts";

type Reserve = Filter<"reserveHeaders">;

/** Any route can lose `PATH_HEADERS` when another route to its Service gets a guard. That must not take a reload. */
export function split({ type, names }: Reserve, row: RowData): Reserve | undefined {
  row.reservesPaths = !row.inTable && PATH_HEADERS.every((name) => names.includes(name));
  const others = row.reservesPaths ? names.filter((name) => !PATH_HEADERS.includes(name)) : names;
  return others.length > 0 ? { type, names: others } : undefined;
}

/** The one route for all the rows that drop `PATH_HEADERS`. */
export function dropPathHeaders(options: Options): CaddyRoute {
  return when(equals(ROW.reserved, "paths"), dropReserved(PATH_HEADERS, options));
}

export function routes({ names }: Reserve, { options }: Rendering): CaddyRoute[] {
  return [always(dropReserved(names, options))];
}
