// The ConfigMap's snippets, which act on every Ingress. Each directive is judged by itself, so that one which keeps
// nobody out does not stop a migration.
import { template } from "../../../../shared/translate/ingress/annotations/templates.ts";
import { InvalidValue } from "../../../../shared/translate/ingress/annotations/values.ts";
import { type Directive, parseSnippet, quote } from "../../../../shared/translate/ingress/snippets/syntax.ts";
import { isTuning } from "../../../../shared/translate/ingress/snippets/tuning.ts";
import type { Plan } from "../plan.ts";
import { type KeyGroup, keysNamed } from "./group.ts";

/** They only define what another directive may use, and that one is judged where it stands. */
const DEFINITION =
  /^(map|geo|geoip2|split_clients|upstream|log_format|env|\w+_zone|proxy_cache_path|lua_shared_dict|(worker|map_hash|types_hash)_\w+)$/;
/** They change answers or records, and keep nobody out. */
const HARMLESS =
  /^(expires|charset|default_type|(proxy_cache|proxy_ignore|sub_filter|opentelemetry|opentracing|datadog|otel)\w*)$/;
const FIREWALL = /waf|security|protect|appsec|crowdsec|sigsci|naxsi|wallarm/i;

export const snippets: KeyGroup = {
  keys: keysNamed(...["main", "http", "server", "location", "stream"].map((place) => `${place}-snippet`)),
  plan(plan, { "stream-snippet": stream, ...others }): void {
    if (stream) plan.needsChange("stream-snippet", "TCP and UDP are not served. Use a LoadBalancer Service.");
    for (const [key, text] of Object.entries(others)) {
      const before = JSON.stringify([plan.options, plan.notes]);
      try {
        for (const directive of parseSnippet(text)) planDirective(plan, key, directive);
      } catch (error) {
        if (!(error instanceof InvalidValue)) throw error;
        plan.needsChange(key, `It cannot be read, and may restrict access: ${error.message}.`, true);
      }
      if (JSON.stringify([plan.options, plan.notes]) === before) plan.needless.push(key);
    }
  },
};

function planDirective(plan: Plan, key: string, directive: Directive): void {
  const { name, args } = directive;
  if (DEFINITION.test(name) || isTuning(directive, "server") || isOwnListener(directive)) return;
  if (planHeaders(plan, key, directive)) return;
  const leftOut = `${quote(directive)} is left out`;
  if (HARMLESS.test(name) || (name === "load_module" && !FIREWALL.test(args.join()))) plan.differs(key, `${leftOut}.`);
  else if (onlyAnswers(directive)) plan.needsChange(key, `${leftOut}. Put it in the annotation server-snippet.`);
  else {
    const remedy = "Restate it as an option, or in each Ingress's annotations, which take the common directives.";
    plan.needsChange(key, `${leftOut}, and may restrict access. ${remedy}`, true);
  }
}

/** A further server on a port of its own, for a status page or a redirect. A Service port that leads there is planned with the Service. */
function isOwnListener({ name, block = [] }: Directive): boolean {
  const listens = block.filter((inner) => inner.name === "listen");
  return name === "server" && listens.length > 0 && listens.every(({ args }) => !/(^|:)(80|443)$/.test(args[0] ?? ""));
}

/** Such as a location for robots.txt, or for a health check. */
function onlyAnswers({ name, block = [] }: Directive): boolean {
  const isPart = (inner: Directive): boolean =>
    inner.name === "return"
      ? /^2\d\d$/.test(inner.args[0] ?? "")
      : /^(add_header|default_type)$/.test(inner.name) || isTuning(inner, "location");
  return name === "location" && block.some((inner) => inner.name === "return") && block.every(isPart);
}

interface Edits {
  set?: Record<string, string>;
  remove?: string[];
}

/** Returns false unless the directive is a plain edit of headers, which it then puts into the options. */
function planHeaders(plan: Plan, key: string, { name, args }: Directive): boolean {
  const edit = (option: string, headers: [string, string][]): boolean => {
    if (!headers.every(([header, value]) => /^[\w-]+$/.test(header) && isTemplate(value))) return false;
    const earlier = (plan.options[option] ?? {}) as Edits;
    const set = { ...earlier.set, ...Object.fromEntries(headers.filter(([, value]) => value)) };
    const remove = [...(earlier.remove ?? []), ...headers.filter(([, value]) => !value).map(([header]) => header)];
    plan.set(
      key,
      { [option]: { ...(Object.keys(set).length > 0 && { set }), ...(remove.length > 0 && { remove }) } },
      true,
    );
    return true;
  };
  const [first = "", second = ""] = args;
  // Flags such as `-s 404` limit an edit to some answers.
  if (args.some((word) => /^-\w$/.test(word))) return false;
  if (name === "more_set_headers" || name === "more_clear_headers")
    return edit("responseHeaders", args.map(splitHeader));
  if (name === "more_set_input_headers" || name === "more_clear_input_headers")
    return edit("requestHeaders", args.map(splitHeader));
  if (name === "add_header") return !second || edit("responseHeaders", [[first, second]]);
  // Each location sets headers of its own, and so inherits none of these from the server or from `http`.
  if (name === "proxy_set_header") return key !== "location-snippet" || edit("requestHeaders", [[first, second]]);
  if (name !== "proxy_hide_header") return false;
  plan.set(key, { hideHeaders: [...((plan.options.hideHeaders ?? []) as string[]), first] }, true);
  return true;
}

function splitHeader(text: string): [string, string] {
  const [name = "", ...value] = text.split(":");
  return [name.trim(), value.join(":").trim()];
}

/** Whether all of its variables are known here. */
function isTemplate(value: string): boolean {
  try {
    if (value.includes("$")) template(value);
    return true;
  } catch (error) {
    if (error instanceof InvalidValue) return false;
    throw error;
  }
}
