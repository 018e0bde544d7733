import type { Filter } from "../../../model/filters.ts";
import { differs, same, type Values } from "../annotations/row.ts";
import { countsAs } from "../annotations/salvage.ts";
import { oneOf, ranges } from "../annotations/values.ts";

const guard = { guard: true };

export const rows = {
  nginx: {
    "allowlist-source-range": same(ranges, "Only these addresses and ranges get in; others get 403.", guard),
    "whitelist-source-range": same(ranges, "The older name of `allowlist-source-range`.", guard),
    "denylist-source-range": same(ranges, "These addresses and ranges get 403, allowed or not.", guard),
    satisfy: differs(
      oneOf("all", "any"),
      "With `any`, an allowed address or authentication is enough.",
      "The deny list always holds, and a route that has both basic and external authentication asks for both.",
      {
        salvage: countsAs("all"),
        when: (value, sibling) =>
          value === "any" && Boolean(sibling("denylist-source-range") || (sibling("auth-type") && sibling("auth-url"))),
      },
    ),
  },
};

export function lower({ nginx }: Values<typeof rows>): Filter<"addresses"> | undefined {
  const deny = nginx["denylist-source-range"];
  const allow = nginx["allowlist-source-range"] ?? nginx["whitelist-source-range"];
  return (deny ?? allow) && { type: "addresses", deny, allow, orAuthenticated: nginx.satisfy === "any" };
}

export function describe({ deny, allow }: Filter<"addresses">): (string | undefined)[] {
  return [deny && `refuses ${deny.join(", ")}`, allow && `allows ${allow.join(", ")}`];
}
