// Tests a request's method, headers or query against text that comes from a row.
//
// Only a CEL expression can read a header whose name is data. There is one such expression, and it is ours: a published
// config may have none, since it could read any placeholder.
import type { Matcher } from "../../../shared/caddy/routes/json.ts";
import type { RowCondition } from "../../../shared/protocol/hosts.ts";
import { SLASH_IN_ROW } from "./names.ts";

/** `below` compares bytes. `random` is the request's own number. */
export type Condition = RowCondition | { in: RowCondition["in"] | "random"; name: string; below: string };

const [NEXT_CONDITION, NEXT_FIELD] = ["\x03", "\x04"];
const QUERY = "http.request.uri.query";

function placeholderOf({ in: part, name }: Condition): string {
  if (part === "query") return `${QUERY}.${name}`;
  if (part === "header") return name === "host" ? "http.request.hostport" : `http.request.header.${name}`;
  return { method: "http.request.method", path: "http.vars.subject", random: "http.request.uuid" }[part];
}

/** For each condition: the placeholder to read, how to compare it, and with what. */
export function formatConditions(conditions: Condition[]): string {
  const comparison = (it: Condition): string[] =>
    "equals" in it ? ["=", it.equals] : "below" in it ? ["<", it.below] : ["~", `^(?:${it.pattern})$`];
  return conditions.map((it) => [placeholderOf(it), ...comparison(it)].join(NEXT_FIELD)).join(NEXT_CONDITION);
}

const read = (placeholder: string): string => `string(ph(req, ${placeholder}))`;

/** Caddy joins a repeated parameter's values with commas. The query as it was sent tells how many the first one has. */
const FIRST_VALUE = `
  cel.bind(sent, ${read(`"${QUERY}"`)}.split("&").filter(it, it.startsWith(field[0].substring(${QUERY.length + 1}) + "=")),
    sent.size() < 2 ? joined : cel.bind(parts, joined.split(","),
      parts.slice(0, math.least(parts.size(), sent[0].lowerAscii().replace("%2c", ",").split(",").size())).join(",")))`;

/** Matches if all the conditions in this variable hold. */
export function allHold(variable: string): Matcher {
  const [slash, nextCondition, nextField] = [SLASH_IN_ROW, NEXT_CONDITION, NEXT_FIELD].map((it) => JSON.stringify(it));
  const expression = `
    ${read(`"http.vars.${variable}"`)}.replace(${slash}, "/").split(${nextCondition}).all(condition,
      cel.bind(field, condition.split(${nextField}),
        cel.bind(joined, ${read("field[0]")},
          cel.bind(value, field[0].startsWith("${QUERY}.") ? ${FIRST_VALUE} : joined,
            value != "" && (field[1] == "=" ? value == field[2] : field[1] == "<" ? value < field[2] : value.matches(field[2]))))))`;
  return { expression: expression.replace(/\s+/g, " ") };
}
