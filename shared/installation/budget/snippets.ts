// What snippets add to an Ingress's rows and profiles, beyond their own text.
import type { Condition } from "../../model/answers.ts";
import { type Filter, filterOf, jsonOf } from "../../model/filters.ts";
import type { PathMatch } from "../../model/route.ts";
import type { Settings } from "../../translate/ingress/annotations/settings.ts";
import { withFilter } from "../../translate/ingress/filters/index.ts";
import { ROOT } from "../../translate/ingress/rules.ts";
import { emptyBlock, guardsEveryPath } from "../../translate/ingress/snippets/block.ts";
import { locationFilters, withServer } from "../../translate/ingress/snippets/lower.ts";

export interface ServerRoute {
  path: PathMatch;
  filters: Filter[];
}

/** The filters of the Ingress's paths, if its own `server-snippet` is the host's. */
export function inheritedBy({ filters, snippets }: Settings): Filter[] {
  return snippets.server ? withServer(filters, snippets.server, snippets) : filters;
}

/** The routes that a `server-snippet` adds to a host. A rewrite counts as leading to one of the Ingress's own paths. */
export function serverRoutesOf(settings: Settings): ServerRoute[] {
  const { server } = settings.snippets;
  if (!server) return [];
  const rest = guardsEveryPath(server) ? [{ path: ROOT, block: emptyBlock() }] : [];
  const locations = [...server.locations, ...rest].map((it) => ({
    path: it.path,
    filters: locationFilters(it, server),
  }));
  const rewrites = server.steps.flatMap(({ rewrite }) => rewrite ?? []);
  const own = rewrites.length > 0 ? inheritedBy(settings) : [];
  return [
    ...locations,
    ...rewrites.map(({ match, uri }) => ({ path: match, filters: withFilter(own, { type: "rewrite", ...uri }) })),
  ];
}

/** Each variant of a route's response headers has a copy of those that its block inherits. */
export function repeatedHeaderCharacters(filters: Filter[]): number {
  const [, ...further] = filterOf(filters, "responseHeaders")?.variants ?? [];
  return further.reduce((sum, { edits }) => sum + jsonOf(edits).length, 0);
}

export function conditionsIn(filters: Filter[]): Condition[] {
  return [
    ...(filterOf(filters, "answers")?.rules ?? []),
    ...(filterOf(filters, "rewriteRules")?.rules ?? []),
    ...(filterOf(filters, "responseHeaders")?.variants ?? []),
    ...(filterOf(filters, "authentication")?.service?.shortcuts ?? []),
  ].flatMap(({ when }) => when);
}
