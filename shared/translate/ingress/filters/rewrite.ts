import type { Filter } from "../../../model/filters.ts";
import { describeTemplate } from "../../../model/template.ts";
import { BRACES_ARE_TEXT, same, type Values } from "../annotations/row.ts";
import { rewriteTarget, uriOf } from "../annotations/templates.ts";
import { line } from "../annotations/values.ts";

export const rows = {
  nginx: {
    "rewrite-target": same(
      rewriteTarget,
      "Replaces the path, with `$1` to `$9` as the captures, and keeps the query. Implies `use-regex`. A full URL redirects, with 302.",
    ),
  },
  caddy: {
    "rewrite-to": same(line, "Replaces the path, and the query if it has one.", { caveat: BRACES_ARE_TEXT }),
  },
};

export function lower({ nginx, caddy }: Values<typeof rows>): Filter<"rewrite"> | undefined {
  const text = caddy["rewrite-to"];
  const target = nginx["rewrite-target"] ?? (text ? uriOf([text.replace(/#.*/, "")]) : undefined);
  return target && { type: "rewrite", ...target };
}

export function describe({ path, origin }: Filter<"rewrite">): string[] {
  return path && !origin ? [`rewrites the path to ${describeTemplate(path)}`] : [];
}
