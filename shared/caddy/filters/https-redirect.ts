import { type Filter, type FilterType, filterOf } from "../../model/filters.ts";
import { ACME_CHALLENGES } from "../../model/paths.ts";
import type { Route } from "../../model/route.ts";
import type { Options } from "../../options/options.ts";
import { SCHEME } from "../routes/client.ts";
import { type CaddyRoute, equals, type Handler, not, redirect, subroute, when } from "../routes/json.ts";
import type { Rendering } from "../routes/plan.ts";
import { HOST, ROW } from "../routes/row.ts";
import type { RowData } from "../routes/row-data.ts";

type HttpsRedirect = Filter<"httpsRedirect">;

/** These act before the redirect does. */
const EARLIER: FilterType[] = ["trustProxies", "responseHeaders", "answers"];

/** One handler serves all the rows that ask for the redirect. A route with an `EARLIER` filter needs its own. */
export function split(filter: HttpsRedirect, row: RowData, route: Route): HttpsRedirect | undefined {
  row.insecure = !route.filters.some(({ type }) => EARLIER.includes(type));
  return row.insecure ? undefined : filter;
}

export function prepare(_: HttpsRedirect, { filters, options }: Rendering): CaddyRoute[] {
  const ranges = filterOf(filters, "trustProxies")?.ranges;
  const endedByProxy = { remote_ip: { ranges }, header: { "X-Forwarded-Proto": ["https"] } };
  return [when({ ...equals(SCHEME, "http"), ...(ranges && not(endedByProxy)) }, toHttps(options))];
}

/** The one route for all the rows that ask for the redirect. */
export function redirectToHttps(options: Options): CaddyRoute {
  return when(equals(ROW.insecure, SCHEME), toHttps(options));
}

function toHttps({ publicHttpsPort }: Options): Handler {
  const location = `https://${HOST}${publicHttpsPort === 443 ? "" : `:${publicHttpsPort}`}{http.request.uri}`;
  return subroute([when(not({ path: [`${ACME_CHALLENGES}*`] }), redirect(308, location))]);
}
