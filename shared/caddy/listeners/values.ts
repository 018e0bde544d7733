// A listener route's filters are all data. Each kind is one value of the route's row, and the routes that apply it are
// part of the server, so no change to a filter needs a reload.
import { always, type CaddyRoute, equals, not, setEdited, subroute, when } from "../routes/json.ts";
import { selectValues, valueAt } from "../routes/row.ts";

const NAMES = ["answer_edits", "cors", "path_change", "redirect", "request_edits"] as const;
export type ValueName = (typeof NAMES)[number];

/** A row can hold neither a control character nor its own separator. The tilde must come first. */
const ESCAPES = [
  ["~", "~s"],
  ["\n", "~n"],
  ["\t", "~t"],
] as const;

/** The row's values. A route with no filters has none, and so takes the shortest way through Caddy. */
export function valuesOf(texts: Record<ValueName, string>): string[] {
  const escaped = (text: string): string => ESCAPES.reduce((done, [from, to]) => done.replaceAll(from, to), text);
  return NAMES.some((name) => texts[name]) ? NAMES.map((name) => escaped(texts[name])) : [];
}

/** A user's text as one line of a value. */
export function oneLine(text: string): string {
  return text.toWellFormed().replace(/[^\P{Cc}\t]/gu, " ");
}

/** Runs these routes if the row has values. */
export function withValues(routes: object[]): CaddyRoute {
  return when(selectValues(NAMES.length), subroute(routes));
}

export function textOf(name: ValueName): string {
  return `{http.vars.${name}}`;
}

/** Inside `withValues`: runs these routes if that value is not empty. They find it in `textOf(name)`. */
export function withValue(name: ValueName, routes: object[]): CaddyRoute {
  const value = valueAt(NAMES.indexOf(name) + 1);
  const edits = ESCAPES.toReversed().map(([replace, search]) => ({ search, replace }));
  return when(not(equals(value, "")), subroute([always(...setEdited(name, value, edits)), ...routes]));
}
