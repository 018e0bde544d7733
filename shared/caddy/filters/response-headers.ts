import type { Filter } from "../../model/filters.ts";
import type { ResponseHeaderEdit } from "../../model/headers.ts";
import { routeAnswerRoutes } from "../routes/answer-headers.ts";
import { chooseFirst, isChosen, moveConditions } from "../routes/conditions.ts";
import { type Edit, moveEdits, usableEdits } from "../routes/header-edits.ts";
import { type CaddyRoute, subroute, when } from "../routes/json.ts";
import type { Rendering } from "../routes/plan.ts";
import { selectValues } from "../routes/row.ts";
import type { RowData } from "../routes/row-data.ts";

type ResponseHeaders = Filter<"responseHeaders">;

export function split({ type, edits, variants = [] }: ResponseHeaders, row: RowData): ResponseHeaders {
  const move = (some: ResponseHeaderEdit[]): Edit[] => moveEdits(usableEdits(some), row);
  if (variants.length <= 1) return { type, edits: move([...(variants[0]?.edits ?? []), ...edits]) };
  const moved = variants.map((it) => ({ when: moveConditions(it.when, row), edits: move(it.edits) }));
  return { type, edits: move(edits), variants: moved };
}

export function first({ edits, variants }: ResponseHeaders, { options, values }: Rendering): CaddyRoute[] {
  if (!variants) return routeAnswerRoutes(edits, options);
  return [
    // Conditions read the row's values at once, where edits read them only when the answer is written.
    when(selectValues(values)),
    ...chooseFirst("variant", variants),
    ...variants.map((variant, index) =>
      when(isChosen("variant", index), subroute(routeAnswerRoutes([...variant.edits, ...edits], options))),
    ),
  ];
}
