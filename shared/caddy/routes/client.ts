import {
  requestFieldsIn,
  type Template,
  type TemplatePart,
  usesVariable,
  type Variable,
} from "../../model/template.ts";
import type { Options } from "../../options/options.ts";
import { PORT_VARIABLES } from "../../protocol/ports.ts";
import { placeholderOf } from "./captures.ts";
import {
  always,
  type CaddyRoute,
  define,
  equals,
  type Handler,
  literal,
  type Mapping,
  type Matcher,
  when,
} from "./json.ts";
import { HOST, ROW } from "./row.ts";

/** The scheme that the client used, which a load balancer may have changed on the way. */
export const SCHEME = "{client.scheme}";
export const PORT = "{client.port}";
const REQUEST_ID = "{client.request_id}";
const STATED_SCHEME = "{http.vars.stated_scheme}";
/** With a header's name after it: the variable that has it from the authentication service's answer. */
export const AUTH_HEADER = "auth_header_";
/** The name of the matcher whose groups a rule's templates read. */
export const GROUPS = "rule";
export const TRUSTED = "{http.vars.trusted_proxy}";

export const PLACEHOLDERS: Record<Variable, string> = {
  scheme: SCHEME,
  host: HOST,
  hostHeader: "{http.request.hostport}",
  publicPort: PORT,
  portSuffix: "{client.port_suffix}",
  method: "{http.request.method}",
  requestUri: "{http.request.uri}",
  escapedRequestUri: "{http.request.uri_escaped}",
  path: "{http.request.uri.path}",
  query: "{http.request.uri.query}",
  prefixedQuery: "{http.request.uri.prefixed_query}",
  clientAddress: "{http.vars.client_ip}",
  requestId: REQUEST_ID,
  time: "{client.time}",
  namespace: ROW.namespace,
  objectName: ROW.ingress,
  service: ROW.service,
  // The row has no column for it, so `RowData` makes it a value.
  servicePort: "",
};

const SOURCES = {
  header: "http.request.header.",
  cookie: "http.request.cookie.",
  query: "http.request.uri.query.",
  auth: `http.vars.${AUTH_HEADER}`,
};

/** A template for a field in which Caddy expands placeholders once. If it has captures, it comes from `RowData`. */
export function expand(template: Template, text: (text: string) => string = literal): string {
  const expandPart = (part: TemplatePart): string => {
    if (typeof part === "string") return text(part);
    if ("variable" in part) return PLACEHOLDERS[part.variable];
    if ("group" in part) return `{http.regexp.${GROUPS}.${part.group}}`;
    return "capture" in part ? placeholderOf(part) : `{${SOURCES[part.from]}${part.name}}`;
  };
  return template.map(expandPart).join("");
}

/**
 * Defines what only some templates need, for those in `users`: the time, and an empty value for each cookie that the
 * request lacks, whose placeholder Caddy would leave in the text.
 */
export function templateInputs(users: object[]): CaddyRoute[] {
  const cookies = requestFieldsIn(users).filter(({ from }) => from === "cookie");
  const handlers = [...new Set(cookies.map((cookie) => expand([cookie])))].map((name) => define(name, "", [], ""));
  if (usesVariable(users, "time")) {
    const seconds: Mapping = { input_regexp: "^(\\d+)(\\d{3})$", outputs: ["$1.$2"] };
    handlers.push(define(PLACEHOLDERS.time, "{time.now.unix_ms}", [seconds], ""));
  }
  return handlers.map((handler) => always(handler));
}

/** Defines the placeholders for the client's scheme, port and request id, and adds HSTS. */
export function clientRoutes(options: Options, isFurtherPort: boolean): CaddyRoute[] {
  const given = "{http.request.header.X-Request-Id}";
  const requestId = define(REQUEST_ID, given, [{ input: "", outputs: ["{http.request.uuid}"] }], given);
  // A further port has only one scheme, whichever port the client dialled.
  const scheme = schemeOf(isFurtherPort ? { ...options, proxyProtocol: false } : options);
  return [always(scheme, isFurtherPort ? FURTHER_PORT : portOf(options), requestId), ...hstsRoutes(options, false)];
}

/** Sets the header at once, for Caddy's own answers, or else `deferred`, to replace a backend's. */
export function hstsRoutes(options: Options, deferred: boolean): CaddyRoute[] {
  if (!options.hsts) return [];
  const parts = [options.hstsIncludeSubdomains && "includeSubDomains", options.hstsPreload && "preload"];
  const set = { "Strict-Transport-Security": [[`max-age=${options.hstsMaxAge}`, ...parts.filter(Boolean)].join("; ")] };
  return [when(equals(SCHEME, "https"), { handler: "headers", response: { set, deferred } })];
}

