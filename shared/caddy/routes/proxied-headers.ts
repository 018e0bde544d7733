// Edits of the copy of a request that a proxy sends. Caddy applies them all at once, so each header gets only one.
import { type HeaderEdit, isWildcard, oneEditEach } from "../../model/headers.ts";
import type { expand } from "./client.ts";
import { type Edit, moveEdits, type Operations, operationsOf, usableEdits } from "./header-edits.ts";
import { always, type CaddyRoute, type Handler } from "./json.ts";
import type { RowData } from "./row-data.ts";

/** The names that our proxies may set themselves. An edit can replace ours only if the profile knows its name. */
const OWN_NAMES =
  /^(Host|User-Agent|Forwarded|X-(Forwarded|Original|Auth-Request)-.*|X-Real-Ip|X-Request-Id|X-Scheme)$/;

export function moveProxiedEdits(edits: HeaderEdit[], row: RowData): Edit[] {
  const staysNamed = (name: string): boolean => OWN_NAMES.test(name) || name.endsWith("*");
  return moveEdits(oneEditEach(usableEdits(edits)), row, staysNamed);
}

/**
 * The proxy's `own` operations, with the edits in place of those for the same headers, and the routes that must run
 * first. Removals by wildcard are left out, since they would remove what is set too.
 */
export function withEdits(
  own: { set: Record<string, string[]>; delete: string[] },
  edits: Edit[],
  id: string,
  text?: typeof expand,
): { routes: CaddyRoute[]; request: Operations } {
  const request: Operations & typeof own = { set: { ...own.set }, delete: [...own.delete] };
  const first: Handler[] = [];
  for (const [index, edit] of oneEditEach(edits).entries()) {
    if (isWildcard(edit)) continue;
    const { before, operations } = operationsOf(keepingAgent(edit), `${id}.${index}`, text);
    const [ours, added] = [own.set[edit.name], operations.add?.[edit.name]];
    first.push(...before);
    if (ours && added) request.set[edit.name] = [...ours, ...added];
    else if (operations.add) request.add = { ...request.add, ...operations.add };
    Object.assign(request.set, operations.set);
    request.delete = [...request.delete.filter((name) => name !== edit.name), ...(operations.delete ?? [])];
  }
  return { routes: first.length > 0 ? [always(...first)] : [], request };
}

/** Go sends its own name if a request has no `User-Agent`, and sends none if that is empty. */
function keepingAgent(edit: Edit): Edit {
  if (edit.name !== "User-Agent" || edit.action === "add") return edit;
  return { action: "set", name: edit.name, value: edit.action === "set" ? edit.value : [] };
}
