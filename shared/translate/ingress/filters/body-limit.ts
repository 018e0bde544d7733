import type { Filter } from "../../../model/filters.ts";
import { same, type Values } from "../annotations/row.ts";
import { bytes } from "../annotations/values.ts";

export const rows = {
  nginx: {
    "proxy-body-size": same(bytes, "A larger body gets 413. Takes `k`, `m` and `g`; 0 is no limit.", {
      caveat:
        "There is no limit by default. Bodies are streamed, so the backend sees the start of a chunked one that is too large.",
    }),
  },
};

export function lower({ nginx }: Values<typeof rows>): Filter<"bodyLimit"> | undefined {
  return nginx["proxy-body-size"] ? { type: "bodyLimit", bytes: nginx["proxy-body-size"] } : undefined;
}

export function describe(filter: Filter<"bodyLimit">): string[] {
  return [`refuses bodies over ${filter.bytes} bytes`];
}
