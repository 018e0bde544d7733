import type { Filter } from "../../model/filters.ts";
import { expand } from "../routes/client.ts";
import { moveEdits } from "../routes/header-edits.ts";
import type { ProxyPlan } from "../routes/plan.ts";
import type { RowData } from "../routes/row-data.ts";

export function split(filter: Filter<"backendHeaders">, row: RowData): Filter<"backendHeaders"> {
  return { ...filter, edits: moveEdits(filter.edits, row) };
}

export function proxy({ edits }: Filter<"backendHeaders">, plan: ProxyPlan): void {
  for (const edit of edits) if (edit.action === "set") plan.setHeaders[edit.name] = [expand(edit.value)];
}
