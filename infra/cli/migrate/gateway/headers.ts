// Header edits and CORS, as an HTTPRoute's filters.

import type { HeaderModifier, NamedValue, RouteFilter } from "../../../../shared/kube/gateway-rules.ts";
import type { Filter } from "../../../../shared/model/filters.ts";
import { type HeaderEdit, isWildcard, oneEditEach } from "../../../../shared/model/headers.ts";
import { MOST } from "./api.ts";
import type { RouteNotes } from "./notes.ts";
import { textOf } from "./paths.ts";

/** `lost` are the edits that a filter cannot make. With `orRemove`, a header that cannot be set is removed instead. */
export function modifierOf(edits: HeaderEdit[], orRemove: boolean): { modifier?: HeaderModifier; lost: HeaderEdit[] } {
  const all = oneEditEach(edits).map((edit) => ({
    edit,
    name: edit.name,
    value: edit.action === "remove" ? "" : textOf(edit.value),
  }));
  const usable = all.filter(({ edit }) => !isWildcard(edit));
  const valued = (action: string): NamedValue[] =>
    usable.flatMap(({ edit, name, value }) => (edit.action === action && value ? { name, value } : []));
  const removed = usable.filter(({ edit, value }) => edit.action !== "add" && (value === "" || (orRemove && !value)));
  const lists = { set: valued("set"), add: valued("add"), remove: removed.map(({ name }) => name) };
  const beyond = Object.values(lists).flatMap((list) =>
    list.splice(MOST.headers).map((it) => (typeof it === "string" ? it : it.name)),
  );
  const lost = all.filter(({ edit, name, value }) => isWildcard(edit) || value === undefined || beyond.includes(name));
  const used = Object.entries(lists).filter(([, list]) => list.length > 0);
  return { modifier: used.length > 0 ? Object.fromEntries(used) : undefined, lost: lost.map(({ edit }) => edit) };
}

const METHODS = ["GET", "HEAD", "POST", "PUT", "DELETE", "CONNECT", "OPTIONS", "TRACE", "PATCH", "*"];

export function corsOf(cors: Filter<"cors">, notes: RouteNotes): RouteFilter[] {
  const listOf = (text = ""): string[] => {
    const items = [...new Set(text.split(/[\s,]+/).filter(Boolean))];
    return items.includes("*") ? ["*"] : items;
  };
  const origins = listOf(cors.origins?.join().toLowerCase() ?? "*");
  const methods = listOf(cors.methods.toUpperCase());
  const allowOrigins = origins.filter((origin) => /^(\*$|https?:)/.test(origin));
  const allowMethods = methods.filter((method) => METHODS.includes(method));
  const lost = [...origins, ...methods].filter((it) => !allowOrigins.includes(it) && !allowMethods.includes(it));
  if (lost.length > 0) notes.change(cors, `A CORS filter cannot allow ${lost.join(", ")}.`);
  if (allowOrigins.some((origin) => origin.includes("*.")))
    notes.differs({ type: "cors", only: /origin/ }, "A wildcard in an origin now covers several labels.");
  const exposeHeaders = listOf(cors.exposeHeaders);
  const settings = {
    allowOrigins,
    allowMethods,
    allowHeaders: listOf(cors.headers),
    exposeHeaders: exposeHeaders.length > 0 ? exposeHeaders : undefined,
    // Browsers send no credentials where the answer says `*`. A CORS filter would name the origin, and so let them.
    allowCredentials: (cors.credentials && cors.origins !== undefined) || undefined,
    maxAge: Math.max(1, cors.maxAge),
  };
  return allowOrigins.length > 0 ? [{ type: "CORS", cors: settings }] : [];
}
