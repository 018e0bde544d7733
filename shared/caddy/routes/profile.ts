// A profile is the handlers that all routes with equal filters and the same kinds of backend share.

import { type Filter, type FilterType, filterOf, jsonOf } from "../../model/filters.ts";
import { type Route, shareOf } from "../../model/route.ts";
import * as files from "../filters/index.ts";
import { encodeValue } from "./captures.ts";
import { templateInputs } from "./client.ts";
import { withDefaults } from "./defaults.ts";
import { noteUri } from "./header-edits.ts";
import { ownAnswerHeaders, proxyHeaderRoutes } from "./headers.ts";
import { UNAVAILABLE, when } from "./json.ts";
import type { FilterRenderer, Profile, Rendering } from "./plan.ts";
import { backendRoutes, defaultPlan } from "./proxy.ts";
import { selectValues } from "./row.ts";
import type { RowData } from "./row-data.ts";
import { reachOf } from "./upstream.ts";
import { thresholdOf } from "./weights.ts";

const RENDERERS: { [Type in FilterType]: FilterRenderer<Filter<Type>> } = { ...files };

function rendererOf({ type }: Filter): FilterRenderer<Filter> {
  return RENDERERS[type];
}

/** Divides a route into its profile, which is returned, and the data for its row. A closed route's profile is empty. */
export function profileOf(route: Route, row: RowData): Profile {
  if (route.backends.length > 2) throw new Error("A row has room for only two backends");
  if (route.closed) {
    row.insecure = filterOf(route.filters, "httpsRedirect") !== undefined;
    return { filters: [], backends: [], values: 0 };
  }
  const second = route.backends[1];
  const threshold = second && row.value(thresholdOf(shareOf(second, route)));
  const filters: Filter[] = [];
  for (const filter of route.filters) {
    const { split } = rendererOf(filter);
    const kept = split ? split(filter, row, route) : filter;
    if (kept) filters.push(kept);
  }
  const backends = route.backends.map(({ backend }) => reachOf(backend, row));
  return { filters, backends, threshold, values: row.values.length, encoded: [...row.encoded] };
}

/** Equal for profiles that have the same routes. */
export function keyOfProfile({ filters, backends }: Profile): string {
  let key = "";
  for (const { kind, h2c } of backends) key += `${kind} ${h2c} `;
  for (const filter of filters) key += jsonOf(filter);
  return key;
}

/** The routes of a profile, which always answer. */
export function profileRoutes(given: Rendering, inline: boolean): object[] {
  if (given.filters.length + given.backends.length === 0) return [UNAVAILABLE];
  const rendering = { ...given, filters: withDefaults(given.filters, given.options) };
  const { filters, values, options } = rendering;
  const inherited = options.headers?.backend ?? [];
  const routes = [
    ...(values > 0 ? [when(selectValues(values))] : []),
    ...(rendering.encoded ?? []).flatMap(encodeValue),
    ...templateInputs([filters, inherited]),
    ...noteUri(inherited),
    ...proxyHeaderRoutes(filterOf(filters, "trustProxies")?.ranges, options),
    ...filters.flatMap((filter) => rendererOf(filter).prepare?.(filter, rendering) ?? []),
    ...requestRoutes(rendering, inline),
  ];
  return [
    ...filters.flatMap((filter) => rendererOf(filter).first?.(filter, rendering) ?? []),
    ...ownAnswerHeaders(options),
    ...filters.reduce((inner, filter) => rendererOf(filter).wrap?.(filter, inner, rendering) ?? inner, routes),
  ];
}

/** Each filter's routes in order, and then the proxy, unless a filter has answered. */
function requestRoutes(rendering: Rendering, inline: boolean): object[] {
  const routes: object[] = [];
  for (const filter of rendering.filters) {
    const renderer = rendererOf(filter);
    routes.push(...(renderer.routes?.(filter, rendering) ?? []));
    if (renderer.answers?.(filter)) return routes;
  }
  const plan = defaultPlan(rendering);
  for (const filter of rendering.filters) rendererOf(filter).proxy?.(filter, plan, rendering);
  return [...routes, ...backendRoutes(plan, rendering, inline)];
}
