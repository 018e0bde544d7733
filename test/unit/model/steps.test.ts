import fc from "fast-check";
import { RE2JS } from "re2js";
import { expect, test } from "vitest";
import { estimateSteps } from "../../../shared/model/steps.ts";

const compiledSteps = (expression: string) => RE2JS.compile(expression).programSize();

test("the estimate is never below the compiled size", () => {
  const atoms = ["a", ".", "\\d", "\\(", "\\x{41}", "[a-z]", "[])(]", "[^/]", "[[:alpha:]]", "$", "{", "(?i)", "(?s)"];
  const repeats = ["", "", "*", "+", "?", "*?", "{0}", "{3}", "{2,}", "{0,7}", "{4,9}?"];
  const { expression } = fc.letrec<{ expression: string; item: string }>((tie) => ({
    expression: fc
      .array(fc.array(tie("item"), { maxLength: 3 }), { minLength: 1, maxLength: 2 })
      .map((branches) => branches.map((items) => items.join("")).join("|")),
    item: fc
      .tuple(
        fc.oneof(
          { maxDepth: 2 },
          fc.constantFrom(...atoms),
          fc.tuple(fc.constantFrom("(", "(?:", "(?i:"), tie("expression")).map(([open, inner]) => `${open}${inner})`),
        ),
        fc.constantFrom(...repeats),
      )
      .map((parts) => parts.join("")),
  }));
  const property = fc.property(expression, (text) => {
    let steps = 0;
    try {
      steps = compiledSteps(text);
    } catch {
      fc.pre(false);
    }
    expect(estimateSteps(text)).toBeGreaterThanOrEqual(steps);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test.for(["(/|$)(.*)", "[a-z0-9]{1,1000}", "(v[0-9]+)/(users|groups)/[^/]+$"])("it is close for %s", (text) => {
  expect(estimateSteps(text)).toBeLessThan(1.5 * compiledSteps(text));
});
