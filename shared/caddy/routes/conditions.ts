// The model's conditions as Caddy's matchers.
import type { Condition } from "../../model/answers.ts";
import { isVariable } from "../../model/template.ts";
import { expand, GROUPS, PLACEHOLDERS, withMappedForm } from "./client.ts";
import {
  always,
  type CaddyRoute,
  CLEAN_PATH,
  equals,
  type Handler,
  type Matcher,
  matches,
  NOTE_CLEAN_PATH,
  not,
  setVars,
  subroute,
  when,
} from "./json.ts";
import type { RowData } from "./row-data.ts";

/** Moves the texts that are compared into the row. Caddy must compile patterns and ranges. */
export function moveConditions(conditions: Condition[], row: RowData): Condition[] {
  return conditions.map((it) => ("equals" in it ? { ...it, equals: row.value(it.equals) } : it));
}

/** Runs the handlers if all the conditions hold. The last pattern's groups are then set. */
export function ifAll([first, ...others]: Condition[], handlers: Handler[], matchersOf = plainMatchers): CaddyRoute {
  if (!first) return always(...handlers);
  return when(matchersOf(first), ...(others.length > 0 ? [subroute([ifAll(others, handlers, matchersOf)])] : handlers));
}

/** Sets the variable `name` to the index of the first case that holds, or else to "". */
export function chooseFirst(name: string, cases: { when: Condition[] }[]): CaddyRoute[] {
  const choices = cases.map((one, index) => ifAll(one.when, [setVars({ [name]: String(index) })]));
  return [always(setVars({ [name]: "" })), ...choices.reverse()];
}

export function isChosen(name: string, index: number | ""): Matcher {
  return equals(`{http.vars.${name}}`, String(index));
}

function plainMatchers(condition: Condition): Matcher[] {
  if ("ranges" in condition)
    return [signed(condition, { client_ip: { ranges: condition.ranges.flatMap(withMappedForm) } })];
  if (!isVariable(condition.subject, "path")) return [test(condition, expand([condition.subject]))];
  if ("pattern" in condition) return [signed(condition, { path_regexp: { name: GROUPS, pattern: condition.pattern } })];
  // A matcher's parts run in no fixed order, but `not` tries its own in turn. The first only notes the clean path.
  const notes = not(NOTE_CLEAN_PATH);
  return [not(notes, test({ ...condition, negated: !condition.negated }, CLEAN_PATH))];
}

function test(condition: Exclude<Condition, { ranges: string[] }>, subject: string): Matcher {
  const matcher =
    "equals" in condition ? equals(subject, condition.equals) : matches(subject, condition.pattern, GROUPS);
  return signed(condition, matcher);
}

function signed({ negated }: Condition, matcher: Matcher): Matcher {
  return negated ? not(matcher) : matcher;
}

const DECODED_URI = "{http.vars.decoded_uri}";

function testsUri(condition: Condition): condition is Exclude<Condition, { ranges: string[] }> {
  return "subject" in condition && isVariable(condition.subject, "requestUri");
}

/** Must come before routes that use `inAnySpelling`. */
export function noteSpellings(conditions: Condition[]): CaddyRoute[] {
  if (!conditions.some(testsUri)) return [];
  const decoded = CLEAN_PATH + PLACEHOLDERS.prefixedQuery;
  return [when(NOTE_CLEAN_PATH, setVars({ decoded_uri: decoded }))];
}

/** For a refusal: a test of the URI also holds if it does for the URI as it was sent, or with its path decoded. */
export function inAnySpelling(condition: Condition): Matcher[] {
  if (!testsUri(condition)) return plainMatchers(condition);
  // Decoded, an allowed `/a%20b` would no longer be itself.
  const spellings = [PLACEHOLDERS.requestUri, "{http.request.orig_uri}", ...(condition.negated ? [] : [DECODED_URI])];
  return spellings.map((spelling) => test(condition, spelling));
}
