import { keyOf } from "../../../kube/objects.ts";
import { describeBackend } from "../../../model/backend.ts";
import type { Filter } from "../../../model/filters.ts";
import { type Route, shareOf } from "../../../model/route.ts";
import { differs, same, type Values } from "../annotations/row.ts";
import { boolean, expression, headerName, integer, line, oneOf, token } from "../annotations/values.ts";

const canary = { needs: "canary" };

export const rows = {
  nginx: {
    canary: differs(
      boolean,
      "Takes a part of the requests of another Ingress's equal host and path, and inherits its other settings.",
      "Balancing settings are inherited too.",
      {
        caveat: "Both must be in one namespace, unless the option `crossNamespaceCanaries` is on.",
        when: (on, sibling) => on && ["affinity", "upstream-hash-by", "load-balance"].some(sibling),
      },
    ),
    "canary-by-header": same(headerName, "A header whose `always` or `never` decides first.", canary),
    "canary-by-header-value": same(line, "The header's value that picks the canary instead.", {
      needs: "canary-by-header",
    }),
    "canary-by-header-pattern": same(expression, "An RE2 expression for that value.", { needs: "canary-by-header" }),
    "canary-by-cookie": same(token, "A cookie whose `always` or `never` decides next.", canary),
    "canary-weight": same(integer(0, 1e9), "The canary's share of the remaining requests.", canary),
    "canary-weight-total": same(integer(1, 1e9), "What the weight is a share of; 100 by default and at least.", canary),
    "affinity-canary-behavior": differs(
      oneOf("sticky", "legacy"),
      "With cookie affinity, `sticky` (the default) keeps a client on its side of the weight.",
      "A second cookie holds the side. The header, the canary cookie, and a weight of none or all, override it.",
      { when: (behavior) => behavior === "sticky" },
    ),
  },
};

/** What a canary Ingress adds to another's routes: a second backend with `weight` out of `total`, and this filter. */
export interface Canary {
  weight: number;
  total: number;
  filter: Filter<"backendChoice">;
}

type ChoiceRules = Filter<"backendChoice">["rules"];
const [MAIN, CANARY] = [0, 1];

export function canaryOf(values: Values<typeof rows>): Canary | undefined {
  const { nginx } = values;
  if (!nginx.canary) return undefined;
  const total = Math.max(100, nginx["canary-weight-total"] ?? 100);
  const rules = [...headerRules(values), ...alwaysOrNever("cookie", nginx["canary-by-cookie"])];
  const sticky = nginx["affinity-canary-behavior"] !== "legacy";
  const weight = Math.min(total, nginx["canary-weight"] ?? 0);
  return { weight, total, filter: { type: "backendChoice", rules, sticky } };
}

function headerRules({ nginx }: Values<typeof rows>): ChoiceRules {
  const { "canary-by-header": name, "canary-by-header-value": equals, "canary-by-header-pattern": pattern } = nginx;
  if (name && equals) return [{ when: { in: "header", name, equals }, backend: CANARY }];
  return name && pattern ? [{ when: { in: "header", name, pattern }, backend: CANARY }] : alwaysOrNever("header", name);
}

function alwaysOrNever(place: "header" | "cookie", name: string | undefined): ChoiceRules {
  if (!name) return [];
  return [
    { when: { in: place, name, equals: "never" }, backend: MAIN },
    { when: { in: place, name, equals: "always" }, backend: CANARY },
  ];
}

export function describe(_: Filter<"backendChoice">, route: Route): string[] {
  const other = route.backends[CANARY];
  if (!other || "why" in other.backend) return [];
  const percent = +(shareOf(other, route) * 100).toFixed(3);
  return [`may pick the canary ${keyOf(other.source.object)}, ${describeBackend(other.backend)} (weight ${percent}%)`];
}
