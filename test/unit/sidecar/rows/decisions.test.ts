import fc from "fast-check";
import { expect, test } from "vitest";
import { decisionsFor } from "../../../../infra/sidecar/rows/decisions.ts";
import { END, FOLD_CASE, PATH_TO_KEY, replaceEach } from "../../../../infra/sidecar/rows/names.ts";

/** Each expression's id is its source. */
const passes = ({ type, path: start, expression = "" }, path: string) => {
  if (type === "exact") return path === start;
  if (type === "prefix") return start === "/" || `${path}/`.startsWith(`${start}/`);
  return type === "text" ? path.startsWith(start) : new RegExp(`^${start}(?:${expression})`, "isu").test(path);
};

/** Answers the questions as Caddy does. Returns the row, and how many questions led to it. */
function walk(decision, path: string) {
  const whole = replaceEach(path, PATH_TO_KEY) + END;
  let [unread, asked] = [whole, 0];
  for (; typeof decision !== "string"; asked++) {
    const { ask, length, expression, cases, otherwise } = decision;
    if (ask === "path") unread = whole;
    const read = ask === "segment" ? /^(\|[^|$]*|\$)?/.exec(unread)[0] : [...unread].slice(0, length).join("");
    const isYes = ask === "expression" && new RegExp(`^(?:${expression})`, "isu").test(path.slice(length));
    const key = { segment: read, text: read, anyCase: replaceEach(read, FOLD_CASE), expression: isYes && "yes" }[ask];
    if (cases?.has(key) && ask !== "expression") unread = unread.slice(read.length);
    decision = cases?.get(key) ?? otherwise;
  }
  return { row: decision, asked };
}

function entriesIn(decision, seen = new Set()): number {
  if (typeof decision === "string" || seen.has(decision)) return 1;
  seen.add(decision);
  return [...(decision.cases?.values() ?? []), decision.otherwise].reduce((sum, one) => sum + entriesIn(one, seen), 1);
}

const numbered = (tests) => tests.map((one, index) => ({ ...one, text: `row ${index}` }));
const startOf = (rows) => decisionsFor(rows, [], "none").start;

const pathOf = (word) =>
  fc
    .tuple(fc.array(word, { maxLength: 6 }), fc.boolean())
    .map(([words, slash]) => `/${words.join("/")}${slash && words.length > 0 ? "/" : ""}`);
const LONG = "a".repeat(300);
const path = pathOf(fc.constantFrom("a", "a", "ab", "A", "s", "\u017f", "|", "$", "%7c", "*", "😀", LONG, `${LONG}b`));
const anyCase = fc.record({
  type: fc.constant("anyCase"),
  path: pathOf(fc.constantFrom("a", "a", "ab", "s")),
  expression: fc.constantFrom(undefined, "$", "(/|$)", ".*b"),
});
const plain = fc
  .record({ type: fc.constantFrom("exact", "prefix", "text"), path })
  .map((one) => (one.type === "prefix" ? { ...one, path: one.path.replace(/(.)\/$/, "$1") } : one));

test("a request ends at the first row that matches it", () => {
  const tests = fc.array(fc.oneof(plain, plain, anyCase), { maxLength: 25, size: "max" });
  const property = fc.property(tests, fc.array(path, { minLength: 10 }), (some, paths) => {
    const rows = numbered(some);
    const start = startOf(rows);
    for (const asked of [...paths, ...rows.flatMap(({ path }) => [path, `${path}b`, `${path}/`, path.toUpperCase()])])
      expect(walk(start, asked).row, asked).toBe(rows.find((row) => passes(row, asked))?.text ?? "none");
  });
  fc.assert(property, { seed: 17, numRuns: Number(process.env.PROPERTY_RUNS ?? 150) });
});

test("paths with one row need no question, and a common host needs one", () => {
  const rows = ["/api", "/docs", "/"].map((path) => ({ type: "prefix", path, text: "row" }));
  expect(startOf(rows)).toBe("row");
  expect(walk(startOf(numbered(rows)), "/docs/a/b")).toEqual({ row: "row 1", asked: 1 });
});

test("one of a hundred expressions is found by its start, without trying the others", () => {
  const rows = numbered(Array.from({ length: 100 }, (_, n) => ({ type: "anyCase", path: `/v${n}x`, expression: "/" })));
  expect(walk(startOf(rows), "/v99x/")).toEqual({ row: "row 99", asked: 2 });
  expect(walk(startOf(rows), "/V99X/").asked).toBeLessThan(6);
});

test.for(
  Object.entries({
    "expressions between many prefixes": (n) =>
      n % 2 ? { type: "anyCase", path: "/", expression: `x${n}$` } : { type: "prefix", path: `/p${n}` },
    "the deepest paths": (n) => ({ type: "prefix", path: `/p${n}${"/a".repeat(63)}` }),
    "texts of every length": (n) => ({ type: "text", path: `/${"a".repeat(n)}b` }),
  }),
)("%s take a bounded number of files", ([, make]) => {
  const rows = numbered(Array.from({ length: 1000 }, (_, n) => make(n)));
  const start = startOf(rows);
  expect(entriesIn(start)).toBeLessThan(40 * rows.length);
  for (const path of ["/x999", "/p998/x", `/p7${"/a".repeat(64)}`, `/${"a".repeat(700)}b`, "/none"])
    expect(walk(start, path).row).toBe(rows.find((row) => passes(row, path))?.text ?? "none");
});
