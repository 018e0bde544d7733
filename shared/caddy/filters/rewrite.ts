import type { Filter } from "../../model/filters.ts";
import { expand } from "../routes/client.ts";
import { type CaddyRoute, redirect } from "../routes/json.ts";
import type { RowData } from "../routes/row-data.ts";
import { rewriteRoutes } from "../routes/uri.ts";

export function split({ type, origin, ...uri }: Filter<"rewrite">, row: RowData): Filter<"rewrite"> {
  return { type, origin: row.template(origin), ...row.uri(uri) };
}

export function routes(filter: Filter<"rewrite">): CaddyRoute[] {
  const { origin } = filter;
  return rewriteRoutes(filter, origin ? [redirect(302, `${expand(origin)}{http.request.uri}`)] : []);
}

export function answers({ origin }: Filter<"rewrite">): boolean {
  return origin !== undefined;
}
