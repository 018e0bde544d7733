// The path of a `location`, as a route's match.
import { hasBranches } from "../../../model/expressions.ts";
import { depthOf } from "../../../model/paths.ts";
import type { PathMatch } from "../../../model/route.ts";
import { InvalidValue, invalid } from "../annotations/values.ts";
import { LIMITS } from "../limits.ts";
import { expectArguments, patternOf, usable } from "./arguments.ts";
import type { Location } from "./block.ts";

export function pathOf(args: string[]): Pick<Location, "path" | "outranks"> {
  expectArguments(args, 1, 2);
  // The modifier may be joined to the path.
  const [modifier = "", text = ""] =
    args.length === 2 ? args : (/^(=|~\*?|\^~|)(.*)$/s.exec(args[0] ?? "") ?? []).slice(1);
  if (modifier === "~" || modifier === "~*") {
    return { path: expressionOf(text, modifier === "~"), outranks: false };
  }
  if (!["", "=", "^~"].includes(modifier)) invalid(modifier, "one of =, ^~, ~ and ~*");
  // nginx compares the text with a path that is decoded and resolved, so no other could match.
  if (!/^\/\P{Cc}*$/u.test(text) || !text.isWellFormed() || /\/\/|\/\.\.?\//.test(text)) invalid(text, "a plain path");
  if (text.length > LIMITS.pathCharacters || depthOf(text) > LIMITS.pathSegments) {
    throw new InvalidValue(`a path may have ${LIMITS.pathCharacters} characters and ${LIMITS.pathSegments} segments`);
  }
  const type = modifier === "=" ? "exact" : text === "/" ? "prefix" : "text";
  return { path: { type, value: text }, outranks: modifier === "^~" };
}

/** A route's expression is anchored at the start and ignores case. nginx's may match anywhere. */
export function expressionOf(written: string, keepsCase: boolean): PathMatch {
  const pattern = patternOf(written, true).replace(/\\./gs, (escaped) => (escaped === "\\/" ? "/" : escaped));
  const anchored = /^\^(?![*+?{])/.test(pattern) && !hasBranches(pattern);
  const value = (keepsCase ? "(?-i)" : "") + (anchored ? pattern.slice(1) : `.*?(?:${pattern})`);
  return { type: "regex", value: usable(value) };
}
