import { describeConditions } from "../../../model/answers.ts";
import type { Filter } from "../../../model/filters.ts";
import { describeTemplate } from "../../../model/template.ts";

export function describe({ rules }: Filter<"rewriteRules">): string[] {
  return rules.map(
    ({ when, path = [] }) => `rewrites the path to ${describeTemplate(path)}${describeConditions(when)}`,
  );
}
