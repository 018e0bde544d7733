import type { Filter } from "../../../model/filters.ts";
import type { Options } from "../../../options/options.ts";
import { awaitsUpgrade } from "../../../options/upgrade.ts";
import { differs, type Values } from "../annotations/row.ts";
import { oneOf } from "../annotations/values.ts";

export const rows = {
  nginx: {
    "load-balance": differs(
      oneOf("round_robin", "ewma", "least_conn"),
      "`ewma` and `least_conn` pick the pod with the fewest open requests. `round_robin` spreads requests evenly, at random.",
      "`ewma` does not look at the pods' latency.",
      { when: (method) => method === "ewma" },
    ),
  },
};

export function lower({ nginx }: Values<typeof rows>, options: Options): Filter<"balancing"> | undefined {
  const given = nginx["load-balance"];
  if (!given || awaitsUpgrade(options)) return undefined;
  const method = given === "round_robin" ? "random" : "leastConnections";
  return method === options.loadBalancing ? undefined : { type: "balancing", method };
}

export function describe({ method }: Filter<"balancing">): string[] {
  return [method === "random" ? "picks a pod at random" : "picks the pod with the fewest open requests"];
}
