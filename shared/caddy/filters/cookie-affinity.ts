import { literalPrefix } from "../../model/expressions.ts";
import type { Filter } from "../../model/filters.ts";
import type { PathMatch, Route } from "../../model/route.ts";
import { PLACEHOLDERS, SCHEME } from "../routes/client.ts";
import { addIfForgotten, watchInterim } from "../routes/interim.ts";
import {
  always,
  type CaddyRoute,
  define,
  equals,
  type Handler,
  literal,
  matches,
  quoteRegex,
  requestHeaders,
  when,
} from "../routes/json.ts";
import type { ProxyPlan } from "../routes/plan.ts";
import type { RowData } from "../routes/row-data.ts";
import { BY_HASH, HASH_HEADER } from "./hash-affinity.ts";

/** "; Secure" if the client used HTTPS, and otherwise empty. */
const SECURE = "{client.secure}";

/** `routePath` is the placeholder of the path that the cookie has by default. */
type Cookie = Filter<"cookieAffinity"> & { routePath?: string };

export function split(cookie: Cookie, row: RowData, { match }: Route): Cookie {
  return cookie.path ? cookie : { ...cookie, routePath: row.value(cookiePathOf(match.path)) };
}

export function routes(cookie: Cookie): CaddyRoute[] {
  return [attributesRoute(cookie), ...seedRoutes(cookie.name)];
}

export function proxy({ name }: Cookie, plan: ProxyPlan): void {
  plan.selection = { policy: "cookie", name, fallback: BY_HASH };
  plan.deleteHeaders.push(HASH_HEADER);
}

/** The cookie's default path: as much of the route's path as a row can hold and a browser will match. */
function cookiePathOf({ type, value: path }: PathMatch): string {
  const start = type === "regex" ? literalPrefix(path) : (/^[-\w/~.:@=,+]*/.exec(path)?.[0] ?? "");
  const whole = /^($|\$|\(\/)/.test(path.slice(start.length));
  const safe = whole ? start : start.slice(0, start.lastIndexOf("/"));
  return safe.startsWith("/") && !safe.includes("//") ? safe : "/";
}

export function attributesOf(
  { path, routePath, domain, sameSite, secure, maxAge }: Cookie,
  text: (text: string) => string,
): string {
  const optional = [
    domain && `Domain=${domain}`,
    maxAge && `Max-Age=${maxAge}`,
    secure && "Secure",
    sameSite && `SameSite=${sameSite}`,
  ];
  return [`Path=${path ? text(path) : routePath}`, "HttpOnly", ...optional.filter(Boolean)].join("; ");
}

/**
 * Caddy's cookie policy has no settings for the cookie's attributes, so they are put in afterwards. The defaults differ
 * between versions, and lack `Secure` where a load balancer has ended TLS.
 */
function attributesRoute(cookie: Cookie): CaddyRoute {
  const attributes = attributesOf(cookie, (path) => literal(path).replaceAll("$", "$$$$"));
  const edit = {
    search_regexp: `^(${quoteRegex(cookie.name)}=[-0-9a-f]+); Path=/(; HttpOnly)?(; Secure)?(; SameSite=\\w+)?$`,
    replace: `$1${cookie.secure ? "" : SECURE}; ${attributes}`,
  };
  const secure = define(SECURE, SCHEME, [{ input: "https", outputs: ["; Secure"] }], "");
  return always(secure, { handler: "headers", response: { deferred: true, replace: { "Set-Cookie": [edit] } } });
}

/**
 * After an interim answer Caddy forgets its own cookie (see interim.ts), and no placeholder holds that cookie's value.
 * So a client's first pod is picked by the hash of a random seed. If the cookie is lost, the seed is sent in its place,
 * and picks the same pod again. A seed has hyphens, and Caddy's value has none.
 */
function seedRoutes(name: string): CaddyRoute[] {
  const [had, seed, witness] = [`{http.request.cookie.${name}}`, "{http.request.uuid}", "X-Forecaddie-Affinity"];
  const hashBy = (text: string): Handler => requestHeaders({ set: { [HASH_HEADER]: [text] } });
  const standIn = addIfForgotten(witness, `${name}=${seed}; Path=/${SECURE}`);
  return [
    when(equals(had, ""), hashBy(seed), watchInterim(witness), standIn),
    when(matches(had, "-"), hashBy(had)),
    // All clients of a pod have the same cookie. Adding the address spreads them over the other pods when theirs goes.
    when(matches(had, "^[^-]+$"), hashBy(`${had} ${PLACEHOLDERS.clientAddress}`)),
  ];
}
