import { describeConditions } from "../../../model/answers.ts";
import type { Filter } from "../../../model/filters.ts";
import { describeEdit } from "../../../model/headers.ts";
import { headerLines, headerMap, removal, removals, validLines } from "../annotations/headers.ts";
import { same, type Values } from "../annotations/row.ts";
import { validItems } from "../annotations/salvage.ts";

export const rows = {
  nginx: {
    "custom-headers": same(
      headerMap,
      "A ConfigMap whose entries are set on every answer, as plain text. If it is missing or not valid, the routes answer 503.",
      { protects: true, caveat: "It must be in the Ingress's namespace, or in the option `sharedConfigMaps`." },
    ),
  },
  own: {
    "set-response-headers": same(headerLines("set"), "Headers to set on every answer, a `Name: value` on each line.", {
      salvage: validLines("set"),
    }),
    "add-response-headers": same(headerLines("add"), "The same, beside any that the answer has of that name.", {
      salvage: validLines("add"),
    }),
    "remove-response-headers": same(removals, "Headers to remove from every answer. A name may end in `*`.", {
      salvage: validItems(removal),
    }),
  },
};

export function lower({ nginx, own }: Values<typeof rows>): Filter<"responseHeaders"> | undefined {
  const lists = [
    own["remove-response-headers"],
    nginx["custom-headers"]?.edits,
    own["set-response-headers"],
    own["add-response-headers"],
  ];
  const edits = lists.flatMap((list) => list ?? []);
  return edits.length > 0 ? { type: "responseHeaders", edits } : undefined;
}

export function describe({ edits, variants = [] }: Filter<"responseHeaders">): string[] {
  return [...variants, { when: [], edits }].flatMap((it) =>
    it.edits.map((edit) => `in the answer, ${describeEdit(edit)}${describeConditions(it.when)}`),
  );
}
