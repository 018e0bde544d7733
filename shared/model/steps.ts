import { isFlags, tokensOf } from "./expression-syntax.ts";

/** Every program has a step that fails and a step that matches, and an empty one has a step that does nothing. */
const OVERHEAD = 3;
const MOST = 1_000_000_000;

/**
 * The size of an RE2 expression once compiled, in which `a{100}` counts a hundred times. It is estimated from above,
 * in one pass over the text, since compiling is too slow for thousands of expressions that may then be refused.
 */
export function estimateSteps(expression: string): number {
  const outer: number[] = [];
  /** The steps of the innermost open group, and of its last item, to which a repeat applies. */
  let [steps, last] = [0, 0];
  for (const { text: token } of tokensOf(expression)) {
    // A repeat that follows a change of flags, such as `(?i)`, applies to the item before that.
    if (isFlags(token)) continue;
    if (token.startsWith("(")) {
      outer.push(steps);
      [steps, last] = [0, 0];
      continue;
    }
    const [, least, most] = /^\{(\d+)(?:,(\d*))?/.exec(token) ?? [];
    let item = token === "|" ? 2 : 1;
    if (token === ")" && outer.length > 0) [item, steps] = [steps + 3, outer.pop() ?? 0];
    else if (least !== undefined || "*+?".includes(token)) [item, steps] = [repeated(last, least, most), steps - last];
    [steps, last] = [steps + item, item];
  }
  return Math.min(
    MOST,
    outer.reduce((sum, open) => sum + open, steps + OVERHEAD),
  );
}

/** Each optional copy takes a further step, and a loop takes up to two. */
function repeated(steps: number, least = "1", most = ""): number {
  const copies = Math.max(1, Number(most || least));
  return Math.min(MOST, steps * copies + (most ? Math.max(0, copies - Number(least)) : 2));
}
