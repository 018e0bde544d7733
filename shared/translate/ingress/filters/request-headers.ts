import type { Filter } from "../../../model/filters.ts";
import { describeEdit } from "../../../model/headers.ts";

export function describe({ edits }: Filter<"requestHeaders">): string[] {
  return edits.map((edit) => `in the request, ${describeEdit(edit)}`);
}
