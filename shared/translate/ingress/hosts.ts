// Merges the rules of all the Ingresses that name one host.
import { isDeepStrictEqual } from "node:util";
import { keyOf } from "../../kube/objects.ts";
import { literalPrefix } from "../../model/expressions.ts";
import { type Filter, filterOf } from "../../model/filters.ts";
import { ANY_HOST, describeHost, type HostRoutes } from "../../model/model.ts";
import { byPrecedence, type Match, type Route, type RouteSource } from "../../model/route.ts";
import type { Template } from "../../model/template.ts";
import { NGINX } from "./annotations/table.ts";
import { annotationField } from "./annotations/warnings.ts";
import type { BuildContext } from "./context.ts";
import { withoutNeedlessRoots } from "./implied-root.ts";
import { claimedNames } from "./ownership/names.ts";
import {
  faultyRule,
  hasGuard,
  isChallenge,
  isSolverOnly,
  type ParsedIngress,
  pathFault,
  precedenceOf,
  type Rule,
  rankedPath,
} from "./rules.ts";

/** The Ingresses that name one host, oldest first, and their rules for it. */
export interface HostGroup {
  host: string;
  members: ParsedIngress[];
  rules: Rule[];
}

export function groupByHost(ingresses: ParsedIngress[]): Map<string, HostGroup> {
  const groups = new Map<string, HostGroup>();
  for (const parsed of ingresses) {
    for (const host of parsed.hosts) {
      const group = groups.get(host);
      if (group) group.members.push(parsed);
      else groups.set(host, { host, members: [parsed], rules: [] });
    }
    for (const rule of parsed.rules) groups.get(rule.host)?.rules.push(rule);
  }
  return groups;
}

/** Of several rules with the same match, the oldest wins. */
export function mergeHost(group: HostGroup, context: BuildContext): HostRoutes {
  const { host, members } = group;
  // An ACME solver's Ingress is temporary, so it must not seal the host off from its wildcard's routes.
  const first = members.find(({ refusedHosts }) => !refusedHosts?.has(host));
  const sealed = host !== ANY_HOST && first?.nginx === true && !isSolverOnly(group.rules);
  const owner = context.owners.ownerOf(host) ?? members.find((it) => claimedNames(it).includes(host))?.object.namespace;
  const table: HostRoutes = { host, owner, routes: [], sealed, shadowed: [] };
  const taken = new Map<string, Rule>();
  const read = members.some(({ nginx, regex }) => nginx && regex) ? asExpressions(group, context) : group.rules;
  const rules = withoutNeedlessRoots(read, members);
  for (const rule of members.some(({ settings }) => settings.appRoot) ? [...rootRedirects(group), ...rules] : rules) {
    const key = `${rule.match.path.type} ${rankedPath(rule)}`;
    const winner = taken.get(key);
    // A rule that stands for several paths stays, since the winner may have only one of them.
    if (winner && rule.rank === undefined) table.shadowed.push(loserOf(rule, winner, host, context));
    else {
      taken.set(key, winner ?? rule);
      table.routes.push(context.routeOf(rule, host));
    }
  }
  if (members.some(({ nginx }) => nginx)) table.routes.push(...slashRedirects(table, context));
  byPrecedence(table.routes);
  if (host !== ANY_HOST && members.some(({ fallback }) => fallback)) chooseFallback(table, members, context);
  return table;
}

/** The first of these Ingresses that has a `defaultBackend` provides the table's fallback. */
export function chooseFallback(table: HostRoutes, ingresses: ParsedIngress[], context: BuildContext): void {
  const [winner, ...losers] = ingresses.flatMap(({ fallback }) => fallback ?? []);
  if (!winner) return;
  table.fallback = context.routeOf(winner, table.host);
  table.shadowed.push(...losers.map((loser) => loserOf(loser, winner, table.host, context)));
}

