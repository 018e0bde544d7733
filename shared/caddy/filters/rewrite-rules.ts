import type { Filter } from "../../model/filters.ts";
import { chooseFirst, ifAll, isChosen, moveConditions } from "../routes/conditions.ts";
import { type CaddyRoute, subroute, when } from "../routes/json.ts";
import type { RowData } from "../routes/row-data.ts";
import { rewriteRoutes } from "../routes/uri.ts";

type RewriteRules = Filter<"rewriteRules">;

export function split({ type, rules }: RewriteRules, row: RowData): RewriteRules {
  return { type, rules: rules.map((rule) => ({ when: moveConditions(rule.when, row), ...row.uri(rule) })) };
}

export function routes({ rules }: RewriteRules): CaddyRoute[] {
  // The chosen rule is tested again, to set its groups.
  const apply = (rule: RewriteRules["rules"][number], index: number): CaddyRoute =>
    when(isChosen("rewrite", index), subroute([ifAll(rule.when, [subroute(rewriteRoutes(rule, []))])]));
  return [...chooseFirst("rewrite", rules), ...rules.map(apply)];
}
