// Random path expressions, and what they mean to JavaScript, which has look-ahead and shares no code with the product.
import fc from "fast-check";

const atom = fc.constantFrom(..."xxxyyY//.", "[xy]", "[^/]", "\\(", "[|(]", "(/|$)", "[^/]+/");
const repeated = fc.tuple(atom, fc.constantFrom("", "", "", "", "?", "*")).map((two) => two.join(""));
const joined = (item, maxLength: number, between = "", minLength = 0) =>
  fc.array(item, { minLength, maxLength }).map((some) => some.join(between));

const { branches, sequence } = fc.letrec((tie) => ({
  item: fc.oneof(
    { maxDepth: 2 },
    { weight: 12, arbitrary: repeated },
    { weight: 2, arbitrary: fc.constantFrom("^", "$", "\\b", "(.*)") },
    {
      weight: 4,
      arbitrary: fc
        .tuple(fc.constantFrom("(", "(?:", "(?!", "(?!"), tie("branches"), fc.constantFrom(")", ")", ")", ")?"))
        .map((three) => three.join("")),
    },
  ),
  sequence: joined(tie("item"), 3),
  branches: joined(tie("sequence"), 2, "|", 1),
}));

const lookingAhead = fc
  .tuple(joined(atom, 2), fc.boolean(), branches, sequence, sequence)
  .map(([start, grouped, not, inner, end]) =>
    grouped ? `/${start}((?!${not})${inner})${end}` : `/${start}(?!${not})${inner}`,
  );

export const expression = fc.oneof(
  branches.map((text) => `/${text}`),
  fc.tuple(sequence, sequence).map(([one, other]) => `/${one}|^/${other}`),
  lookingAhead,
);

export const expressionPath = joined(fc.constantFrom(..."xxyyX/("), 4).map((text) => `/${text}`.replace(/\/+/g, "/"));

export function referenceMatch(text: string, path: string) {
  return new RegExp(`^(?:${text.replaceAll("\\A", "^")})`, "is").exec(path);
}
