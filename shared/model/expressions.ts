import { LRUCache } from "lru-cache";
import { RE2JS } from "re2js";
import { messageOf } from "../kube/errors.ts";

const MAX_CHARACTERS = 1024;
/** The size of an expression once compiled, in which `a{100}` counts a hundred times. */
const MAX_STEPS = 2500;

/** Compiling is slow, and every build checks the same expressions again. */
const faults = new LRUCache<string, string>({ max: 20_000, memoMethod: findFault });

/** Why an RE2 expression cannot be used, if so. One that the proxy could not compile would fail the whole config. */
export function expressionFault(expression: string): string | undefined {
  if (expression.length > MAX_CHARACTERS) return `it is longer than the limit of ${MAX_CHARACTERS} characters`;
  return faults.memo(expression) || undefined;
}

/** Empty if there is no fault. */
function findFault(expression: string): string {
  const escapes = expression.match(/\\./gs) ?? [];
  // \Q would swallow whatever is appended to the expression, and the proxy may know other Unicode classes than re2js.
  const refused = escapes.find((escaped) => /[QpPC]/.test(escaped));
  if (refused) return `${refused} is not supported`;
  if (/\(\?<?[=!]/.test(expression.replace(/\\./gs, "_"))) return "RE2 has no look-ahead or look-behind";
  try {
    const steps = RE2JS.compile(expression).programSize();
    return steps > MAX_STEPS ? `it expands past the limit of ${MAX_STEPS} steps` : "";
  } catch (error) {
    return messageOf(error).replace("error parsing regexp: ", "").slice(0, 200);
  }
}

const groups = new LRUCache<string, number>({ max: 20_000, memoMethod: (text) => RE2JS.compile(text).groupCount() });

/** How many captures a usable expression has. */
export function groupsOf(expression: string): number {
  return groups.memo(expression);
}

/** Matches as a route's expression does: from the start, in any letter case. */
export function matchesExpression(expression: string, path: string): boolean {
  return RE2JS.compile(expression, RE2JS.CASE_INSENSITIVE | RE2JS.DOTALL)
    .matcher(path)
    .lookingAt();
}

/** The text that every match of a path's expression starts with, letter case aside. */
export function literalPrefix(expression: string): string {
  return (hasBranches(expression) ? "" : /^([-\w/~%:@=,](?![?*{]))*/.exec(expression)?.[0]) || "/";
}

/** Whether the expression may have a `|` outside any group. */
export function hasBranches(expression: string): boolean {
  return expression.replace(/\([^()]*\)/g, "").includes("|");
}
