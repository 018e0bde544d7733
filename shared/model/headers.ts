// Changes to headers. A list of them is applied in order, and names are compared without regard to case.
import type { Condition } from "./answers.ts";
import type { Template } from "./template.ts";

/**
 * `set` replaces every header of that name, and `add` puts a further one beside them. With a value that is empty, at
 * once or when its variables are filled in, `set` only removes and `add` does nothing. The name to `remove` may end
 * in `*`.
 */
export type HeaderEdit = { action: "set" | "add"; name: string; value: Template } | { action: "remove"; name: string };

/** With `statuses`, only answers that have one of them are changed. */
export type ResponseHeaderEdit = HeaderEdit & { statuses?: number[] };

/** The operator's edits. They come before those of each route, and mean what the route's filters do. */
export interface InstallationHeaders {
  backend: HeaderEdit[];
  hide: string[];
  response: ResponseHeaderEdit[];
}

/** Of a list of these, the first that applies makes its edits, before any others. The last has no conditions. */
export interface HeaderVariant {
  when: Condition[];
  edits: ResponseHeaderEdit[];
}

/** The statuses of answers that are no error. */
export const SUCCESS_STATUSES = [200, 201, 204, 206, 301, 302, 303, 304, 307, 308];

export function setHeader(name: string, value: Template): HeaderEdit {
  return { action: "set", name, value };
}

/** Whether `pattern`, which may end in `*`, stands for this name. */
export function coversHeader(pattern: string, name: string): boolean {
  const [wanted, given] = [pattern.toLowerCase(), name.toLowerCase()];
  return wanted.endsWith("*") ? given.startsWith(wanted.slice(0, -1)) : given === wanted;
}

/** Whether any of the edits names this header. */
export function editsHeader(edits: readonly HeaderEdit[] | undefined, name: string): boolean {
  return edits?.some((edit) => coversHeader(edit.name, name)) ?? false;
}

/** For a request: the same effect, with one edit for each name. The removals by wildcard come first. */
export function oneEditEach<Edit extends HeaderEdit>(edits: readonly Edit[]): Edit[] {
  const byName = new Map<string, Edit>();
  for (const edit of edits) {
    const before = byName.get(edit.name.toLowerCase());
    for (const name of byName.keys()) if (coversHeader(edit.name, name)) byName.delete(name);
    byName.set(edit.name.toLowerCase(), before ? combined(before, edit) : edit);
  }
  return [...byName.values()].sort((a, b) => Number(isWildcard(b)) - Number(isWildcard(a)));
}

function combined<Edit extends HeaderEdit>(first: Edit, second: Edit): Edit {
  if (second.action !== "add") return second;
  if (first.action === "remove") return { ...second, action: "set" };
  return { ...first, value: [...first.value, coversHeader("Cookie", first.name) ? "; " : ", ", ...second.value] };
}

export function isWildcard({ name }: HeaderEdit): boolean {
  return name.endsWith("*");
}

/** It leaves the value out, which may be a token, and is not for everyone who may ask. */
export function describeEdit({ action, name, statuses }: ResponseHeaderEdit): string {
  return `${action}s ${name}${statuses ? ` if the status is ${statuses.join(", ")}` : ""}`;
}
