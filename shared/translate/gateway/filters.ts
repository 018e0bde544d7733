// Turns the filters and timeouts of a rule or a backend into the model's. One that cannot be honoured throws.
import type { HeaderModifier, HttpRule, NamedValue, PathModifier, RouteFilter } from "../../kube/gateway-rules.ts";
import type { HeaderChanges, ListenerFilter, PathChange } from "../../model/listener-routes.ts";
import { parseHost } from "../../options/addresses.ts";
import { editableHeaderFault } from "../../options/headers.ts";
import { quoted } from "./conditions.ts";
import { Unsupported } from "./matches.ts";

const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
const TOKEN = /^[-\w!#$%&'*+.^`|~]+$/;
const ORIGIN = /^(\*|https?:\/\/(\*|(\*\.)?[-a-z0-9]+(\.[-a-z0-9]+)*)(:\d{1,5})?)$/;
const UNIT_MS: Record<string, number> = { h: 3_600_000, m: 60_000, s: 1000, ms: 1 };

/** By type: what a filter becomes. Undefined if the field that goes with its type is missing. */
const LOWERINGS: Record<string, (filter: RouteFilter) => ListenerFilter[] | undefined> = {
  RequestHeaderModifier: ({ requestHeaderModifier: it }) => it && [{ type: "requestHeaders", ...changesOf(it) }],
  ResponseHeaderModifier: ({ responseHeaderModifier: it }) => it && [{ type: "responseHeaders", ...changesOf(it) }],
  RequestRedirect: ({ requestRedirect: it }) => it && [redirectOf(it)],
  URLRewrite: ({ urlRewrite: it }) =>
    it && [
      ...(it.hostname
        ? [{ type: "requestHeaders" as const, set: [{ name: "Host", value: hostOf(it.hostname) }] }]
        : []),
      ...(it.path ? [{ type: "rewrite" as const, path: pathChangeOf(it.path) }] : []),
    ],
  CORS: ({ cors }) => cors && [corsOf(cors)],
};

export function lowerFilters(filters: RouteFilter[] = []): ListenerFilter[] {
  const types = filters.map(({ type }) => type);
  const lowered = filters.flatMap((filter, index) => {
    const result = Object.hasOwn(LOWERINGS, filter.type) ? LOWERINGS[filter.type]?.(filter) : undefined;
    if (!result) throw new Unsupported(`has a filter of the type ${quoted(filter.type)}, which is not supported`);
    if (types.indexOf(filter.type) < index)
      throw new Unsupported(`has two ${filter.type} filters`, "IncompatibleFilters");
    return result;
  });
  refuseRedirectWithRewrite(filters);
  return lowered.reduce(withFilter, []);
}

/** `filters` are all that one request passes. */
export function refuseRedirectWithRewrite(filters: RouteFilter[]): void {
  const types = filters.map(({ type }) => type);
  if (types.includes("RequestRedirect") && types.includes("URLRewrite")) {
    throw new Unsupported("has both a redirect and a rewrite", "IncompatibleFilters");
  }
}

/** Adds a filter. Where two edit the request's headers, the later has the last word on the names that it sets. */
export function withFilter(filters: readonly ListenerFilter[], next: ListenerFilter): ListenerFilter[] {
  const first = filters.find((filter) => filter.type === "requestHeaders");
  if (!first || next.type !== "requestHeaders") return [...filters, next];
  const replaced = [...(next.set ?? []).map(({ name }) => name), ...(next.remove ?? [])].map((it) => it.toLowerCase());
  const kept = (list: NamedValue[] = []): NamedValue[] =>
    list.filter(({ name }) => !replaced.includes(name.toLowerCase()));
  const merged = {
    type: next.type,
    set: [...kept(first.set), ...(next.set ?? [])],
    add: [...kept(first.add), ...(next.add ?? [])],
    remove: [...(first.remove ?? []), ...(next.remove ?? [])],
  };
  return filters.map((filter) => (filter === first ? merged : filter));
}

/** A request is sent to a backend once, so the shorter of the two limits is the only one that can run out. */
export function lowerTimeouts({ request, backendRequest }: HttpRule["timeouts"] = {}): ListenerFilter[] {
  const limits = [request, backendRequest].map((text) => millisecondsOf(text ?? "0s")).filter((limit) => limit > 0);
  return limits.length > 0 ? [{ type: "timeout", milliseconds: Math.min(...limits) }] : [];
}

export function replacesPrefix(filter: ListenerFilter): boolean {
  return "path" in filter && filter.path?.replace === "prefix";
}

function millisecondsOf(text: string): number {
  if (!/^(\d{1,5}(h|ms|m|s)){1,4}$/.test(text)) throw new Unsupported(`has the timeout ${quoted(text)}`);
  return text
    .matchAll(/(\d+)(\D+)/g)
    .reduce((sum, [, count, unit = ""]) => sum + Number(count) * (UNIT_MS[unit] ?? 0), 0);
}

function changesOf({ set = [], add = [], remove = [] }: HeaderModifier): HeaderChanges {
  for (const name of [...[...set, ...add].map((it) => it.name), ...remove]) {
    const fault = editableHeaderFault(name);
    if (fault) throw new Unsupported(`edits ${quoted(name)}, which is not ${fault}`);
  }
  return { set: valuesOf(set), add: valuesOf(add), remove };
}

/** Of several entries for one name, only the first counts. No message quotes a value, which may be a token. */
function valuesOf(entries: NamedValue[]): NamedValue[] {
  const groups = Map.groupBy(entries, ({ name }) => name.toLowerCase());
  return Array.from(groups.values(), ([first]) => {
    const [name, value] = [first?.name ?? "", first?.value.trim() ?? ""];
    if (/[^\P{Cc}\t]/u.test(value)) throw new Unsupported(`gives ${name} a line break or a control character`);
    return { name, value };
  });
}

function redirectOf(written: NonNullable<RouteFilter["requestRedirect"]>): ListenerFilter {
  const { scheme, hostname, port, path, statusCode: status = 302 } = written;
  if (!REDIRECT_STATUSES.includes(status)) throw new Unsupported(`redirects with the status ${status}`);
  if (scheme !== undefined && scheme !== "http" && scheme !== "https") {
    throw new Unsupported(`redirects to the scheme ${quoted(scheme)}`);
  }
  const host = hostname ? hostOf(hostname) : undefined;
  return { type: "redirect", status, scheme, host, port, path: path && pathChangeOf(path) };
}

/** Unlike a route's hostname, this may be an IP address. */
function hostOf(text: string): string {
  const host = /^\d+(\.\d+){3}$/.test(text) ? text : parseHost(text);
  if (!host || host.startsWith("*")) throw new Unsupported(`has a filter with the hostname ${quoted(text)}`);
  return host;
}

function pathChangeOf({ type, replaceFullPath, replacePrefixMatch }: PathModifier): PathChange {
  const value = { ReplaceFullPath: replaceFullPath, ReplacePrefixMatch: replacePrefixMatch }[type];
  if (typeof value !== "string") throw new Unsupported(`changes the path in the way ${quoted(type)}`);
  if (/[\p{Cc}?#]/u.test(value))
    throw new Unsupported(`changes the path to ${quoted(value)}, which is not only a path`);
  return { replace: type === "ReplaceFullPath" ? "whole" : "prefix", value: value.replace(/^(?=[^/])/, "/") };
}

function corsOf(written: NonNullable<RouteFilter["cors"]>): ListenerFilter {
  const { allowMethods: methods = [], allowHeaders: headers = [], exposeHeaders = [], maxAge = 5 } = written;
  // Browsers leave the scheme's own port out of an origin.
  const origins = (written.allowOrigins ?? []).map((it) =>
    it.toLowerCase().replace(/^(http:.*):80$|^(https:.*):443$/, "$1$2"),
  );
  const wrong =
    origins.find((it) => !ORIGIN.test(it)) ?? [...methods, ...headers, ...exposeHeaders].find((it) => !TOKEN.test(it));
  if (wrong !== undefined) throw new Unsupported(`has ${quoted(wrong)} in its CORS filter`);
  return {
    type: "cors",
    origins,
    methods,
    headers,
    exposeHeaders,
    credentials: written.allowCredentials === true,
    maxAge,
  };
}
