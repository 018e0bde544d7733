import { LRUCache } from "lru-cache";
import { RE2JS } from "re2js";
import { messageOf } from "../kube/errors.ts";
import { branchesOf, tokensOf } from "./expression-syntax.ts";
import { withoutLookAhead } from "./look-ahead.ts";

const MAX_CHARACTERS = 1024;
/** The size of an expression once compiled, in which `a{100}` counts a hundred times. */
const MAX_STEPS = 2500;
const NO_LOOK_AROUND = "the only look-ahead or look-behind that works is a leading one in a path, as in /(?!admin).*";

/** Compiling is slow, and every build checks the same expressions again. */
const faults = new LRUCache<string, string>({ max: 20_000, memoMethod: findFault });

/** Why an RE2 expression cannot be used, if so. One that the proxy could not compile would fail the whole config. */
export function expressionFault(expression: string): string | undefined {
  if (expression.length > MAX_CHARACTERS) return `it is longer than the limit of ${MAX_CHARACTERS} characters`;
  return faults.memo(expression) || undefined;
}

/** The same for a route's expression, which may have a negative look-ahead: see look-ahead.ts. */
export function pathExpressionFault(expression: string): string | undefined {
  if (expression.length > MAX_CHARACTERS) return expressionFault(expression);
  const { pattern, exclusions } = withoutLookAhead(expression);
  return expressionFault(pattern) ?? (exclusions.length > 0 ? expressionFault(exclusions.join("|")) : undefined);
}

/** Empty if there is no fault. */
function findFault(expression: string): string {
  const escapes = expression.match(/\\./gs) ?? [];
  // \Q would swallow whatever is appended to the expression, and the proxy may know other Unicode classes than re2js.
  const refused = escapes.find((escaped) => /[QpPC]/.test(escaped));
  if (refused) return `${refused} is not supported`;
  if (/\(\?<?[=!]/.test(expression.replace(/\\./gs, "_"))) return NO_LOOK_AROUND;
  try {
    const steps = RE2JS.compile(expression).programSize();
    return steps > MAX_STEPS ? `it expands past the limit of ${MAX_STEPS} steps` : "";
  } catch (error) {
    return messageOf(error).replace("error parsing regexp: ", "").slice(0, 200);
  }
}

/** How many captures an expression has. It compiles nothing, so budgets can ask before the expression is checked. */
export function groupsOf(expression: string): number {
  return tokensOf(expression).filter(({ text }) => text === "(").length;
}

/** Matches as a route's expression does: from the start, in any letter case. */
export function matchesExpression(expression: string, path: string): boolean {
  const { pattern, exclusions } = withoutLookAhead(expression);
  const matches = (plain: string): boolean =>
    RE2JS.compile(plain, RE2JS.CASE_INSENSITIVE | RE2JS.DOTALL)
      .matcher(path)
      .lookingAt();
  return matches(pattern) && !exclusions.some(matches);
}

/** The text that every match of a path's expression starts with, letter case aside. */
export function literalPrefix(expression: string): string {
  const literal = /^([-\w/~%:@=,](?!(\(\?[-a-zA-Z]*\))*[?*{]))*/;
  return (hasBranches(expression) ? "" : literal.exec(expression)?.[0]) || "/";
}

/** Whether the expression has a `|` outside any group. */
export function hasBranches(expression: string): boolean {
  return branchesOf(expression).length > 1;
}
