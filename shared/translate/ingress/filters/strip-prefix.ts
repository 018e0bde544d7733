import type { Filter } from "../../../model/filters.ts";
import { plainPath, withoutTrailingSlash } from "../../../model/paths.ts";
import { differs, type Values } from "../annotations/row.ts";
import { line } from "../annotations/values.ts";

export const rows = {
  caddy: {
    "rewrite-strip-prefix": differs(
      line,
      "Removes a prefix from the path, after `rewrite-to`.",
      "Only whole segments in the same letter case are removed, so that no spelling slips past another path's guard.",
      { when: (prefix) => prefix !== "/" },
    ),
  },
};

export function lower({ caddy }: Values<typeof rows>): Filter<"stripPrefix"> | undefined {
  const prefix = withoutTrailingSlash(plainPath(caddy["rewrite-strip-prefix"] ?? "/"));
  return prefix === "/" ? undefined : { type: "stripPrefix", prefix };
}

export function describe({ prefix }: Filter<"stripPrefix">): string[] {
  return [`removes the prefix ${prefix}`];
}
