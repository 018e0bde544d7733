// An Ingress's paths, rewrites and redirects, in an HTTPRoute's terms.

import type { PathModifier } from "../../../../shared/kube/gateway-rules.ts";
import { literalPrefix } from "../../../../shared/model/expressions.ts";
import type { Filter } from "../../../../shared/model/filters.ts";
import { withoutLookAhead } from "../../../../shared/model/look-ahead.ts";
import { withoutTrailingSlash } from "../../../../shared/model/paths.ts";
import type { Route } from "../../../../shared/model/route.ts";
import { describeTemplate, isCapture, isVariable, type Template } from "../../../../shared/model/template.ts";
import type { PathMatch } from "./api.ts";

/** An expression that means a prefix, such as `/app(/|$)(.*)`. The group `rest` captures what follows the prefix. */
interface Idiom {
  prefix: string;
  rest?: number;
  /** That group leaves out the slash after the prefix. */
  slashless?: boolean;
}

const IDIOMS: [ending: string, Omit<Idiom, "prefix">][] = [
  ["(/|$)(.*)", { rest: 2, slashless: true }],
  ["(?:/|$)(.*)", { rest: 1, slashless: true }],
  ["/?(.*)", { rest: 1, slashless: true }],
  ["/(.*)", { rest: 1, slashless: true }],
  ["(/.*)?", { rest: 1 }],
  ["(/.*)", { rest: 1 }],
  ["(.*)", { rest: 1 }],
  [".*", {}],
  ["", {}],
];

function idiomOf(expression: string): Idiom | undefined {
  for (const [ending, idiom] of IDIOMS) {
    const prefix = expression.slice(0, expression.length - ending.length);
    if (expression.endsWith(ending) && /^(\/[-\w~]+)*\/?$/.test(prefix))
      return { ...idiom, prefix: withoutTrailingSlash(prefix || "/") };
  }
  return undefined;
}

/** The model's paths are decoded, and an HTTPRoute's may hold only what a URL may. */
function encoded(path: string): string {
  return encodeURI(path).replace(/[?#]/g, encodeURIComponent);
}

const prefixMatch = (path: string): PathMatch => ({ type: "PathPrefix", value: encoded(withoutTrailingSlash(path)) });

/** The nearest match that any implementation has. Undefined for an expression that is more than a prefix. */
export function plainMatchOf({ match: { path } }: Route): PathMatch | undefined {
  if (path.type === "exact") return { type: "Exact", value: encoded(path.value) };
  const prefix = path.type === "regex" ? idiomOf(path.value)?.prefix : path.value;
  return prefix === undefined ? undefined : prefixMatch(prefix);
}

/** An expression for the whole path. It matches what the route did, and also what a look-ahead kept from it. */
export function expressionOf({ match: { path } }: Route): PathMatch {
  const text = path.value.replace(/[^-\w/]/g, (it) => (it < "\u0080" ? `\\x{${it.charCodeAt(0).toString(16)}}` : it));
  const value =
    path.type === "regex"
      ? `(?is)(?:${withoutLookAhead(path.value).pattern}).*`
      : `(?s)${text}${path.type === "text" ? ".*" : "(?:/.*)?"}`;
  return { type: "RegularExpression", value };
}

/** Whether some path may match both routes. It errs towards yes. */
export function mayOverlap(a: Route, b: Route): boolean {
  const [one = "", other = ""] = [a, b].map(({ match: { path } }) =>
    (path.type === "regex" ? literalPrefix(path.value) : path.value).toLowerCase(),
  );
  return one.startsWith(other) || other.startsWith(one);
}

export function textOf(template: Template): string | undefined {
  return template.every((part) => typeof part === "string") ? template.join("") : undefined;
}

const fullPath = (path: string): PathModifier => ({ type: "ReplaceFullPath", replaceFullPath: path });
const newPrefix = (path: string): PathModifier => ({ type: "ReplacePrefixMatch", replacePrefixMatch: path });

/** For a fixed path, or one that ends in the rest of the route's path. `encode` is for a template that is decoded. */
export function pathChangeOf(
  template: Template,
  { match: { path } }: Route,
  encode = encoded,
): PathModifier | undefined {
  const fixed = textOf(template);
  if (fixed !== undefined) return fixed.startsWith("/") ? fullPath(encode(fixed)) : undefined;
  const [start, last] = [textOf(template.slice(0, -1)), template.at(-1)];
  const idiom = path.type === "regex" ? idiomOf(path.value) : undefined;
  if (start === undefined || !isCapture(last) || last.capture !== idiom?.rest) return undefined;
  // `/(.*)` to `/app$1` would join two segments, which no replacement of a prefix does.
  if (start.endsWith("/") ? !idiom.slashless && start !== "/" : idiom.slashless) return undefined;
  return newPrefix(encode(withoutTrailingSlash(start || "/")));
}

/** `"unchanged"` if no path of the route has the prefix. Undefined if only some have it. */
export function strippedOf(prefix: string, route: Route): PathModifier | "unchanged" | undefined {
  const [match, start] = [plainMatchOf(route), encoded(prefix)];
  if (!match) return undefined;
  if (`${match.value}/`.startsWith(`${start}/`))
    return (match.type === "Exact" ? fullPath : newPrefix)(match.value.slice(start.length) || "/");
  const isAbove = match.type === "PathPrefix" && (match.value === "/" || start.startsWith(`${match.value}/`));
  return isAbove ? undefined : "unchanged";
}

const ORIGIN = /^(?:(https?|<scheme>):\/\/(<host(?:Header)?>|[a-z0-9][-a-z0-9.]*)(?::(\d{1,5})|<portSuffix>)?)?$/i;
const STATUSES = [301, 302, 303, 307, 308];

export interface Redirect {
  scheme?: string;
  hostname?: string;
  port?: number;
  path?: PathModifier;
  statusCode: number;
}

export function redirectOf({ status, location }: Omit<Filter<"redirect">, "type">, route: Route): Redirect | undefined {
  const { origin, rest } = splitOrigin(location);
  const [matched, scheme, host, port] = ORIGIN.exec(describeTemplate(origin)) ?? [];
  if (matched === undefined || !STATUSES.includes(status)) return undefined;
  const fixed = (part: string | undefined): string | undefined =>
    part?.startsWith("<") ? undefined : part?.toLowerCase();
  const target = { scheme: fixed(scheme), hostname: fixed(host), port: Number(port) || undefined, statusCode: status };
  if (rest.length === 1 && rest.every((part) => isVariable(part, "requestUri"))) return target;
  // A redirect keeps the request's query, and cannot give another.
  const parts = rest.filter((part) => !isVariable(part, "prefixedQuery"));
  if (parts.some((part) => typeof part === "string" && /[?#]/.test(part))) return undefined;
  const path = pathChangeOf(parts.length > 0 ? parts : ["/"], route, String);
  return path && { ...target, path };
}

/** Cuts a location where its path begins. */
function splitOrigin(location: Template): { origin: Template; rest: Template } {
  const parts = location.flatMap(
    (part): Template => (typeof part === "string" ? part.split(/(:\/\/)|(?<![:/])(?=\/)/).filter(Boolean) : [part]),
  );
  const at = parts.findIndex((part) =>
    typeof part === "string" ? part.startsWith("/") : !isVariable(part, "scheme", "host", "hostHeader", "portSuffix"),
  );
  return at < 0 ? { origin: parts, rest: [] } : { origin: parts.slice(0, at), rest: parts.slice(at) };
}
