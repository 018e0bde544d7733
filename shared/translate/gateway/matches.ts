// Turns the matches of HTTPRoutes and GRPCRoutes into the model's, and ranks them.
import { RE2JS } from "re2js";
import type { GrpcMatch, HttpMatch, NamedMatch } from "../../kube/gateway-rules.ts";
import { expressionFault } from "../../model/expressions.ts";
import type { FieldMatch, RequestMatch } from "../../model/listener-routes.ts";
import { plainPath, withoutTrailingSlash } from "../../model/paths.ts";
import type { Options } from "../../options/options.ts";
import { quoted } from "./conditions.ts";

export interface RankedMatch {
  match: RequestMatch;
  /** Compared item by item. The higher is tried first. */
  rank: number[];
  /** For messages. */
  text: string;
}

/** Thrown for a part of a rule that cannot be honoured. The message follows the rule's name. */
export class Unsupported extends Error {
  readonly reason: string;

  constructor(message: string, reason = "UnsupportedValue") {
    super(message);
    this.reason = reason;
  }
}

const EVERY_PATH = { type: "prefix", value: "/" } as const;
const PATH_RANKS = { prefix: 0, pattern: 1, exact: 2 };

/** Exact paths come first, then expressions and then prefixes, each with the longest first. */
export function httpMatch({ path, method, headers, queryParams }: HttpMatch, options: Options): RankedMatch {
  const { type = "PathPrefix", value = "/" } = path ?? {};
  const place = pathOf(type, value);
  const fields = { headers: headerMatches(headers, options), query: fieldMatches(queryParams, (name) => name) };
  if (method !== undefined && !/^[A-Z]+$/.test(method)) throw new Unsupported(`has the method ${quoted(method)}`);
  const kind = PATH_RANKS[place.pathPattern === undefined ? place.path.type : "pattern"];
  const { length } = place.pathPattern ?? place.path.value;
  return {
    match: { ...place, ...(method && { method }), ...withoutEmpty(fields) },
    rank: [kind, length, Number(Boolean(method)), fields.headers.length, fields.query.length],
    text: value,
  };
}

/** A gRPC call is a request for `/service/method`. */
export function grpcMatch({ method: wanted, headers: written }: GrpcMatch, options: Options): RankedMatch {
  const { type = "Exact", service = "", method = "" } = wanted ?? {};
  const headers = headerMatches(written, options);
  return {
    match: { ...callOf(type, service, method), ...withoutEmpty({ headers }) },
    rank: [service.length, method.length, headers.length],
    text: `/${service || "*"}/${method || "*"}`,
  };
}

export function compareRanks(a: number[], b: number[]): number {
  const at = a.findIndex((value, index) => value !== b[index]);
  return at < 0 ? b.length - a.length : (b[at] ?? -1) - (a[at] ?? 0);
}

export function matchesEverything(match: RequestMatch): boolean {
  return match.path.type === "prefix" && match.path.value === "/" && Object.keys(match).length === 1;
}

export function patternsIn({ pathPattern, headers = [], query = [] }: RequestMatch): string[] {
  return [
    pathPattern ?? [],
    ...[...headers, ...query].map((field) => ("pattern" in field ? field.pattern : [])),
  ].flat();
}

type Place = Pick<RequestMatch, "path" | "pathPattern">;

function pathOf(type: string, value: string): Place {
  if (type === "RegularExpression") return { path: EVERY_PATH, pathPattern: checked(value) };
  if (type !== "Exact" && type !== "PathPrefix") throw new Unsupported(`has a path of the type ${quoted(type)}`);
  const plain = plainPath(value);
  if (!value.startsWith("/") || /\p{Cc}/u.test(plain)) throw new Unsupported(`has the path ${quoted(value)}`);
  return {
    path: type === "Exact" ? { type: "exact", value: plain } : { type: "prefix", value: withoutTrailingSlash(plain) },
  };
}

function callOf(type: string, service: string, method: string): Place {
  if (type !== "Exact" && type !== "RegularExpression")
    throw new Unsupported(`has a method of the type ${quoted(type)}`);
  if (!service && !method) return { path: EVERY_PATH };
  if (type === "RegularExpression") {
    // Each part is matched whole, so its anchors say nothing, and could not match inside the path.
    const part = (text: string): string => (text ? `(?:${checked(text).replace(/^\^|(?<!\\)\$$/g, "")})` : "[^/]+");
    return { path: EVERY_PATH, pathPattern: checked(`/${part(service)}/${part(method)}`) };
  }
  if (!/^[\w.]*$/.test(service + method)) throw new Unsupported(`has the method ${quoted(`${service}/${method}`)}`);
  if (!service) return { path: EVERY_PATH, pathPattern: checked(`/[^/]+/${RE2JS.quote(method)}`) };
  const value = `/${service.replace(/^\.+/, "")}`;
  return { path: method ? { type: "exact", value: `${value}/${method}` } : { type: "prefix", value } };
}

function headerMatches(written: NamedMatch[] | undefined, { underscoreHeaders }: Options): FieldMatch[] {
  const matches = fieldMatches(written, (name) => name.toLowerCase());
  const arrives = (name: string): boolean =>
    /^(?!x-forecaddie-)[-a-z0-9]+$/i.test(name) ||
    underscoreHeaders.some((it) => it.toLowerCase() === name.toLowerCase());
  const lost = matches.find(({ name }) => !arrives(name));
  if (!lost) return matches;
  const remedy = /^[-\w.]*[_.][-\w.]*$/.test(lost.name)
    ? " unless the operator lists it in the option underscoreHeaders"
    : "";
  throw new Unsupported(`matches on the header ${quoted(lost.name)}, which is dropped from requests${remedy}`);
}

/** Of several entries for one name, only the first counts. */
function fieldMatches(written: NamedMatch[] = [], identity: (name: string) => string): FieldMatch[] {
  const firsts = written.filter(
    ({ name }, at) => written.findIndex((it) => identity(it.name) === identity(name)) === at,
  );
  return firsts.map(({ type = "Exact", name, value }) => {
    if (type === "RegularExpression") return { name, pattern: checked(value) };
    if (type !== "Exact") throw new Unsupported(`matches on ${quoted(name)} with the type ${quoted(type)}`);
    if (/[^\P{Cc}\t]/u.test(value)) throw new Unsupported(`matches ${quoted(name)} against a control character`);
    return { name, equals: value };
  });
}

function checked(expression: string): string {
  const fault = /\p{Cc}/u.test(expression) ? "it has a control character" : expressionFault(expression);
  if (fault) throw new Unsupported(`has the expression ${quoted(expression)}, which cannot be used: ${fault}`);
  return expression;
}

function withoutEmpty<T extends Record<string, unknown[]>>(lists: T): Partial<T> {
  return Object.fromEntries(Object.entries(lists).filter(([, list]) => list.length > 0)) as Partial<T>;
}
