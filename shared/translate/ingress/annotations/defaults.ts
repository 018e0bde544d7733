import { LIMIT_SYNONYMS } from "./rate-limits.ts";
import { readAnnotations } from "./read.ts";
import { NGINX, wholeKey } from "./table.ts";

/** The options that act as annotations on every Ingress. */
export interface DefaultOptions {
  annotationDefaults: Record<string, string>;
  globalAuth: Record<string, string>;
  allowlistSourceRange: string[];
  denylistSourceRange: string[];
}

export function asAnnotations(entries: Record<string, string>, start = ""): Record<string, string> {
  return Object.fromEntries(Object.entries(entries).map(([name, text]) => [wholeKey(start + name), text]));
}

const parsed = new WeakMap<object, Map<string, unknown>>();

function valuesOf(entries: Record<string, string>, start?: string): Map<string, unknown> {
  const values = parsed.get(entries) ?? readAnnotations(asAnnotations(entries, start), []).values;
  parsed.set(entries, values);
  return values;
}

const ALLOW = `${NGINX}allowlist-source-range`;

/** The values that an Ingress inherits, given its own. Global authentication applies whole or not at all. */
export function defaultsOf(options: DefaultOptions, own: Map<string, unknown>): Map<string, unknown> {
  const values = new Map(valuesOf(options.annotationDefaults));
  if (options.allowlistSourceRange.length > 0) values.set(ALLOW, options.allowlistSourceRange);
  if (options.denylistSourceRange.length > 0) values.set(`${NGINX}denylist-source-range`, options.denylistSourceRange);
  if (own.has(`${NGINX}whitelist-source-range`)) values.delete(ALLOW);
  for (const keys of LIMIT_SYNONYMS) if (keys.some((key) => own.has(key))) for (const key of keys) values.delete(key);
  const wanted = own.get(`${NGINX}enable-global-auth`) ?? values.get(`${NGINX}enable-global-auth`) ?? true;
  if (!wanted || own.has(`${NGINX}auth-url`)) return values;
  return new Map([...values, ...valuesOf(options.globalAuth, "auth-")]);
}
