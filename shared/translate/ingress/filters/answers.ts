import { type AnswerRule, describeRule } from "../../../model/answers.ts";
import type { Filter } from "../../../model/filters.ts";
import { same, type Values } from "../annotations/row.ts";
import { integer, type Parser } from "../annotations/values.ts";

const fixedAnswer: Parser<AnswerRule> = (text) => {
  const [, status = "", body] = /^(\S+)\s*(.*)$/s.exec(text.replaceAll("\r\n", "\n")) ?? [];
  return { when: [], status: integer(200, 599)(status), body: body ? [body] : undefined };
};

export const rows = {
  own: {
    respond: same(
      fixedAnswer,
      "A status, and optionally a text, such as `503 Back at noon`. Every request gets it, before any address list or authentication.",
      { guard: true },
    ),
  },
};

export function lower({ own }: Values<typeof rows>): Filter<"answers"> | undefined {
  return own.respond && { type: "answers", rules: [own.respond] };
}

export function describe({ rules }: Filter<"answers">): string[] {
  return rules.map((rule) => `answers with ${describeRule(rule)}`);
}
