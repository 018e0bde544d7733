import type { Filter } from "../../model/filters.ts";
import { expand } from "../routes/client.ts";
import { always, type CaddyRoute, requestHeaders } from "../routes/json.ts";
import type { ProxyPlan } from "../routes/plan.ts";
import type { RowData } from "../routes/row-data.ts";

/** Holds the text whose hash picks a pod. The backend does not get it. */
export const HASH_HEADER = "X-Forecaddie-Hash";
export const BY_HASH = { policy: "header", field: HASH_HEADER };

export function split(filter: Filter<"hashAffinity">, row: RowData): Filter<"hashAffinity"> {
  return { ...filter, key: row.template(filter.key) };
}

export function routes({ key }: Filter<"hashAffinity">): CaddyRoute[] {
  return [always(requestHeaders({ set: { [HASH_HEADER]: [expand(key)] } }))];
}

export function proxy(_: Filter<"hashAffinity">, plan: ProxyPlan): void {
  plan.selection = BY_HASH;
  plan.deleteHeaders.push(HASH_HEADER);
}
