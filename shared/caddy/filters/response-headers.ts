import type { Filter } from "../../model/filters.ts";
import { routeAnswerRoutes } from "../routes/answer-headers.ts";
import { moveEdits, usableEdits } from "../routes/header-edits.ts";
import type { CaddyRoute } from "../routes/json.ts";
import type { Rendering } from "../routes/plan.ts";
import type { RowData } from "../routes/row-data.ts";

type ResponseHeaders = Filter<"responseHeaders">;

export function split({ type, edits }: ResponseHeaders, row: RowData): ResponseHeaders {
  return { type, edits: moveEdits(usableEdits(edits), row) };
}

export function first({ edits }: ResponseHeaders, { options }: Rendering): CaddyRoute[] {
  return routeAnswerRoutes(edits, options);
}
