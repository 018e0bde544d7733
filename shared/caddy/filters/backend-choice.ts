import { type Filter, filterOf, type ValueMatch } from "../../model/filters.ts";
import { type CaddyRoute, equals, literal, type Matcher, matches, not, subroute, when } from "../routes/json.ts";
import type { ProxyPlan, Rendering } from "../routes/plan.ts";
import type { RowData } from "../routes/row-data.ts";
import { isSplit, pickSide, SIDE, SIDES } from "../routes/weights.ts";
import { attributesOf } from "./cookie-affinity.ts";

type Choice = Filter<"backendChoice">;

export function split(filter: Choice, row: RowData): Choice {
  const rules = filter.rules.map(({ when, backend }) => ({
    when: "equals" in when ? { ...when, equals: row.value(when.equals) } : when,
    backend,
  }));
  return { ...filter, rules };
}

export function proxy({ rules, sticky }: Choice, plan: ProxyPlan, { filters, threshold }: Rendering): void {
  const affinity = filterOf(filters, "cookieAffinity");
  if (affinity && sticky && threshold) plan.overrides.push(when(isSplit(threshold), subroute(keepSide(affinity))));
  // The first rule that matches must win, and each override replaces those before it.
  for (const rule of rules.toReversed())
    plan.overrides.push(pickSide(matcherOf(rule.when), SIDES[rule.backend ? 1 : 0]));
}

function matcherOf(match: ValueMatch): Matcher {
  const value = `{http.request.${match.in}.${match.name}}`;
  if ("equals" in match) return equals(value, match.equals);
  return { header: { [match.name]: [] }, ...matches(value, match.pattern) };
}

/** A second cookie remembers which backend the weights gave the client. */
function keepSide(affinity: Filter<"cookieAffinity">): CaddyRoute[] {
  const name = `${affinity.name}-side`;
  const had = `{http.request.cookie.${name}}`;
  const known = equals(had, ...SIDES.toReversed());
  const add = { "Set-Cookie": [`${name}=${SIDE}; ${attributesOf(affinity, literal)}`] };
  return [pickSide(known, had), when(not(known), { handler: "headers", response: { add, deferred: true } })];
}
