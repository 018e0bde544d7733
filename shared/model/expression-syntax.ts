// Reads the structure of an expression's text, without compiling it.

/** An escape, a character class, the start of a group, a change of flags, a counted repeat, or any other character. */
const TOKEN = /\\(?:x\{\w*\}|.)|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]?|\(\?(?:!|[-a-zA-Z]*[:)])|\{\d+(?:,\d*)?\}|./gs;

export interface Token {
  text: string;
  /** How many groups enclose it. A group does not enclose its own parentheses. */
  depth: number;
}

export function tokensOf(expression: string): Token[] {
  let depth = 0;
  return Array.from(expression.matchAll(TOKEN), ([text]) => {
    if (text === ")") return { text, depth: --depth };
    return { text, depth: text.startsWith("(") && !isFlags(text) ? depth++ : depth };
  });
}

export function textOf(tokens: Token[]): string {
  return tokens.map(({ text }) => text).join("");
}

/** Such as `(?i)`. A repeat that follows it applies to the item before it. */
export function isFlags(text: string): boolean {
  return /^\(\?.*\)$/.test(text);
}

export function isRepeat(text: string): boolean {
  return /^(?:[*+?]|\{.+)$/.test(text);
}

export function isStartAnchor({ text }: Token): boolean {
  return text === "^" || text === "\\A";
}

/** The parts between the `|`s that are outside any group. */
export function branchesOf(expression: string): string[] {
  if (!expression.includes("|")) return [expression];
  const branches = [""];
  for (const { text, depth } of tokensOf(expression)) {
    if (text === "|" && depth === 0) branches.push("");
    else branches[branches.length - 1] += text;
  }
  return branches;
}
