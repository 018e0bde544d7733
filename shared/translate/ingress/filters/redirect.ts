import type { Filter } from "../../../model/filters.ts";
import type { Template } from "../../../model/template.ts";
import { BRACES_ARE_TEXT, same, type Values } from "../annotations/row.ts";
import { location } from "../annotations/templates.ts";
import { integer, matching } from "../annotations/values.ts";

const url = matching(/^[^\s\p{Cc}]{1,4096}$/u, "a URL or a path");
const redirectCode = matching(/^(3\d\d|401)$/, "a status from 300 to 399, or 401");

export const rows = {
  nginx: {
    "permanent-redirect": same(location, "Redirects to this URL, with 301."),
    "permanent-redirect-code": same(integer(300, 308), "Another status for it.", { needs: "permanent-redirect" }),
    "temporal-redirect": same(location, "Redirects to this URL, with 302. It wins over `permanent-redirect`."),
    "temporal-redirect-code": same(integer(300, 308), "Another status for it.", { needs: "temporal-redirect" }),
  },
  caddy: {
    "permanent-redirect": same(url, "Redirects to this URL, with 301.", { caveat: BRACES_ARE_TEXT }),
    "permanent-redirect-code": same((text) => integer(300, 401)(redirectCode(text)), "Another status for it.", {
      needs: "permanent-redirect",
    }),
    "temporal-redirect": same(url, "Redirects to this URL, with 302. An error beside `permanent-redirect`.", {
      caveat: BRACES_ARE_TEXT,
    }),
  },
};

export function lower({ nginx, caddy }: Values<typeof rows>): Filter<"redirect"> | undefined {
  const to = (target: Template | string | undefined, status: number): Filter<"redirect"> | undefined =>
    target ? { type: "redirect", status, location: [target].flat() } : undefined;
  return (
    to(nginx["temporal-redirect"], nginx["temporal-redirect-code"] ?? 302) ??
    to(nginx["permanent-redirect"], nginx["permanent-redirect-code"] ?? 301) ??
    to(caddy["temporal-redirect"], 302) ??
    to(caddy["permanent-redirect"], caddy["permanent-redirect-code"] ?? 301)
  );
}
