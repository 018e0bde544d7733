import type { Filter } from "../../../model/filters.ts";
import { describeEdit, type HeaderEdit, setHeader } from "../../../model/headers.ts";
import { requestRemovalFault } from "../../../options/headers.ts";
import { headerLines, isEmpty, removals } from "../annotations/headers.ts";
import { same, type Values } from "../annotations/row.ts";
import { template } from "../annotations/templates.ts";
import { invalid, matching, type Parser } from "../annotations/values.ts";

const host = matching(/^[-\w.:[\]]*(\$(\w+|\{\w+\})[-\w.:]*)*$/, "a host, with an optional port");

const requestRemovals: Parser<HeaderEdit[]> = (text) =>
  removals(text).map((edit) => {
    const fault = requestRemovalFault(edit.name);
    return fault ? invalid(edit.name, fault) : edit;
  });

/** A backend may trust a header because it is always replaced or removed. */
const guard = { guard: true, idle: isEmpty };

export const rows = {
  nginx: {
    "upstream-vhost": same((text) => template(host(text)), "The `Host` that the backend gets."),
    "x-forwarded-prefix": same(template, "The value of `X-Forwarded-Prefix`."),
  },
  own: {
    "set-request-headers": same(
      headerLines("set"),
      "Headers to set for the backend, a `Name: value` on each line.",
      guard,
    ),
    "add-request-headers": same(headerLines("add"), "The same, beside any that the request has of that name.", guard),
    "remove-request-headers": same(
      requestRemovals,
      "Headers that the backend does not get. A name may end in `*`.",
      guard,
    ),
  },
};

export function lower({ nginx, own }: Values<typeof rows>): Filter<"backendHeaders"> | undefined {
  const { "upstream-vhost": vhost, "x-forwarded-prefix": prefix } = nginx;
  const edits = [
    ...(own["remove-request-headers"] ?? []),
    ...(vhost ? [setHeader("Host", vhost)] : []),
    ...(prefix ? [setHeader("X-Forwarded-Prefix", prefix)] : []),
    ...(own["set-request-headers"] ?? []),
    ...(own["add-request-headers"] ?? []),
  ];
  return edits.length > 0 ? { type: "backendHeaders", edits } : undefined;
}

export function describe({ edits, hide = [] }: Filter<"backendHeaders">): string[] {
  return [
    ...edits.map((edit) => `for the backend, ${describeEdit(edit)}`),
    ...hide.map((name) => `hides the backend's ${name}`),
  ];
}
