import type { Filter } from "../../model/filters.ts";
import { hyphenated, isForwardingHeader, PATH_HEADERS } from "../../options/headers.ts";
import { type Edit, moveEdits, noteUri, operationsOf, usableEdits } from "../routes/header-edits.ts";
import { always, type CaddyRoute, requestHeaders } from "../routes/json.ts";
import type { ProxyPlan } from "../routes/plan.ts";
import type { RowData } from "../routes/row-data.ts";

type RequestHeaders = Filter<"requestHeaders">;

/** An authentication service, which others may share, believes what these say. So only the backend sees their edits. */
function isVouchedFor(name: string): boolean {
  return isForwardingHeader(name) || ["Host", ...PATH_HEADERS].some((it) => hyphenated(it) === hyphenated(name));
}

export function split({ type, edits }: RequestHeaders, row: RowData): RequestHeaders {
  return { type, edits: moveEdits(usableEdits(edits), row, isVouchedFor) };
}

export function prepare({ edits }: RequestHeaders): CaddyRoute[] {
  return noteUri(edits.filter(({ name }) => isVouchedFor(name)));
}

/** The proxy drops the headers that a client lists in `Connection`. That must not take away the ones that we set. */
export const ONLY_UPGRADE = requestHeaders({
  replace: { Connection: [{ search_regexp: "(?is)^(?:.*\\b(upgrade)\\b.*|.*)$", replace: "$1" }] },
});

export function routes({ edits }: RequestHeaders): CaddyRoute[] {
  const handlers = edits.flatMap((edit: Edit, index) => {
    const { before, operations } = operationsOf(edit, `request.${index}`);
    return isVouchedFor(edit.name) ? [] : [...before, requestHeaders(operations)];
  });
  return [always(...handlers, ONLY_UPGRADE)];
}

export function proxy({ edits }: RequestHeaders, plan: ProxyPlan): void {
  plan.headerEdits.push(...edits.filter(({ name }) => isVouchedFor(name)));
}
