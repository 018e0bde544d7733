import type { Filter } from "../../../model/filters.ts";
import { differs, type Values } from "../annotations/row.ts";
import { boolean } from "../annotations/values.ts";

export const rows = {
  nginx: {
    "enable-access-log": differs(
      boolean,
      "`false` keeps the Ingress out of the access log.",
      "It is left out of the request metrics too.",
      { when: (logs) => !logs },
    ),
  },
};

export function lower({ nginx }: Values<typeof rows>): Filter<"skipLog"> | undefined {
  return nginx["enable-access-log"] === false ? { type: "skipLog" } : undefined;
}
