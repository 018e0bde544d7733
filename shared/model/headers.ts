// Changes to headers. A list of them is applied in order, and names are compared without regard to case.
import { describeTemplate, type Template } from "./template.ts";

/**
 * `set` replaces every header of that name, and `add` puts a further one beside them. With a value that is empty, at
 * once or when its variables are filled in, `set` only removes and `add` does nothing. The name to `remove` may end
 * in `*`.
 */
export type HeaderEdit = { action: "set" | "add"; name: string; value: Template } | { action: "remove"; name: string };

/** With `statuses`, only answers that have one of them are changed. */
export type ResponseHeaderEdit = HeaderEdit & { statuses?: number[] };

/** The statuses of answers that are no error. */
export const SUCCESS_STATUSES = [200, 201, 204, 206, 301, 302, 303, 304, 307, 308];

export function setHeader(name: string, value: Template): HeaderEdit {
  return { action: "set", name, value };
}

/** Whether any of the edits names this header. */
export function editsHeader(edits: readonly HeaderEdit[] | undefined, name: string): boolean {
  return edits?.some((edit) => edit.name.toLowerCase() === name.toLowerCase()) ?? false;
}

export function describeEdit(edit: ResponseHeaderEdit): string {
  const value = edit.action === "remove" ? "" : `: ${describeTemplate(edit.value)}`;
  return `${edit.action} ${edit.name}${value}${edit.statuses ? ` (for ${edit.statuses.join(", ")})` : ""}`;
}
