import fc from "fast-check";
import { expect, test } from "vitest";
import { InvalidValue } from "../../../../../shared/translate/ingress/annotations/values.ts";
import { parseSnippet } from "../../../../../shared/translate/ingress/snippets/syntax.ts";

const shapeOf = (directives) =>
  directives.map(({ name, args, block }) => (block ? [name, ...args, shapeOf(block)] : [name, ...args]));
const read = (text: string) => shapeOf(parseSnippet(text));

test.for([
  [
    "a b;c\td\n e ;",
    [
      ["a", "b"],
      ["c", "d", "e"],
    ],
  ],
  ["\uFEFFa 'b\r\nc';\r\n# d;\r\ne; # f", [["a", "b\nc"], ["e"]]],
  ["a b#c # d;\n e;", [["a", "b#c", "e"]]],
  [`a "b; {c} # 'd'" '"' "";`, [["a", "b; {c} # 'd'", '"', ""]]],
  [
    'a b"; deny all; c d";',
    [
      ["a", 'b"'],
      ["deny", "all"],
      ["c", 'd"'],
    ],
  ],
  [String.raw`a "\"\\\n\." b\;c\ d;`, [["a", '"\\\n\\.', String.raw`b\;c\ d`]]],
  ["a $" + "{b}c d};", [["a", "$" + "{b}c", "d}"]]],
  [
    'if ($a = "b"){c;}d{}',
    [
      ["if", "($a", "=", "b", ")", [["c"]]],
      ["d", []],
    ],
  ],
])("%j is read as nginx reads it", ([text, shape]) => {
  expect(read(text)).toEqual(shape);
});

test.for(
  [
    ["a;\nb c", '`b c` on line 2 does not end in ";"'],
    ["a { b }", '`b }` on line 1 does not end in ";"'],
    ["a b {\nc;", "`a b` on line 1 has no closing brace"],
    ["a; } b {", 'starts with an unexpected "}"'],
    ["a;;", 'starts with an unexpected ";"'],
    ['a "b;', "has no closing quote"],
    ['a "b"c;', "has text right after a closing quote"],
    ["a \\", "ends in a backslash"],
    ["a{".repeat(5) + "}".repeat(5), "limit of 4 nested blocks"],
    ["a;".repeat(1001), "limit of 1000 directives"],
    [`a ${"b".repeat(32_768)};`, "limit of 32768 characters"],
  ].map(([text, message]) => ({ text, message })),
)("an error says $message", ({ text, message }) => {
  expect(() => parseSnippet(text)).toThrow(message);
});

const SPECIAL = [..."\"'\\;{}#$() \t\n", "a", "n", "é", "😀"];
const word = fc.string({ unit: fc.constantFrom(...SPECIAL), maxLength: 6 });
const gap = fc.constantFrom(" ", "\t", "\n", "\r\n", ' # a; "b {\n', "  ");
/** A word, and one way to write it. */
const written = fc.tuple(word, fc.constantFrom('"', "'", ""), gap).map(([text, mark, after]) => {
  const quote = /^[an(é😀][^\s;{\\$]*$/u.test(text) ? mark : mark || '"';
  const escaped = quote ? text.replaceAll("\\", "\\\\").replaceAll(quote, `\\${quote}`) : text;
  return { shape: text, text: quote + escaped + quote + after };
});
const directives = (depth: number) => {
  const block = depth === 0 ? fc.constant(undefined) : fc.option(directives(depth - 1), { nil: undefined, freq: 2 });
  const one = fc.tuple(fc.array(written, { minLength: 1, maxLength: 4 }), block, fc.oneof(gap, fc.constant("")));
  return fc.array(one, { maxLength: 3 }).map((list) => ({
    shape: list.map(([words, inner]) => [...words.map((it) => it.shape), ...(inner ? [inner.shape] : [])]),
    text: list
      .map(([words, inner, after]) => words.map((it) => it.text).join("") + (inner ? `{${inner.text}}` : ";") + after)
      .join(""),
  }));
};

test("directives come back as they were, however they are quoted and spaced", () => {
  const property = fc.property(directives(3), ({ text, shape }) => void expect(read(text)).toEqual(shape));
  fc.assert(property, { seed: 18, numRuns: 500 });
});

test("any text is read, or refused with a line", () => {
  const text = fc.string({
    unit: fc.oneof(fc.constantFrom(...SPECIAL, "\r", "\udc00"), fc.string({ unit: "binary", maxLength: 1 })),
    maxLength: 24,
  });
  const property = fc.property(text, (snippet) => {
    try {
      parseSnippet(snippet);
    } catch (error) {
      expect(error).toBeInstanceOf(InvalidValue);
      expect(error.message).toMatch(/on line \d+ /);
    }
  });
  fc.assert(property, { seed: 18, numRuns: 5000 });
});
