// Which route of the model answers a URL, and in words why the others do not.
import { describeRule } from "../model/answers.ts";
import { describeBackend } from "../model/backend.ts";
import { filterOf } from "../model/filters.ts";
import { matchesPath, reachableFrom } from "../model/matching.ts";
import { ANY_HOST, describeHost, type HostRoutes, type Model } from "../model/model.ts";
import type { HostOwners } from "../model/owners.ts";
import { ACME_CHALLENGES } from "../model/paths.ts";
import type { Route } from "../model/route.ts";
import { boundariesOf, routedPath } from "../model/spellings.ts";
import { describeTemplate } from "../model/template.ts";
import { plainHost, wildcardOf } from "../options/addresses.ts";

export interface Outcome {
  /** The answer is 400, because backends could read the path in ways that meet different guards. */
  ambiguous?: boolean;
  /** Absent if the answer is 404. */
  winner?: Route;
  /** The request is first sent to HTTPS. */
  httpsRedirect: boolean;
  /** Every other route of the request's host, its wildcard and the rules with no host, in the order they are tried. */
  losers: { route: Route; why: string }[];
}

const MISMATCH = {
  exact: "the path is not exactly",
  prefix: "the path's segments do not start with",
  text: "the path does not start with",
  regex: "the path does not match the expression",
};

export function explain({ hosts, owners }: Model, url: URL): Outcome {
  const host = plainHost(url.hostname);
  const names = [...new Set([host, wildcardOf(host), ANY_HOST])];
  const tables = names.flatMap((name) => hosts.find((table) => table.host === name) ?? []);
  const byHost = new Map(tables.map((table) => [table.host, table]));
  const [first] = tables;
  const path = routedPath(url.pathname, first && boundariesOf(first, byHost));
  if (path === undefined) return { ambiguous: true, httpsRedirect: false, losers: [] };
  const { routes = [], fallback } = first ? reachableFrom(first, byHost) : {};
  const winner = routes.find(({ match }) => matchesPath(match, path)) ?? fallback;
  const sealed = tables.find((table) => table.sealed);

  const whyNot = (route: Route, table: HostRoutes): string => {
    const { match, source, closed } = route;
    const { kind, namespace } = source.object;
    if (!matchesPath(match, path)) return `${MISMATCH[match.path.type]} ${JSON.stringify(match.path.value)}`;
    if (closed && table.shadowed.includes(route)) return closed;
    if (route === table.fallback && (!winner || winner !== fallback))
      return "a rule matches, and a defaultBackend comes last";
    if (kind === "Ingress" && table !== first && !owners.admits(host, namespace))
      return whyExcluded(host, namespace, owners);
    if (!sealed || tables.indexOf(table) <= tables.indexOf(sealed)) return whyOutranked(route, winner);
    return `${describeHost(sealed.host)} keeps its requests, as ingress-nginx's hosts and those with client certificates do`;
  };
  const losers = tables.flatMap((table) =>
    [...table.routes, ...table.shadowed, ...(table.fallback ? [table.fallback] : [])]
      .filter(({ source, match }) => source !== winner?.source || match.path.value !== winner.match.path.value)
      .map((route) => ({ route, why: whyNot(route, table) })),
  );
  const insecure = url.protocol === "http:" && !path.startsWith(ACME_CHALLENGES);
  const filters = winner?.filters ?? [];
  const answersFirst =
    !winner?.closed &&
    !filterOf(filters, "clientCertificate") &&
    filterOf(filters, "answers")?.rules.some(({ when }) => when.length === 0);
  return { winner, httpsRedirect: insecure && !answersFirst && Boolean(filterOf(filters, "httpsRedirect")), losers };
}

export function whyExcluded(host: string, namespace: string, owners: HostOwners): string {
  return `namespace "${owners.ownerOf(host)}" holds the host, and does not share it with "${namespace}"`;
}

function whyOutranked(route: Route, winner: Route | undefined): string {
  if (!winner || winner.host !== route.host) return `${describeHost(winner?.host ?? "")} is more specific`;
  if (winner.match.path.type === "exact") return "an Exact path wins";
  const longer = winner.source.path.length > route.source.path.length;
  return `the path ${JSON.stringify(winner.source.path)} is ${longer ? "longer" : "as long, and is tried first"}`;
}

/** The route's main backend, or the answer that it gives itself. */
export function describeTarget(route: Route): string {
  const [answer, main] = [describeAnswer(route), route.backends[0]];
  if (answer || !main) return String(answer);
  return "why" in main.backend ? `503, because ${main.backend.why}` : describeBackend(main.backend);
}

/** Undefined if the route leaves any request to a backend. */
export function describeAnswer({ closed, filters, backends: [main] }: Route): string | undefined {
  const redirect = filterOf(filters, "redirect");
  const { origin, path = [] } = filterOf(filters, "rewrite") ?? {};
  if (closed) return `503, because ${closed}`;
  const rules = filterOf(filters, "answers")?.rules ?? [];
  if (rules.some(({ when }) => when.length === 0)) return rules.map(describeRule).join(", or else ");
  if (redirect) return `a ${redirect.status} redirect to ${describeTemplate(redirect.location)}`;
  if (origin || !main) return `a 302 redirect to ${describeTemplate([...(origin ?? []), ...path])}`;
  return undefined;
}