function schemeOf({ assumeHttps, trustedProxies, proxyProtocol, publicHttpsPort }: Options): Handler {
  const own = assumeHttps ? "https" : "{http.request.scheme}";
  if (trustedProxies.length === 0 && !proxyProtocol) return define(SCHEME, "", [], own);
  // Of several `X-Forwarded-Proto` values the last counts: it is the nearest proxy's. With the PROXY protocol, the
  // local port is the port that the client dialled.
  const mappings: Mapping[] = [
    { input_regexp: "(?i)^\\d* true (.*,)? *(https|wss) *$", outputs: ["https"] },
    { input_regexp: "(?i)^\\d* true (.*,)? *(http|ws) *$", outputs: ["http"] },
    ...(proxyProtocol ? [{ input_regexp: `^${publicHttpsPort} `, outputs: ["https"] } satisfies Mapping] : []),
  ];
  return define(SCHEME, `{http.request.local.port} ${TRUSTED} {http.request.header.X-Forwarded-Proto}`, mappings, own);
}

function portOf({ trustedProxies, publicHttpPort, publicHttpsPort }: Options): Handler {
  const [http, https] = [String(publicHttpPort), String(publicHttpsPort)];
  if (trustedProxies.length === 0) return define(PORT, SCHEME, [{ input: "https", outputs: [https] }], http);
  const mappings: Mapping[] = [
    { input_regexp: "^\\w+ true (\\d{1,5})$", outputs: ["$1"] },
    { input_regexp: "^https ", outputs: [https] },
  ];
  return define(PORT, `${SCHEME} ${TRUSTED} {http.request.header.X-Forwarded-Port}`, mappings, http);
}

/** If a trusted proxy has changed the scheme and names no port, the client used that scheme's usual one. */
const FURTHER_PORT = define(
  PORT,
  `${SCHEME} {http.request.scheme} ${TRUSTED} {http.request.header.X-Forwarded-Port}`,
  [
    { input_regexp: "^\\w+ \\w+ true (\\d{1,5})$", outputs: ["$1"] },
    { input_regexp: "^https http ", outputs: ["443"] },
    { input_regexp: "^http https ", outputs: ["80"] },
  ],
  `{http.vars.${PORT_VARIABLES.public}}`,
);

/**
 * The headers that tell a backend about the client. They are set inside the proxy, after it has dropped the ones that
 * a client names in `Connection`. Where no proxy stands before Caddy, its own `X-Forwarded-For`, `-Host` and `-Proto`
 * are true. `keepChain` is for a route with the filter `trustProxies`, which also sets `STATED_SCHEME`.
 */
export function clientHeaders(
  options: Options,
  keepChain = false,
): { set: Record<string, string[]>; delete: string[] } {
  const set: Record<string, string[]> = {
    "X-Real-Ip": [PLACEHOLDERS.clientAddress],
    "X-Forwarded-Port": [PORT],
    "X-Request-Id": [REQUEST_ID],
  };
  const trusting = options.trustedProxies.length > 0;
  // A load balancer appends to what the client sent, so all but the address that Caddy picked may be forged.
  if (trusting && !keepChain) set["X-Forwarded-For"] = [PLACEHOLDERS.clientAddress];
  if (options.assumeHttps || (!keepChain && (trusting || options.proxyProtocol))) set["X-Forwarded-Proto"] = [SCHEME];
  else if (options.proxyProtocol) set["X-Forwarded-Proto"] = [STATED_SCHEME];
  if (options.nginxClasses.length > 0) {
    // Backends of ingress-nginx may read these instead, and some prefer them, so they must not contradict that header.
    const scheme = keepChain && !options.assumeHttps ? STATED_SCHEME : SCHEME;
    Object.assign(set, { "X-Forwarded-Scheme": [scheme], "X-Scheme": [scheme] });
  }
  return { set, delete: ["Forwarded"] };
}

/** Defines the variable `portSuffix`: a colon and the public port, or empty for the scheme's default port. */
export function portSuffix(): Handler {
  const usual = ["http:80", "https:443"].map((input): Mapping => ({ input, outputs: [""] }));
  return define(PLACEHOLDERS.portSuffix, `${SCHEME}:${PORT}`, usual, `:${PORT}`);
}

/** A proxy may state an IPv4 client as `::ffff:192.0.2.1`, which Caddy does not find in an IPv4 range. */
export function withMappedForm(range: string): string[] {
  const [address = "", bits] = range.split("/");
  return address.includes(":") ? [range] : [range, `::ffff:${address}/${Number(bits) + 96}`];
}

/** Matches the clients that a list refuses, however a trusted proxy writes their addresses. */
export function isRefusedBy(ranges: string[], { trustedProxies }: Options): Matcher {
  return { client_ip: { ranges: trustedProxies.length > 0 ? ranges.flatMap(withMappedForm) : ranges } };
}
