// Applies a `server-snippet` to all the routes of its host, and adds routes for its locations and rewrites.
import { keyOf } from "../../../kube/objects.ts";
import { filterOf, jsonOf } from "../../../model/filters.ts";
import { matchesEverything, matchesPath } from "../../../model/matching.ts";
import { ANY_HOST, describeHost, everyRoute, type HostRoutes } from "../../../model/model.ts";
import { plainPath } from "../../../model/paths.ts";
import { byPrecedence, type PathMatch, type Route, type RouteSource } from "../../../model/route.ts";
import { annotationField, noEffect } from "../annotations/warnings.ts";
import type { BuildContext } from "../context.ts";
import { setFilter } from "../filters/index.ts";
import { isChallenge, type ParsedIngress, ROOT, whyClosed } from "../rules.ts";
import { SERVER_SNIPPET } from "./annotations.ts";
import { type Block, emptyBlock, guardsEveryPath, type Location } from "./block.ts";
import { locationFilters, withAccess, withServer } from "./lower.ts";
import { HOSTLESS_REWRITES, precedenceOfLocation, REWRITES, SOLVERS } from "./precedence.ts";
import { type Directive, quote } from "./syntax.ts";

/** `members` are the Ingresses that name the host, oldest first. */
export function applyServerSnippet(table: HostRoutes, members: ParsedIngress[], context: BuildContext): void {
  const { host, owner, fallback } = table;
  const named = host === ANY_HOST && fallback ? [...members, context.ingressOf(fallback)].filter(isHostless) : members;
  const having = [...new Set(named)].filter((it) => it.settings.snippets.server && !it.refusedHosts?.has(host));
  // Rules with no host have no owner. There each namespace's snippet is for its own routes.
  for (const [namespace, group] of Map.groupBy(having, ({ object }) =>
    host === ANY_HOST ? object.namespace : owner,
  )) {
    const chosen = group.find(({ object }) => object.namespace === namespace);
    const differing = group.filter((other) => other !== chosen && (!chosen || textOf(other) !== textOf(chosen)));
    for (const other of differing) passOver(other, chosen, table, context);
    if (chosen?.settings.snippets.server) new Server(table, chosen, chosen.settings.snippets.server, context).apply();
  }
}

function isHostless({ hosts }: ParsedIngress): boolean {
  return hosts.length === 0 || hosts.includes(ANY_HOST);
}

function textOf({ ingress }: ParsedIngress): string | undefined {
  return ingress.metadata.annotations?.[SERVER_SNIPPET]
    ?.trim()
    .replace(/\s+/g, (gap) => (gap.includes("\n") ? "\n" : gap));
}

/** A host has one snippet. The routes of an Ingress that counted on another to keep clients out are closed. */
function passOver(
  one: ParsedIngress,
  chosen: ParsedIngress | undefined,
  table: HostRoutes,
  context: BuildContext,
): void {
  const { object, settings } = one;
  const finding = settings.findings.find(({ annotation }) => annotation === SERVER_SNIPPET);
  if (finding?.waived) return;
  const why = chosen
    ? `${describeHost(table.host)} has the server-snippet of Ingress "${keyOf(chosen.object)}"`
    : `only the namespace that holds ${describeHost(table.host)} can give it a server-snippet`;
  const guarded = finding?.guard ? everyRoute(table).filter(({ source }) => source.object === object) : [];
  if (guarded.length === 0) context.report(noEffect(object, SERVER_SNIPPET, why));
  for (const route of guarded) if (!isChallenge(route.source.path)) context.close(route, why, SERVER_SNIPPET);
}

/** What a rewritten request would have to see in place of the client's URI. */
const READS_URI = /"capture":|"variable":"(path|query|prefixedQuery)"|"from":"query"|"type":"(rewrite\w*|stripPrefix)"/;

class Server {
  readonly #table: HostRoutes;
  readonly #owner: ParsedIngress;
  readonly #block: Block;
  readonly #context: BuildContext;
  /** The routes that stand for locations. */
  readonly #locations = new Map<Route, Location>();

