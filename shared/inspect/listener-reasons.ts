// A listener's routes in words: what they match, why one loses to another, and what they do.
import { describeBackend } from "../model/backend.ts";
import {
  type FieldMatch,
  type HeaderChanges,
  type ListenerBackend,
  type ListenerFilter,
  type ListenerRoute,
  matchesRequest,
  type PathChange,
  type RequestFacts,
  type RequestMatch,
} from "../model/listener-routes.ts";

const ANY: RequestMatch = { path: { type: "prefix", value: "/" } };

/** Each condition of a match by itself, with its words. */
function conditionsOf({ path, pathPattern, method, headers = [], query = [] }: RequestMatch): [string, RequestMatch][] {
  const describe = (field: FieldMatch): string =>
    `${field.name} ${"equals" in field ? `is ${JSON.stringify(field.equals)}` : `matches ${field.pattern}`}`;
  const place = `the path ${path.type === "exact" ? "is" : "is under"} ${path.value}`;
  return [
    pathPattern === undefined ? [place, { path }] : [`the path matches ${pathPattern}`, { path, pathPattern }],
    ...(method ? [[`the method is ${method}`, { ...ANY, method }] satisfies [string, RequestMatch]] : []),
    ...headers.map((it): [string, RequestMatch] => [`the header ${describe(it)}`, { ...ANY, headers: [it] }]),
    ...query.map((it): [string, RequestMatch] => [`the parameter ${describe(it)}`, { ...ANY, query: [it] }]),
  ];
}

export function describeMatch(match: RequestMatch): string {
  return conditionsOf(match)
    .map(([text]) => text)
    .join(", and ");
}

/** All but the path's. */
export function describeConditions(match: RequestMatch): string[] {
  return conditionsOf(match)
    .slice(1)
    .map(([text]) => text);
}

/** Gateway API's order of precedence, after the hostname. The first measure that differs decides. */
const MEASURES: [why: string, measure: (match: RequestMatch) => number][] = [
  ["an Exact path wins", ({ path }) => Number(path.type === "exact")],
  ["an expression wins over a prefix", ({ pathPattern }) => Number(pathPattern !== undefined)],
  ["the winner's path is longer", ({ path, pathPattern }) => (pathPattern ?? path.value).length],
  ["the winner also matches the method", ({ method }) => Number(Boolean(method))],
  ["the winner matches more headers", ({ headers = [] }) => headers.length],
  ["the winner matches more query parameters", ({ query = [] }) => query.length],
];

/** `isWider` says that the route has the request's host only through a wider hostname than the winner's. */
export function whyLost(
  route: ListenerRoute,
  winner: ListenerRoute | undefined,
  request: RequestFacts,
  isWider: boolean,
): string {
  const [unmet] = conditionsOf(route.match).find(([, part]) => !matchesRequest(part, request)) ?? [];
  if (unmet || !winner) return `it applies only if ${unmet}`;
  if (isWider) return "the winner's hostname is more specific";
  const [why] = MEASURES.find(([, measure]) => measure(winner.match) !== measure(route.match)) ?? [];
  if (why) return why;
  return winner.source.object === route.source.object
    ? "an earlier rule matches"
    : "the winner is older, or as old and first by name";
}

function errorOf({ grpc }: ListenerRoute): number {
  return grpc ? 503 : 500;
}

function weighted({ backends }: ListenerRoute): ListenerBackend[] {
  return backends.filter(({ weight }) => weight > 0);
}

function redirects({ filters }: ListenerRoute): boolean {
  return filters.some(({ type }) => type === "redirect");
}

/** The backends that get requests. */
export function servingBackends(route: ListenerRoute): ListenerBackend[] {
  return route.closed || redirects(route) ? [] : weighted(route);
}

/** Whether every request gets an error. */
export function refuses(route: ListenerRoute): boolean {
  return Boolean(route.closed) || (!redirects(route) && weighted(route).every(({ backend }) => "why" in backend));
}

/** One line for each backend that gets requests, or one for the answer that the route gives itself. */
export function describeTargets(route: ListenerRoute): string[] {
  if (route.closed) return [`${errorOf(route)}: ${route.closed}`];
  const redirect = route.filters.find((filter) => filter.type === "redirect");
  if (redirect) return describeFilter(redirect);
  const backends = weighted(route);
  if (backends.length === 0) return [`${errorOf(route)}, because the rule has no backend with any weight`];
  const total = backends.reduce((sum, { weight }) => sum + weight, 0);
  return backends.map(({ backend, weight, filters = [] }) => {
    const share = backends.length > 1 ? `${+((100 * weight) / total).toFixed(3)}%: ` : "";
    const target = "why" in backend ? `${errorOf(route)}, because ${backend.why}` : describeBackend(backend);
    return [share + target, ...filters.flatMap(describeFilter)].join("; ");
  });
}

export function describeSteps({ filters }: ListenerRoute): string[] {
  return filters.filter(({ type }) => type !== "redirect").flatMap(describeFilter);
}

function describeFilter(filter: ListenerFilter): string[] {
  switch (filter.type) {
    case "requestHeaders":
      return describeChanges(filter).map((change) => `in the request, ${change}`);
    case "responseHeaders":
      return describeChanges(filter).map((change) => `in the answer, ${change}`);
    case "redirect": {
      const { status, scheme = "<scheme>", host = "<host>", port, path } = filter;
      return [`a ${status} redirect to ${scheme}://${host}${port ? `:${port}` : ""}${describePath(path)}`];
    }
    case "rewrite":
      return [`rewrites the path to ${describePath(filter.path)}`];
    case "cors":
      return ["answers CORS preflights"];
    case "timeout":
      return [`gives up after ${filter.milliseconds} ms`];
    case "backendTls":
      return [`speaks TLS, and checks the certificate for ${filter.serverName}`];
  }
}

/** It leaves the values out, which may be tokens. */
function describeChanges({ remove = [], set = [], add = [] }: HeaderChanges): string[] {
  return [
    ...remove.map((name) => `removes ${name}`),
    ...set.map(({ name }) => `sets ${name}`),
    ...add.map(({ name }) => `adds ${name}`),
  ];
}

function describePath(change: PathChange | undefined): string {
  if (!change) return "<path>";
  return change.replace === "whole" ? change.value : `${change.value.replace(/\/$/, "")}/<rest>`;
}
