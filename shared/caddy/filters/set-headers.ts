import type { Filter } from "../../model/filters.ts";
import { expand } from "../routes/client.ts";
import type { ProxyPlan } from "../routes/plan.ts";
import type { RowData } from "../routes/row-data.ts";

export function split({ type, headers }: Filter<"setHeaders">, row: RowData): Filter<"setHeaders"> {
  const moved = Object.entries(headers).map(([name, value]) => [name, row.template(value)]);
  return { type, headers: Object.fromEntries(moved) };
}

export function proxy({ headers }: Filter<"setHeaders">, plan: ProxyPlan): void {
  for (const [name, value] of Object.entries(headers)) plan.setHeaders[name] = [expand(value)];
}
