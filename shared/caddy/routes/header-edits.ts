import type { HeaderEdit } from "../../model/headers.ts";
import type { RowData } from "./row-data.ts";

export function moveEdits<Edit extends HeaderEdit>(edits: Edit[], row: RowData): Edit[] {
  return edits.map((edit) => (edit.action === "remove" ? edit : { ...edit, value: row.template(edit.value) }));
}
