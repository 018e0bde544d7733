// Lists of patterns in the syntax of nginx's `map`: a whole text in any letter case, `~EXPRESSION` or `~*EXPRESSION`.
import { parse as parseYaml } from "yaml";
import * as z from "zod";
import type { OptionRow } from "./row.ts";

export type Pattern = { text: string } | { expression: string; anyCase: boolean };

const MOST_PATTERNS = 2000;
/** One entry of a list that is written as text. A comma in quotes, brackets or braces does not end it. */
const ENTRY =
  /(?:^|(?<=[,\n]))\s*(?:"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')?(?:\\.|\([^()\n]*\)|\{[^{}\n]*\}|\[[^[\]\n]*\]|[^,\n])*/g;
const QUOTED = /^(?:"((?:\\.|[^"\\])*)"|'((?:\\.|[^'\\])*)')$/;

/** Splits entries that are separated by commas or line breaks. */
export function entriesOf(text: string): string[] {
  return (text.match(ENTRY) ?? []).map((entry) => entry.trim()).filter(Boolean);
}

const pattern = z.string({ error: "an entry is not text. Put it in quotes" }).transform((typed, context): Pattern => {
  const entry = typed.trim();
  const quoted = QUOTED.exec(entry);
  const text = quoted ? (quoted[1] ?? quoted[2] ?? "").replace(/\\(["'\\])/g, "$1") : entry;
  const [, mark, rest = ""] = /^(~\*?|\\)?(.*)$/s.exec(text) ?? [];
  const refuse = (cause: string): void => context.addIssue(`the entry ${JSON.stringify(entry.slice(0, 80))} ${cause}`);
  if (entry === "") refuse(`is blank. To match an empty or missing value, write '""'`);
  else if (!quoted && /^["']/.test(entry)) refuse("has a stray quote");
  else if (/\p{Cc}/u.test(entry) || entry.length > 1024) refuse("is not one line of at most 1024 characters");
  else if (mark && rest === "") refuse(`has nothing after ${mark}`);
  return mark?.startsWith("~") ? { expression: rest, anyCase: mark === "~*" } : { text: rest };
});

/** A YAML or JSON list, or text for `entriesOf`. The expressions are checked in translate/ingress/options.ts. */
export function patterns(description: string): OptionRow<Pattern[]> {
  const decode = (value: string): unknown => {
    if (/^(#.*\s+)*(\[|- )/.test(value)) return parseYaml(value, { schema: "failsafe" });
    const entries = entriesOf(value);
    return entries.length > 0 ? entries : [""];
  };
  return { schema: z.array(pattern).max(MOST_PATTERNS).default([]), decode, description };
}
