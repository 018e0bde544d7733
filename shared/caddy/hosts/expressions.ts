import { isStartAnchor, tokensOf } from "../../model/expression-syntax.ts";
import { hasBranches } from "../../model/expressions.ts";
import { LONGEST_START } from "../../protocol/hosts.ts";

const LITERAL_START = new RegExp(`^(?:[-\\w/~:@=,](?![?*+{]|\\(\\?[-a-zA-Z]*\\))){0,${LONGEST_START}}`);

/**
 * Divides a path's expression into the text that it starts with, which is data, and a tail that Caddy must compile.
 * `/shop(/|$)(.*)` and `/blog(/|$)(.*)` have the same tail, so the second of them needs no reload.
 */
export function splitExpression(expression: string): { start: string; tail: string } {
  const start = isDivisible(expression) ? (LITERAL_START.exec(expression)?.[0] ?? "") : "";
  return { start: start.toLowerCase(), tail: expression.slice(start.length) };
}

/** It is not if a branch could skip the start, or if the tail looks at what comes before it. */
function isDivisible(expression: string): boolean {
  const looksBack = tokensOf(expression).some((token) => isStartAnchor(token) || /^\\[bB]$/.test(token.text));
  return !looksBack && !hasBranches(expression);
}