  constructor(table: HostRoutes, owner: ParsedIngress, block: Block, context: BuildContext) {
    [this.#table, this.#owner, this.#block, this.#context] = [table, owner, block, context];
  }

  apply(): void {
    const [table, block] = [this.#table, this.#block];
    const paths = table.routes;
    const longestFirst = block.locations.toSorted((a, b) => b.path.value.length - a.path.value.length);
    const locations = longestFirst
      .filter((it) => !this.#isAnothers(it.path))
      .map((it) =>
        this.#locationRoute(it, precedenceOfLocation(it, block.locations, paths, this.#sourceOf(it.directive))),
      );
    table.routes = byPrecedence([...locations, ...paths]);
    // These hold for every path, so no request may leave the host for a wildcard's routes or the default backend.
    if (table.host !== ANY_HOST && guardsEveryPath(block)) {
      table.sealed = true;
      if (!table.routes.some(matchesEverything)) table.fallback ??= this.#notFound();
    }
    const rewrites = block.steps.flatMap((_, index) => this.#rewriteRoute(index) ?? []);
    const inheriting = table.routes.map((route) => this.#inheriting(route, block));
    table.routes = byPrecedence([...rewrites, ...inheriting]);
    table.fallback &&= this.#inheriting(table.fallback, block);
  }

  /** With no host to own, a namespace must not take an Exact path from another. */
  #isAnothers({ type, value }: PathMatch): boolean {
    if (this.#table.host !== ANY_HOST || type !== "exact") return false;
    const holder = this.#table.routes.find(({ match: { path } }) => path.type === type && path.value === value);
    return holder !== undefined && this.#isForeign(holder);
  }

  #isForeign({ source }: Route): boolean {
    return this.#table.host === ANY_HOST && source.object.namespace !== this.#owner.object.namespace;
  }

  #sourceOf({ text }: Pick<Directive, "text">): RouteSource {
    const path = text.replace(/\s+/g, " ").slice(0, 200);
    return { object: this.#owner.object, field: annotationField(SERVER_SNIPPET), path, label: "server-snippet" };
  }

  #locationRoute(location: Location, precedence: number): Route {
    const [source, closed] = [this.#sourceOf(location.directive), whyClosed(this.#owner.settings)];
    const filters = locationFilters(location, emptyBlock());
    const route = {
      host: this.#table.host,
      source,
      match: { path: location.path },
      precedence,
      filters,
      backends: [],
      closed,
    };
    this.#locations.set(route, location);
    return route;
  }

  #notFound(): Route {
    const directive = { name: "location", args: ["/"], line: 0, text: "any other path" };
    return this.#locationRoute({ path: ROOT, outranks: false, block: emptyBlock(), directive }, 0);
  }

  #inheriting(route: Route, server: Block): Route {
    const location = this.#locations.get(route);
    if (location) return { ...route, filters: locationFilters(location, server) };
    const parsed = this.#context.ingressOf(route);
    if (this.#isForeign(route) || (this.#table.host === ANY_HOST && !isHostless(parsed))) return route;
    const { settings } = parsed;
    // An ACME server must reach its solver, whatever `location ~ /\.` says. As ever, only address lists apply to it.
    if (isChallenge(route.source.path)) {
      return { ...route, precedence: SOLVERS + route.precedence, filters: withAccess(route.filters, server, "all") };
    }
    // The redirects for `app-root` and for a missing slash are no location of their Ingress's.
    const isAdded = filterOf(route.filters, "redirect") !== filterOf(settings.filters, "redirect");
    return { ...route, filters: withServer(route.filters, server, isAdded ? {} : settings.snippets) };
  }

  /** A rewrite to a fixed path becomes a copy of the route for that path. The steps after it are skipped. */
  #rewriteRoute(index: number): Route | undefined {
    const { rewrite, directive } = this.#block.steps[index] ?? {};
    if (!rewrite || !directive) return undefined;
    const path = plainPath(rewrite.uri.path?.join("") ?? "/");
    const { routes, fallback } = this.#table;
    const target = routes.find(({ match }) => matchesPath(match, path)) ?? fallback ?? this.#notFound();
    const before = { ...this.#block, steps: this.#block.steps.slice(0, index) };
    const source = { ...this.#sourceOf(directive), object: target.source.object };
    const precedence = (this.#table.host === ANY_HOST ? HOSTLESS_REWRITES : REWRITES) - index;
    const route = { ...this.#inheriting(target, before), source, match: { path: rewrite.match }, precedence };
    if (
      this.#isForeign(target) ||
      isChallenge(target.source.path) ||
      target.filters.some((filter) => READS_URI.test(jsonOf(filter)))
    ) {
      route.source = this.#sourceOf(directive);
      route.filters = [];
      const why = `${quote(directive)} leads to a route that reads or rewrites the path itself, or is another namespace's`;
      this.#context.close(route, why, SERVER_SNIPPET);
    } else setFilter(route, { type: "rewrite", ...rewrite.uri });
    return route;
  }
}
