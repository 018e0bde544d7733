// Reads the arguments of directives: text with variables, expressions, and the condition of an `if`.
import type { Condition, Subject } from "../../../model/answers.ts";
import { tokensOf } from "../../../model/expression-syntax.ts";
import { expressionFault } from "../../../model/expressions.ts";
import { isVariable, type Template, type TemplatePart, type Variable } from "../../../model/template.ts";
import { splitVariables } from "../annotations/templates.ts";
import { InvalidValue, invalid } from "../annotations/values.ts";

/** Gives the variables that only this place has, such as `1` for `$1`. */
export type Scope = (name: string) => TemplatePart | undefined;

/** What `$1` to `$9` stand for: the route's captures, or the groups of a directive's own expression. */
export const CAPTURES: Scope = (name) => (/^[1-9]$/.test(name) ? { capture: Number(name) } : undefined);
export const NO_SCOPE: Scope = () => undefined;

export function textIn(scope: Scope, text: string): Template {
  return splitVariables(text, (name) => {
    const part = scope(name);
    if (part === undefined && /^\d$/.test(name)) throw new InvalidValue(`$${name} has no expression to come from here`);
    return part;
  });
}

/** nginx's `$server_name` is the first of a server's names, and ours is the request's host. With aliases they differ. */
export function withoutServerName(text: string): string {
  if (/\$\{?server_name\b/.test(text)) throw new InvalidValue("write the name in place of $server_name");
  return text;
}

export function expectArguments(args: string[], least: number, most = least): void {
  if (args.length < least || args.length > most) throw new InvalidValue("it has the wrong number of arguments");
}

/** An expression as RE2 must have it. nginx's `$` also matches before a last line feed, which a decoded path can have. */
export function patternOf(text: string, onPath: boolean): string {
  if (!onPath) return usable(text);
  const pieces = tokensOf(text).map((token) => (token.text === "$" ? "\\n?$" : token.text));
  return usable(pieces.join(""));
}

export function usable(pattern: string): string {
  const fault = expressionFault(pattern);
  if (fault) throw new InvalidValue(`its expression cannot be used: ${fault}`);
  return pattern;
}

const TESTABLE: Variable[] = [
  "scheme",
  "host",
  "hostHeader",
  "publicPort",
  "method",
  "requestUri",
  "path",
  "query",
  "clientAddress",
];

/** `args` are the words after `if`. The brackets may stand alone, or be joined to the first and the last word. */
export function conditionOf(args: string[]): Condition {
  if (!args[0]?.startsWith("(") || !args.at(-1)?.endsWith(")")) throw new InvalidValue("its condition needs brackets");
  const words = args.map((word, index) => word.slice(index === 0 ? 1 : 0, index === args.length - 1 ? -1 : undefined));
  if (words[0] === "") words.shift();
  if (words.at(-1) === "") words.pop();
  const [variable = "", operator, operand = ""] = words;
  const subject = subjectOf(variable);
  if (operator === undefined) return { subject, pattern: "^0?$", negated: true };
  expectArguments(words, 3);
  const negated = operator.startsWith("!") || undefined;
  if (/^!?=$/.test(operator)) {
    return { subject, equals: operand.includes("$") ? invalid(operand, "plain text") : operand, negated };
  }
  if (!/^!?~\*?$/.test(operator)) invalid(operator, "one of =, !=, ~, ~*, !~ and !~*");
  const flags = operator.endsWith("*") ? "(?i)" : "";
  return { subject, pattern: patternOf(flags + operand, isVariable(subject, "path")), negated };
}

function subjectOf(text: string): Subject {
  const [part = "", ...more] = textIn(NO_SCOPE, withoutServerName(text));
  // Caddy decodes and joins a query's parameters, where nginx takes the first as it was sent.
  const isField = typeof part === "object" && "from" in part && part.from !== "query";
  if (more.length === 0 && (isField || isVariable(part, ...TESTABLE))) return part as Subject;
  throw new InvalidValue("a condition can test the host, scheme, port, method, URI, address, a header or a cookie");
}
