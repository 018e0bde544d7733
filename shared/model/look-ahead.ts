// RE2 has no look-ahead. But if a negative one stands at a place that the path alone decides, as in `/(?!admin).*`, the
// expression means two plain ones: the path must match `/.*`, and must not match `/admin`.
import { branchesOf, isFlags, isRepeat, type Token, textOf, tokensOf } from "./expression-syntax.ts";

export interface PlainExpressions {
  /** Must match. Its groups have the numbers that they have in the whole expression. */
  pattern: string;
  /** None of these may match. Like `pattern`, they are tried from the start of the text. */
  exclusions: string[];
}

const NEGATIVE = "(?!";
/** Pieces that can match a given text in only one way. */
const CERTAIN = [
  /\(\/\|\$\)/,
  /\[\^\/\][+*](?=\)?\/)/,
  /\((?:\?:)?(?!\?)|\)/,
  /\\[^a-zA-Z0-9]|\\[dwsDWS]/,
  /\[(?:\^|(?!\^))[^\][\\]+\]/,
  /[^\\()[{|*+?^$]/,
];
const PIECE = new RegExp(CERTAIN.map(({ source }) => source).join("|"), "gy");

/** An expression with no such look-ahead is returned as it is. */
export function withoutLookAhead(expression: string): PlainExpressions {
  return (expression.includes(NEGATIVE) && divide(tokensOf(expression))) || { pattern: expression, exclusions: [] };
}

function divide(tokens: Token[]): PlainExpressions | undefined {
  const first = tokens.findIndex(({ text }) => text === NEGATIVE);
  const depth = tokens[first]?.depth;
  const before = textOf(tokens.slice(0, first));
  const pieces = before.match(PIECE) ?? [];
  if (depth === undefined || pieces.join("") !== before) return undefined;

  const bodies: Token[][] = [];
  let rest = tokens.slice(first);
  while (rest[0]?.text === NEGATIVE) {
    const end = rest.findIndex((token) => token.text === ")" && token.depth === depth);
    if (end < 0) return undefined;
    bodies.push(rest.slice(1, end));
    rest = rest.slice(end + 1);
  }
  if (bodies.flat().some(({ text }) => isFlags(text)) || canSkip(rest, depth)) return undefined;

  // The groups inside a negative look-ahead capture nothing, but take up numbers.
  const emptyGroups = "()".repeat(bodies.flat().filter(({ text }) => text === "(").length);
  const place = pieces.filter((piece) => !["(", "(?:", ")"].includes(piece)).join("");
  const exclusions = bodies.flatMap((body) => branchesOf(textOf(body)));
  // Without the look-ahead's parenthesis before it, a repeat would apply to the place.
  if (exclusions.some((branch) => isRepeat(tokensOf(branch)[0]?.text ?? ""))) return undefined;
  return { pattern: before + emptyGroups + textOf(rest), exclusions: exclusions.map((branch) => place + branch) };
}

/** Whether a match could go round the look-ahead, or pass it twice. `rest` follows it, inside `depth` groups. */
function canSkip(rest: Token[], depth: number): boolean {
  let enclosing = depth;
  let mayRepeatIt = true;
  for (const { text, depth: own } of rest) {
    if ((mayRepeatIt && isRepeat(text)) || (text === "|" && own <= enclosing)) return true;
    if (!isFlags(text)) mayRepeatIt = own < enclosing;
    enclosing = Math.min(enclosing, own);
  }
  return false;
}
