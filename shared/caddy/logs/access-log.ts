// Caddy's access log has fixed fields, and handlers can append more. For `accessLogFields`, each chosen value is
// appended under a numbered key. The sidecar's encoder then renames the keys that were chosen, and drops the others.
import { isCredential, type LogPart, standsAlone } from "../../options/log-fields.ts";
import type { Options } from "../../options/options.ts";
import { awaitsUpgrade } from "../../options/upgrade.ts";
import {
  always,
  type CaddyRoute,
  COPY_RESPONSE,
  define,
  type Handler,
  literal,
  matches,
  setVars,
  when,
} from "../routes/json.ts";
import { fitsAny } from "../routes/patterns.ts";
import type { ResponseHandler } from "../routes/plan.ts";
import { ROW } from "../routes/row.ts";
import { ON_ANSWER, STAGES, type Stage, sourceOf } from "./variables.ts";

interface Field {
  name: string;
  /** Its key in Caddy's log entry. */
  key: string;
  parts: LogPart[];
}

/** The sidecar that reads format 1 cannot rename keys. */
function chosenFields(options: Options): Field[] {
  if (!options.accessLogs || awaitsUpgrade(options)) return [];
  return options.accessLogFields.map(({ name, parts }, index) => {
    const [first] = parts;
    if (typeof first === "object" && "builtIn" in first) return { name, key: first.builtIn, parts: [] };
    const shown = parts.map((part) => (isCredential(part) && !options.accessLogCredentials ? "REDACTED" : part));
    return { name, key: `field${index}`, parts: shown.length > 0 ? shown : [""] };
  });
}

/** The chosen name for each key. Undefined if the log has its usual fields. */
export function fieldNames(options: Options): Record<string, string> | undefined {
  const fields = chosenFields(options);
  return fields.length > 0 ? Object.fromEntries(fields.map(({ key, name }) => [key, name])) : undefined;
}

/** On a further port, routes come from objects of several kinds. So the row names its object as `KIND:NAME`. */
const KIND_AND_ROUTE: Handler = {
  handler: "map",
  source: ROW.ingress,
  destinations: ["{log.kind}", "{log.route}"],
  mappings: [{ input_regexp: "^(\\w*):?(.*)", outputs: ["$1", "$2"] }],
};

/** The routes for the usual fields, and for the metrics. They read their values after the request has been answered. */
export function usualFieldRoutes(options: Options, isFurtherPort: boolean): CaddyRoute[] {
  if (!options.accessLogs && !options.metrics) return [];
  const usual = options.accessLogs && chosenFields(options).length === 0;
  const fields = {
    namespace: ROW.namespace,
    ...(isFurtherPort ? { kind: "{log.kind}", route: "{log.route}" } : { ingress: ROW.ingress }),
    ...(usual && { service: ROW.service, upstream: "{http.reverse_proxy.upstream.hostport}" }),
  };
  const uri = "{http.request.orig_uri}";
  const skipped = fitsAny(options.accessLogSkip, uri, (pattern) => matches(uri, pattern));
  return [
    ...(isFurtherPort ? [always(KIND_AND_ROUTE)] : []),
    always(...Object.entries(fields).map(([key, value]) => ({ handler: "log_append", key, value }))),
    ...(skipped.length > 0 ? [when(skipped, { handler: "vars", log_skip: true })] : []),
  ];
}

/**
 * The routes for the chosen fields that are known at these stages. When a client leaves in the middle of an answer,
 * Caddy skips the handlers that were waiting for its end. So each value is appended as early as it can be.
 */
export function chosenFieldRoutes(options: Options, ...stages: Stage[]): CaddyRoute[] {
  const fields = chosenFields(options).filter(({ parts }) => parts.length > 0 && stages.includes(stageOf(parts)));
  if (fields.length === 0) return [];
  const edits: Handler[] = [];
  const textOf = (part: LogPart): string => {
    if (typeof part === "string") return literal(part);
    if ("builtIn" in part) return "";
    const { text, edit } = sourceOf(part);
    if (!edit) return text;
    const edited = `{log.${stages[0]}${edits.length}}`;
    edits.push(define(edited, text, [{ input_regexp: edit[0], outputs: [edit[1]] }], ""));
    return edited;
  };
  const texts = fields.map(({ parts }) => parts.map(textOf).join(""));
  // `log_append` takes one placeholder. Going through a map also makes each value text, and a missing one empty.
  const joined = { handler: "map", destinations: fields.map(({ key }) => `{log.${key}}`), defaults: texts };
  const appends = fields.map(({ key, parts }, index) => ({
    handler: "log_append",
    key,
    value: standsAlone(parts[0]) ? texts[index] : `{log.${key}}`,
    early: stageOf(parts) !== "answer",
  }));
  return [always(...edits, joined, ...appends)];
}

function stageOf(parts: LogPart[]): Stage {
  const stages = parts.flatMap((part) => (typeof part === "string" || "builtIn" in part ? [] : sourceOf(part).stage));
  return STAGES.findLast((stage) => stages.includes(stage)) ?? "request";
}

/** Extends a proxy's `handle_response`, if the log needs to know the answer that the backend gave. */
export function notingAnswers(handlers: ResponseHandler[] | undefined, options: Options): typeof handlers {
  const isNeeded = (part: LogPart): boolean => /"upstream_(status|response_length|http)"/.test(JSON.stringify(part));
  if (!chosenFields(options).some(({ parts }) => parts.some(isNeeded))) return handlers;
  const all = [...(handlers ?? []), { routes: [always(COPY_RESPONSE)] }];
  return all.map((handler) => ({ ...handler, routes: [always(setVars(ON_ANSWER)), ...handler.routes] }));
}