/** The shadowed route for a rule that lost to `winner`. Reports the conflict, unless the two rules are equivalent. */
function loserOf(rule: Rule, winner: Rule, host: string, context: BuildContext): Route {
  const { source, match, filters } = rule;
  const rival = winner.source.object;
  const agree =
    rival.namespace === source.object.namespace &&
    isDeepStrictEqual([rule.backend, filters, rule.closed], [winner.backend, winner.filters, winner.closed]);
  const holder =
    rival === source.object ? "an earlier rule or annotation of this Ingress" : `the older Ingress "${keyOf(rival)}"`;
  // An Ingress's "/" path that loses to its own `app-root` redirect is not reported as a conflict.
  if (!agree && !(rival === source.object && winner.origin === "appRoot")) {
    const what = rule.origin === "defaultBackend" ? "The defaultBackend" : `Path ${JSON.stringify(source.path)}`;
    const message = `${what} of ${describeHost(host)} is not served: ${holder} has it. Remove it from one of them.`;
    context.report({ object: source.object, reason: "RouteConflict", message, field: source.field });
  }
  return { host, source, match, precedence: precedenceOf(rule), filters, backends: [], closed: `${holder} has it` };
}

/** In ingress-nginx, once one Ingress of a host uses expressions, every path of the host is read as one. */
function asExpressions({ rules }: HostGroup, context: BuildContext): Rule[] {
  const prefixes = new Set(
    rules.filter(({ match, implied }) => match.path.type !== "exact" && !implied).map(({ source }) => source.path),
  );
  return rules.map((rule) => {
    const [{ path }, { type }] = [rule.source, rule.match.path];
    // As expressions, an Exact path and a prefix with the same text would be in conflict.
    const twin = type === "exact" && prefixes.has(path);
    if (twin || rule.implied || type === "regex" || !context.ingressOf(rule).nginx || isChallenge(path)) return rule;
    if (!rule.backend)
      return rule.closed ? { ...rule, match: { path: { type: "regex", value: closedStartOf(rule) } } } : rule;
    const fault = pathFault(path, true, context.options);
    if (!fault) return { ...rule, match: { path: { type: "regex", value: path } } };
    // As text it would match nothing, and a guarded path's requests would fall to another rule.
    const parsed = { ...context.ingressOf(rule), regex: true, problems: [] };
    const closed = hasGuard(parsed) && faultyRule(rule, parsed, fault);
    for (const problem of parsed.problems) context.report(problem);
    return closed || rule;
  });
}

/** A closed rule may match only the start of its path, and may stand for other paths that have that start. */
function closedStartOf({ source, match }: Rule): string {
  const [written, matched] = [literalPrefix(source.path), literalPrefix(match.path.value)];
  return written.length < matched.length ? written : matched;
}

function rootRedirects({ host, members }: HostGroup): Rule[] {
  return members.flatMap(({ object, settings: { appRoot } }) => {
    if (!appRoot) return [];
    const source = { object, field: annotationField(`${NGINX}app-root`), path: "/", label: "app-root" };
    const location: Template = [{ variable: "scheme" }, "://", { variable: "hostHeader" }, ...appRoot];
    const filters: Filter[] = [{ type: "redirect", status: 302, location }];
    return { host, source, origin: "appRoot", match: { path: { type: "exact", value: "/" } }, filters };
  });
}

/** nginx answers `/docs` with a redirect when it has `/docs/` and nothing for `/docs`. */
function slashRedirects({ host, routes }: HostRoutes, context: BuildContext): Route[] {
  const taken = new Set(routes.map(({ match }) => match.path.value));
  return routes.flatMap((route) => {
    const { type, value: slashed } = route.match.path;
    const value = slashed.slice(0, -1);
    if (type === "regex" || !value || !slashed.endsWith("/") || taken.has(value)) return [];
    if (!context.ingressOf(route).nginx) return [];
    taken.add(value);
    const location: Template = [slashed.split("/").map(encodeURIComponent).join("/"), { variable: "prefixedQuery" }];
    const redirect = redirectRoute(host, route.source, { path: { type: "exact", value } }, 301, location);
    const edits = route.closed ? undefined : filterOf(route.filters, "responseHeaders");
    return edits ? { ...redirect, filters: [edits, ...redirect.filters] } : redirect;
  });
}

export function redirectRoute(
  host: string,
  source: RouteSource,
  match: Match,
  status: number,
  location: Template,
): Route {
  const filters: Filter[] = [{ type: "redirect", status, location }];
  return { host, source, match, precedence: precedenceOf({ match, source }), filters, backends: [] };
}
