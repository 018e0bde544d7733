import type { Filter } from "../../model/filters.ts";
import { moveEdits } from "../routes/header-edits.ts";
import type { RowData } from "../routes/row-data.ts";

export function split({ type, edits }: Filter<"requestHeaders">, row: RowData): Filter<"requestHeaders"> {
  return { type, edits: moveEdits(edits, row) };
}
