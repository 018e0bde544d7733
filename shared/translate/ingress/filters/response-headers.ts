import type { Filter } from "../../../model/filters.ts";
import { describeEdit } from "../../../model/headers.ts";

export function describe({ edits }: Filter<"responseHeaders">): string[] {
  return edits.map((edit) => `response header: ${describeEdit(edit)}`);
}
