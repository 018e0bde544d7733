import type { Filter } from "../../model/filters.ts";
import { expand, portSuffix } from "../routes/client.ts";
import { always, type CaddyRoute, redirect } from "../routes/json.ts";
import type { RowData } from "../routes/row-data.ts";

/** `code` is the placeholder that holds the status. */
type Redirect = Filter<"redirect"> & { code?: string };

export function split({ type, status, location }: Redirect, row: RowData): Redirect {
  return { type, status: 0, code: row.value(String(status)), location: row.template(location) };
}

export function routes({ status, code, location }: Redirect): CaddyRoute[] {
  return [always(portSuffix(), redirect(code ?? status, expand(location)))];
}

export function answers(): boolean {
  return true;
}
