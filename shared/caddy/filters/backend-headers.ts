import type { Filter } from "../../model/filters.ts";
import { editableHeaderFault } from "../../options/headers.ts";
import { noteUri } from "../routes/header-edits.ts";
import type { CaddyRoute } from "../routes/json.ts";
import type { ProxyPlan } from "../routes/plan.ts";
import { moveProxiedEdits } from "../routes/proxied-headers.ts";
import type { RowData } from "../routes/row-data.ts";

type BackendHeaders = Filter<"backendHeaders">;

export function split({ edits, hide, ...rest }: BackendHeaders, row: RowData): BackendHeaders {
  const hidden = hide?.filter((name) => !editableHeaderFault(name, true)).map((name) => row.value(name));
  return { ...rest, edits: moveProxiedEdits(edits, row), hide: hidden };
}

export function prepare({ edits }: BackendHeaders): CaddyRoute[] {
  return noteUri(edits);
}

export function proxy({ edits, hide = [] }: BackendHeaders, plan: ProxyPlan): void {
  plan.headerEdits.push(...edits);
  plan.hiddenHeaders.push(...hide);
}
