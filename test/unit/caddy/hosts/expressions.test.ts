import fc from "fast-check";
import { expect, test } from "vitest";
import { splitExpression } from "../../../../shared/caddy/hosts/expressions.ts";
import {
  expressionFault,
  literalPrefix,
  matchesExpression,
  pathExpressionFault,
} from "../../../../shared/model/expressions.ts";
import { expression as anyExpression, expressionPath, referenceMatch } from "../../../support/expressions.ts";

test("expressions that differ only in their start have one tail", () => {
  expect(splitExpression("/Shop(/|$)(.*)")).toEqual({ start: "/shop", tail: "(/|$)(.*)" });
  expect(splitExpression("/blog/?(.*)")).toEqual({ start: "/blog", tail: "/?(.*)" });
  expect(splitExpression("/plain")).toEqual({ start: "/plain", tail: "" });
});

test("the start and then the tail match what the whole expression does", () => {
  const pieces = [
    "a",
    "a",
    "B",
    "/",
    "|",
    "(",
    ")",
    "[",
    "]",
    "\\",
    "\\b",
    "^",
    "$",
    "*",
    "?",
    "{2}",
    ".",
    "(?-i)",
    "[(]",
  ];
  const expression = fc.array(fc.constantFrom(...pieces), { maxLength: 6 }).map((some) => `/${some.join("")}`);
  const path = fc.array(fc.constantFrom(..."aaAb/(|"), { maxLength: 4 }).map((some) => `/${some.join("")}`);
  const property = fc.property(expression, fc.array(path, { minLength: 8 }), (whole, paths) => {
    fc.pre(!expressionFault(whole));
    const { start, tail } = splitExpression(whole);
    for (const asked of paths) {
      const matches = asked.toLowerCase().startsWith(start) && matchesExpression(tail, asked.slice(start.length));
      expect(matches, `${whole} on ${asked}`).toBe(matchesExpression(whole, asked));
    }
  });
  fc.assert(property, { seed: 17, numRuns: Number(process.env.PROPERTY_RUNS ?? 400) });
});

test("an expression that is accepted matches as in JavaScript, whole or divided, and only under its literal start", () => {
  const property = fc.property(anyExpression, fc.array(expressionPath, { minLength: 8 }), (whole, paths) => {
    fc.pre(!pathExpressionFault(whole));
    const { start, tail } = splitExpression(whole);
    for (const asked of paths) {
      const expected = referenceMatch(whole, asked) !== null;
      const divided = asked.toLowerCase().startsWith(start) && matchesExpression(tail, asked.slice(start.length));
      expect([matchesExpression(whole, asked), divided], `${whole} on ${asked}`).toEqual([expected, expected]);
      if (expected) expect(asked.toLowerCase().startsWith(literalPrefix(whole).toLowerCase())).toBe(true);
    }
  });
  fc.assert(property, { seed: 18, numRuns: Number(process.env.PROPERTY_RUNS ?? 400) });
});

test.for([
  ["/(?!admin).*", true],
  ["/((?!api|static/).*)", true],
  ["/app(/|$)((?!admin).*)", true],
  ["/([^/]+)/(?!a)(?!b)(.*)", true],
  ["/?(?!admin).*", false],
  ["/((?!admin).)*$", false],
  ["/(x|(?!admin).*)", false],
  ["/(?!admin).*|/x", false],
  ["/(?!a(?!b))", false],
  ["/(?!*)", false],
  ["/(?!admin", false],
  ["/(?=admin)", false],
])("whether the look-ahead in %s is usable", ([path, usable]) => {
  expect(pathExpressionFault(path) === undefined).toBe(usable);
});
