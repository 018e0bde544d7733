// Captures come from the decoded path, so a client can put any byte into one. A rewrite encodes its whole result. Anywhere
// else, such as in a header or a redirect, a capture is encoded here first.
import type { Capture } from "../../model/template.ts";
import { always, type CaddyRoute, matches, setEdited, setVars, when } from "./json.ts";
import { valueAt } from "./row.ts";

/** In a template from `RowData`: the row's value with this number, which may have to be `encoded`. */
export type RowValue = Capture & { encoded?: true };

const CONTROLS = Array.from({ length: 32 }, (_, code) => String.fromCharCode(code));
/** What would end a header, a path, a query's value or a cookie's attribute, or act in a replacement's text. The `%` must come first. */
const UNSAFE = [...'% "#$&;<>?\\\x7f', ...CONTROLS];
const hexOf = (character: string): string => Buffer.from(character).toString("hex").toUpperCase();
const ANY_UNSAFE = `[${UNSAFE.map((character) => `\\x${hexOf(character)}`).join("")}]`;
const ENCODE = UNSAFE.map((search) => ({ search, replace: `%${hexOf(search)}` }));

export function placeholderOf({ capture, encoded }: RowValue): string {
  return encoded ? `{http.vars.encoded_${capture}}` : valueAt(capture);
}

/** Sets the placeholder of an encoded value. */
export function encodeValue(number: number): CaddyRoute[] {
  const [value, name] = [valueAt(number), `encoded_${number}`];
  return [always(setVars({ [name]: value })), when(matches(value, ANY_UNSAFE), ...setEdited(name, value, ENCODE))];
}
