import type { Pattern } from "../../options/patterns.ts";
import { equals, type Matcher, not, quoteRegex } from "./json.ts";

/**
 * Matchers of which one holds if the value of `placeholder` fits a pattern. `matching` makes the matcher for an
 * expression. As in nginx, an empty value fits only the empty text, and no expression.
 */
export function fitsAny(patterns: Pattern[], placeholder: string, matching: (pattern: string) => Matcher): Matcher[] {
  const isEmpty = equals(placeholder, "");
  const texts = patterns.flatMap((one) => ("text" in one ? one.text : []));
  // Sorted, the branches that start alike are neighbours, and Go then tests their common start once.
  const branches = (anyCase: boolean): string[] =>
    patterns.flatMap((one) => ("expression" in one && one.anyCase === anyCase ? `(?:${one.expression})` : [])).sort();
  const whole = texts.filter(Boolean).map(quoteRegex).sort();
  const expressions = [
    whole.length > 0 && `^(?i:${whole.join("|")})$`,
    branches(false).join("|"),
    branches(true).length > 0 && `(?i)${branches(true).join("|")}`,
  ];
  return [
    ...(texts.includes("") ? [isEmpty] : []),
    ...expressions.flatMap((expression) => (expression ? [{ ...matching(expression), ...not(isEmpty) }] : [])),
  ];
}
