import fc from "fast-check";
import { expect, test } from "vitest";
import { splitExpression } from "../../../../shared/caddy/hosts/expressions.ts";
import { expressionFault, matchesExpression } from "../../../../shared/model/expressions.ts";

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
