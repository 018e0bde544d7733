import type { Filter } from "../../model/filters.ts";
import type { ProxyPlan } from "../routes/plan.ts";
import { LEAST_CONNECTIONS } from "../routes/pod-choice.ts";

/** Affinity, which comes earlier in the order, wins. */
export function proxy({ method }: Filter<"balancing">, plan: ProxyPlan): void {
  if (method === "leastConnections") plan.selection ??= LEAST_CONNECTIONS;
}
