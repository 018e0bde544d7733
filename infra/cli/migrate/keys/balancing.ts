import { type KeyGroup, keysNamed } from "./group.ts";

export const balancing: KeyGroup = {
  keys: keysNamed("load-balance"),
  plan(plan, { "load-balance": method }): void {
    if (method === "ewma" || method === "least_conn") plan.set("load-balance", { loadBalancing: "leastConnections" });
    // ingress-nginx takes any other word for `round_robin`.
    else if (method) plan.needless.push("load-balance");
    if (method === "ewma")
      plan.differs("load-balance", "A pod is picked by its open requests, and not by its latency.");
  },
};
