import type { Filter } from "../../../model/filters.ts";
import { setHeader } from "../../../model/headers.ts";
import { same, type Values } from "../annotations/row.ts";
import { template } from "../annotations/templates.ts";
import { matching } from "../annotations/values.ts";

const host = matching(/^[-\w.:[\]]*(\$(\w+|\{\w+\})[-\w.:]*)*$/, "a host, with an optional port");

export const rows = {
  nginx: {
    "upstream-vhost": same((text) => template(host(text)), "The `Host` that the backend gets."),
    "x-forwarded-prefix": same(template, "The value of `X-Forwarded-Prefix`."),
  },
};

export function lower({ nginx }: Values<typeof rows>): Filter<"backendHeaders"> | undefined {
  const { "upstream-vhost": vhost, "x-forwarded-prefix": prefix } = nginx;
  const edits = [
    ...(vhost ? [setHeader("Host", vhost)] : []),
    ...(prefix ? [setHeader("X-Forwarded-Prefix", prefix)] : []),
  ];
  return edits.length > 0 ? { type: "backendHeaders", edits } : undefined;
}
