// Turns the model's header edits into Caddy's header operations, with their names and values in the row.
import type { InstallationHeaders, ResponseHeaderEdit } from "../../model/headers.ts";
import { isVariable, type Template, usesVariable, type Variable } from "../../model/template.ts";
import { canonicalHeader, editableHeaderFault } from "../../options/headers.ts";
import type { Options } from "../../options/options.ts";
import { expand, PLACEHOLDERS } from "./client.ts";
import { always, type CaddyRoute, define, type Handler, SCRATCH_HEADER, setVars } from "./json.ts";
import type { RowData } from "./row-data.ts";

/** The options, and the edits that the model has made of those for headers. */
export type OptionsWithHeaders = Options & { headers?: InstallationHeaders };

/** Its name may be a placeholder. `optional` is set if its value can turn out empty. */
export type Edit = ResponseHeaderEdit & { optional?: true };

/** Caddy adds, then sets, then deletes. Within each step the order is random. */
export interface Operations {
  add?: Record<string, string[]>;
  set?: Record<string, string[]>;
  delete?: string[];
}

const NEVER_EMPTY: Variable[] = ["scheme", "host", "hostHeader", "method", "requestUri", "clientAddress", "requestId"];

/** Leaves out the edits that do nothing or are not allowed, and gives the others one spelling. */
export function usableEdits(edits: readonly ResponseHeaderEdit[]): Edit[] {
  return edits.flatMap((given): Edit | [] => {
    if (editableHeaderFault(given.name, given.action === "remove")) return [];
    const edit = { ...given, name: canonicalHeader(given.name) };
    if (edit.action === "remove") return edit;
    const { value, ...rest } = edit;
    if (value.every((part) => part === "")) return edit.action === "set" ? { ...rest, action: "remove" } : [];
    const isFilled = value.some((part) => (typeof part === "string" ? part : isVariable(part, ...NEVER_EMPTY)));
    return isFilled ? edit : { ...edit, optional: true };
  });
}

/** Moves the values into the row, and the names too, apart from those that `staysNamed` picks. */
export function moveEdits(edits: Edit[], row: RowData, staysNamed = (_: string): boolean => false): Edit[] {
  return edits.map((edit) => {
    const name = row.inTable || staysNamed(edit.name) ? edit.name : row.value(edit.name);
    return edit.action === "remove" ? { ...edit, name } : { ...edit, name, value: row.template(edit.value) };
  });
}

/**
 * The operations for one edit, and the handlers that must run before them. `id` must be unique within a request.
 * Caddy would send a header that has an empty value. So then the header's name is one that is deleted.
 */
export function operationsOf(edit: Edit, id: string, text = expand): { before: Handler[]; operations: Operations } {
  const { name } = edit;
  if (edit.action === "remove") return { before: [], operations: { delete: [name] } };
  const value = text(edit.value);
  if (!edit.optional) return { before: [], operations: { [edit.action]: { [name]: [value] } } };
  const chosen = `{client.header.${id}}`;
  const choose = (ifEmpty: string, otherwise: string): Handler[] => [
    define(chosen, value, [{ input: "", outputs: [ifEmpty] }], otherwise),
  ];
  return edit.action === "set"
    ? { before: choose(name, SCRATCH_HEADER), operations: { set: { [name]: [value] }, delete: [chosen] } }
    : { before: choose(SCRATCH_HEADER, name), operations: { add: { [chosen]: [value] }, delete: [SCRATCH_HEADER] } };
}

const NOTED: Variable[] = ["requestUri", "escapedRequestUri"];

/** `expand`, for a value that is read after a rewrite. It gets the URI that the client asked for, from `noteUri`. */
export function expandLate(template: Template): string {
  const noted = (part: Template[number]): Variable | undefined => NOTED.find((it) => isVariable(part, it));
  return template.map((part) => (noted(part) ? `{http.vars.${noted(part)}}` : expand([part]))).join("");
}

export function noteUri(edits: readonly ResponseHeaderEdit[]): CaddyRoute[] {
  const used = NOTED.filter((variable) => usesVariable(edits, variable));
  return used.map((variable) => always(setVars({ [variable]: PLACEHOLDERS[variable] })));
}
