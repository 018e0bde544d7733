// The checks that look at several of an Ingress's annotations together. Each one amends the values and the findings.

import type { Finding } from "../../../model/verdict.ts";
import { hyphenated } from "../../../options/headers.ts";
import { LIMITS } from "../limits.ts";
import { LIMIT_KEYS, LIMIT_SYNONYMS } from "./rate-limits.ts";
import type { ReadAnnotations } from "./read.ts";
import { isNo } from "./salvage.ts";
import { annotationTable, CADDY, NGINX } from "./table.ts";

export function amend({ findings }: ReadAnnotations, key: string, change: Partial<Finding>): void {
  const finding = findings.get(key);
  if (finding) findings.set(key, { ...finding, ...change });
}

export function reject(read: ReadAnnotations, key: string, change: Partial<Finding>): void {
  if (read.values.delete(key)) amend(read, key, change);
}

/** Pairs of annotations that set the same thing. The first of a pair wins. */
const RIVALS = [
  [`${NGINX}allowlist-source-range`, `${NGINX}whitelist-source-range`],
  [`${NGINX}rewrite-target`, `${CADDY}rewrite-to`],
  [`${NGINX}backend-protocol`, `${CADDY}backend-protocol`],
  ...LIMIT_SYNONYMS.flatMap((keys) =>
    keys.flatMap((key, at) => keys.slice(at + 1).map((next) => [key, next] as const)),
  ),
] as const;

export function checkCombinations(read: ReadAnnotations, annotations: Record<string, string>): void {
  const { values } = read;
  for (const [winner, loser] of RIVALS) {
    if (!values.has(winner) || annotations[winner]?.toLowerCase() === annotations[loser]?.toLowerCase()) continue;
    reject(read, loser, { outcome: "unused", message: `"${winner}" takes its place.`, guard: false });
  }
  const redirects = [`${CADDY}permanent-redirect`, `${CADDY}temporal-redirect`];
  if (redirects.every((key) => values.has(key))) {
    const message = "An Ingress cannot have both permanent-redirect and temporal-redirect: remove one.";
    for (const key of redirects) reject(read, key, { outcome: "invalid", message });
  }
  for (const key of [...redirects, `${CADDY}rewrite-to`, `${CADDY}rewrite-strip-prefix`]) {
    if (!values.has(key) || !/\{[\w.-]+\}/.test(annotations[key] ?? "")) continue;
    const message = `Its braces are text, not a Caddy placeholder. The annotations under ${NGINX} take variables such as $request_uri.`;
    amend(read, key, { outcome: "differs", message, notable: true });
  }
  checkPassthrough(read);
  const method = values.get(`${NGINX}auth-method`) ?? "GET";
  if (method !== "GET" && method !== "HEAD") {
    const message = `A request that has a body is checked with GET, not ${method}: Caddy would give the body away otherwise.`;
    amend(read, `${NGINX}auth-method`, { message, notable: true });
  }
}

function checkPassthrough(read: ReadAnnotations): void {
  const key = `${NGINX}ssl-passthrough`;
  const protocol = read.values.get(`${NGINX}backend-protocol`) ?? read.values.get(`${CADDY}backend-protocol`);
  if (read.values.get(key) === false) amend(read, key, { outcome: "same", message: "", guard: false });
  else if (/^(https|grpcs)$/i.test(String(protocol))) amend(read, key, { notable: read.values.has(key) });
  else {
    const message = `Stock Caddy cannot pass TLS through. To have it encrypt again, give the host a certificate and set ${NGINX}backend-protocol to HTTPS; or use a Service of type LoadBalancer.`;
    reject(read, key, { outcome: "unsupported", message });
  }
}

/** Drops each annotation that lacks the one it `needs`. If that one is off or invalid, no further Warning is raised. */
export function dropUnused(read: ReadAnnotations): void {
  const present = new Map(read.values);
  for (const [key, value] of present) {
    const needs = annotationTable.get(key)?.needs;
    const companion = (key.startsWith(CADDY) ? CADDY : NGINX) + needs;
    if (!needs || present.get(companion)) continue;
    const explained = present.get(companion) === false || read.findings.get(companion)?.outcome === "invalid";
    const idle = explained || value === "off" || value === false;
    const message = `It needs "${companion}".`;
    reject(read, key, idle ? { outcome: "inert", message } : { outcome: "unused", message });
  }
}

/** Gives safe values to invalid annotations, and to a misspelt `cors-allow-…`, whose default would allow more. */
export function salvageInvalid(read: ReadAnnotations, annotations: Record<string, string>): void {
  for (const [key, { outcome, message, meant }] of read.findings) {
    const target = outcome === "invalid" ? key : meant?.startsWith(`${NGINX}cors-allow-`) && meant;
    if (!target || read.values.has(target)) continue;
    const text = (annotations[key] ?? "").trim();
    const salvage = annotationTable.get(target)?.salvage?.(text.length > LIMITS.annotationCharacters ? "" : text);
    if (!salvage) continue;
    read.values.set(target, salvage.value);
    amend(read, key, { message: `${message} ${salvage.effect}` });
  }
}

/** These annotations have no safe stand-in, so the routes close if one is invalid. */
export function markAsGuards(read: ReadAnnotations, annotations: Record<string, string>): void {
  // If this annotation were ignored, the backend's certificate would be verified against the public CAs instead.
  const verifies =
    read.values.get(`${NGINX}proxy-ssl-verify`) ?? read.values.get(`${CADDY}insecure-skip-verify`) === false;
  if (verifies) amend(read, `${NGINX}proxy-ssl-secret`, { guard: true });
  // If `canary` were ignored, the Ingress would be served on its own, without the main Ingress's guards.
  if (!isNo(annotations[`${NGINX}canary`]?.trim() ?? "")) amend(read, `${NGINX}canary`, { guard: true });
  for (const key of LIMIT_KEYS) if (read.findings.get(key)?.outcome === "invalid") amend(read, key, { guard: true });
}

/** The sidecar of chart 0.1 has no limiter. */
export function postponeLimits(read: ReadAnnotations): void {
  const message = "Rate limits take effect once the cluster's chart is upgraded.";
  for (const key of LIMIT_KEYS) if (read.values.get(key)) reject(read, key, { outcome: "unused", message });
}

/** Warns if `canary-by-header` names a header that is dropped before the canary's rule can read it. */
export function checkCanaryHeader(read: ReadAnnotations, underscoreHeaders: string[]): void {
  const key = `${NGINX}canary-by-header`;
  const name = (read.values.get(key) as string | undefined)?.toLowerCase();
  if (!name || name === hyphenated(name) || underscoreHeaders.some((other) => other.toLowerCase() === name)) return;
  const message = "Headers with an underscore or a dot are dropped, unless the option underscoreHeaders names them.";
  amend(read, key, { outcome: "differs", message, notable: true });
}

/** Warns if an Ingress asks for tracing, and the installation has nowhere to send spans. */
export function checkTracing(read: ReadAnnotations, endpoint: string | undefined): void {
  const key = `${NGINX}enable-opentelemetry`;
  if (endpoint || read.values.get(key) !== true) return;
  reject(read, key, { outcome: "unused", message: "It needs the option tracingEndpoint." });
}
