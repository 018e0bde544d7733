// Caddy replaces `{file./path}` with that file's content, and `{env.NAME}` with that variable, in most of its fields.
// This pass keeps a published config from reading either. It refuses every placeholder that is not listed, and
// rewrites the few forms in which Caddy would go on to expand the result, which may be a request's own text.
import { hash } from "node:crypto";
import type { ConfigDocument } from "../../../shared/protocol/document.ts";
import { type Json, notAllowed } from "./allowed-modules.ts";
import { DOCUMENT, HANDLERS, PATTERN, PLACEHOLDERS, ROUTE, type Rule } from "./allowed-placeholders.ts";

const NAME = "[-\\w.]+";
const LISTED = `(?:${PLACEHOLDERS.map((name) => name.replaceAll(".", "\\.").replace("*", NAME)).join("|")})`;
/**
 * Matches an opening brace that is not escaped and starts no listed placeholder. A listed placeholder holds no brace or
 * backslash, so another cannot be nested in it. As in Caddy, a backslash always escapes the brace after it, even if
 * another backslash comes before.
 */
const UNLISTED = new RegExp(`(?<!\\\\)\\{(?!${LISTED}\\})[^}]*\\}?`);
const ONE_PLACEHOLDER = new RegExp(`^\\{${LISTED}\\}$`);
const BARE_NAME = new RegExp(`^${NAME}$`);

/** Throws if the document could read a file or the environment. Forms that can be made safe are changed in place. */
export function confinePlaceholders(document: ConfigDocument): void {
  confine(document, DOCUMENT, "document");
}

/** The same, for a list of routes. Returns the list. */
export function confineRoutes(routes: unknown): unknown {
  return confine(routes, ROUTE, "routes");
}

/** Checks a value against its rule, and returns it or its safe replacement. */
function confine(value: unknown, rule: Rule | undefined, field: string): unknown {
  if (rule === "checked apart") return value;
  if (typeof value === "string") return value.includes("{") ? confineText(value, rule, field) : value;
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) value[index] = confine(value[index], rule, field);
    return rule === "handler" ? value.flat() : value;
  }
  if (rule === "handler") return confineHandler(value as Json);
  if (rule === "headers") return confineFields(value as Json, { "*": "expanded" }, ONE_PLACEHOLDER);
  if (rule === "variables") return confineVariables(value as Json, "expanded", field);
  if (rule === "variable patterns") return confineVariables(value as Json, PATTERN, field);
  return confineFields(value as Json, typeof rule === "object" ? rule : {});
}

function confineFields(object: Json, rules: Record<string, Rule>, allowedKey?: RegExp): Json {
  for (const field of Object.keys(object)) {
    // Caddy expands the names of headers and variables, so only an `allowedKey` may hold a brace. It also cuts `"@id": …`
    // out of the JSON text before parsing, even from the end of a longer key. After such a cut, a string could be parsed
    // as fields.
    if ((field.includes("{") && !allowedKey?.test(field)) || field.endsWith("@id"))
      throw notAllowed(`the key ${JSON.stringify(field)}`);
    object[field] = confine(object[field], Object.hasOwn(rules, field) ? rules[field] : rules["*"], field);
  }
  return object;
}

function confineText(text: string, rule: Rule | undefined, field: string): string {
  if (rule === "verbatim") return text;
  if (rule !== "expanded" && rule !== "uri") throw notAllowed(`a brace in "${field}": ${JSON.stringify(text)}`);
  const [unlisted] = UNLISTED.exec(text) ?? [];
  if (unlisted) throw notAllowed(`in "${field}" the placeholder ${unlisted}`);
  return rule === "uri" ? withOwnQuery(text) : text;
}

/** Returns the handler, or the handlers that take its place. */
function confineHandler(handler: Json): Json | Json[] {
  const name = String(handler.handler);
  confine(handler, Object.hasOwn(HANDLERS, name) ? HANDLERS[name] : undefined, name);
  return name === "reverse_proxy" ? withNumericPort(handler) : handler;
}

/**
 * The `vars` and `vars_regexp` matchers. If a key is a variable's bare name, some releases of Caddy expand the
 * variable's value. None does if the key is the variable's placeholder, so bare names are rewritten to that.
 */
function confineVariables(matcher: Json, rule: Rule, field: string): Json {
  const entries = Object.entries(matcher).map(([key, value]) => {
    const placeholder = BARE_NAME.test(key) ? `{http.vars.${key}}` : key;
    if (!ONE_PLACEHOLDER.test(placeholder)) throw notAllowed(`in "${field}" the key ${JSON.stringify(key)}`);
    return [placeholder, confine(value, rule, field)];
  });
  return Object.fromEntries(entries);
}

/**
 * If a rewrite has no query and its path expands to text with a `?`, Caddy takes the rest as the query and expands it
 * again. So the rewrite gets a query that changes nothing: the request's own, or `&`, which Caddy reads as empty.
 */
function withOwnQuery(uri: string): string {
  const [, path = "", query, fragment = ""] = /^([^?#]*)(?:\?([^#]*))?(.*)$/s.exec(uri) ?? [];
  if (query || !path.includes("{")) return uri;
  return `${path}?${query === undefined ? "{http.request.uri.query}" : "&"}${fragment}`;
}

/**
 * Caddy expands the port of dynamic upstreams, joins it to each address, and expands the result again to dial it. So
 * the port goes through a map that lets only digits pass. The map's placeholder is not on the allowed list, so a
 * published config cannot define it first.
 */
function withNumericPort(proxy: Json): Json | Json[] {
  const dynamic = proxy.dynamic_upstreams as Json | null | undefined;
  const source = dynamic?.port;
  if (typeof source !== "string" || !source.includes("{")) return proxy;
  const port = `{sidecar.port.${hash("sha256", source).slice(0, 16)}}`;
  const mappings = [{ input_regexp: "^\\d+$", outputs: ["$0"] }];
  return [
    { handler: "map", source, destinations: [port], mappings },
    { ...proxy, dynamic_upstreams: { ...dynamic, port } },
  ];
}
