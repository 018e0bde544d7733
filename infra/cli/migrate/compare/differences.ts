// What differs between two answers to one request, leaving out what always does.
import { type Answer, CERTIFICATES, type Outcome } from "./send.ts";

export interface Difference {
  /** `status`, `redirect`, `certificate`, or a header's name in lower case. */
  field: string;
  /** Null for a header that is not there. */
  old: string | null;
  new: string | null;
}

/** They tell the time, name the server or the request, or frame the body. `location` is compared as the redirect. */
const ALWAYS_DIFFERENT = new Set([
  ...["date", "age", "expires", "last-modified", "etag", "server", "via", "alt-svc", "server-timing"],
  ...["x-request-id", "traceparent", "tracestate", "connection", "keep-alive", "content-length", "transfer-encoding"],
  "location",
]);
/** Each proxy has pages of its own for redirects and refusals. */
const OF_THE_PAGE = new Set(["content-type", "content-encoding", "vary", "accept-ranges"]);
/** Lists in which neither order nor letter case counts. */
const SETS = /^(vary|allow|cache-control|strict-transport-security|access-control-(allow|expose)-(headers|methods))$/;

/** `again` is a second pair of outcomes. What one side changes between the two is not compared by its value. */
export function differencesOf(url: string, [old, now]: Outcome[], again: Outcome[] = []): Difference[] {
  if (!old || !now || ("failure" in old && "failure" in now)) return [];
  const [before, after] = [fieldsOf(old, url), fieldsOf(now, url)];
  const [beforeAgain = before, afterAgain = after] = again.map((outcome) => fieldsOf(outcome, url));
  // Answers with different statuses differ in most headers, which says nothing more.
  const fields =
    before.get("status") === after.get("status")
      ? new Set([...before.keys(), ...after.keys()])
      : ["status", "redirect"];
  const differences = [...fields].flatMap((field) => {
    const [was = null, is = null] = [before.get(field), after.get(field)];
    const varies = [
      [was, beforeAgain.get(field)],
      [is, afterAgain.get(field)],
    ].some(([a, b]) => a && b && a !== b);
    const alike = was !== null && is !== null && varies && steadyPart(field, was) === steadyPart(field, is);
    return was === is || alike ? [] : [{ field, old: was, new: is }];
  });
  return [...differences, ...worseCertificate(old, now)];
}

/** Of a value that changes with each request: a redirect to a sign-in page has a new `state`, a policy a new nonce. */
function steadyPart(field: string, value: string): string {
  if (field === "status") return value;
  if (field === "redirect") return value.replace(/=[^&]*/g, "=");
  return field.startsWith("content-security-policy") ? value.replace(/'nonce-[^']*'/g, "") : "";
}

function fieldsOf(outcome: Outcome, url: string): Map<string, string> {
  if ("failure" in outcome) return new Map([["status", `no answer (${outcome.failure})`]]);
  const { status, headers } = outcome;
  const fields = new Map([["status", String(status)]]);
  if (headers.location) fields.set("redirect", redirectOf(headers.location, url, outcome));
  for (const [name, value = ""] of Object.entries(headers).sort()) {
    if (ALWAYS_DIFFERENT.has(name) || (status >= 300 && OF_THE_PAGE.has(name))) continue;
    const text = name === "set-cookie" ? [value].flat().map(cookieShape).sort().join(", ") : String(value);
    // A backend's own header could be named like one of our fields.
    fields.set(
      /^(status|redirect|certificate)$/.test(name) ? `header ${name}` : name,
      SETS.test(name) ? asSet(text) : text,
    );
  }
  return fields;
}

/** In full, and without a port that only says which load balancer was dialled. */
function redirectOf(location: string, url: string, { ports }: Answer): string {
  const target = URL.parse(location, url);
  if (target?.hostname === URL.parse(url)?.hostname && target && ports.includes(Number(target.port))) target.port = "";
  return target?.href ?? location;
}

function asSet(text: string): string {
  return [...new Set(text.toLowerCase().split(/\s*[,;]\s*/))].sort().join(text.includes(";") ? "; " : ", ");
}

/** A cookie's name and attributes. Its value may be a session's, and is never printed. */
function cookieShape(cookie: string): string {
  const [pair = "", ...attributes] = cookie.split(/\s*;\s*/).filter(Boolean);
  const steady = attributes
    .map((it) => it.replace(/^[^=]*/, (name) => name.toLowerCase()))
    .filter((it) => !it.startsWith("expires="));
  return [pair.replace(/(=.*|^[^=]*)$/s, "=…"), ...steady.sort()].join("; ");
}

function worseCertificate(old: Outcome, now: Outcome): Difference[] {
  if ("failure" in old || "failure" in now || !old.certificate || !now.certificate) return [];
  const isWorse = CERTIFICATES.indexOf(now.certificate) > CERTIFICATES.indexOf(old.certificate);
  return isWorse ? [{ field: "certificate", old: old.certificate, new: now.certificate }] : [];
}
