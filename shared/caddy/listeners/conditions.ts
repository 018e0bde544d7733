// What a row asks of a request, beyond its path.
import type { FieldMatch, RequestMatch } from "../../model/listener-routes.ts";
import type { RowCondition } from "../../protocol/hosts.ts";
import { quoteRegex } from "../routes/json.ts";

export function conditionsOf({ method, headers = [], query = [], pathPattern }: RequestMatch): RowCondition[] {
  const all: RowCondition[] = [
    ...(method ? [conditionOf("method", { name: "", equals: method })] : []),
    ...headers.map((field) => conditionOf("header", { ...field, name: field.name.toLowerCase() })),
    ...query.map((field) => conditionOf("query", field)),
    ...(pathPattern === undefined ? [] : [conditionOf("path", { name: "", pattern: pathPattern })]),
  ];
  // Caddy compiles an expression for each request, so those come last.
  return all.sort((a, b) => Number("pattern" in a) - Number("pattern" in b));
}

/** A row holds no control character, so an expression spells those out. */
function conditionOf(part: RowCondition["in"], field: FieldMatch): RowCondition {
  const name = field.name.toWellFormed().replace(/\p{Cc}/gu, "\ufffd");
  if ("equals" in field && !/\p{Cc}/u.test(field.equals))
    return { in: part, name, equals: field.equals.toWellFormed() };
  const written = "equals" in field ? quoteRegex(field.equals) : field.pattern;
  const spell = (token: string, control?: string): string =>
    control ? `\\x{${control.charCodeAt(0).toString(16)}}` : token;
  return { in: part, name, pattern: written.toWellFormed().replace(/\\?(\p{Cc})|\\./gsu, spell) };
}
