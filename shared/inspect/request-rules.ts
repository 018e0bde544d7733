// What an Ingress's route does with one request: its snippets' conditions and its canary's rules decide that.
import { RE2JS } from "re2js";
import type { AnswerRule, Condition, Subject } from "../model/answers.ts";
import { filterOf } from "../model/filters.ts";
import { plainPath } from "../model/paths.ts";
import type { Route, WeightedBackend } from "../model/route.ts";
import type { Variable } from "../model/template.ts";
import { plainHost } from "../options/addresses.ts";
import type { RequestDetails } from "./explain-gateways.ts";

export type Request = RequestDetails & { url: URL };

/** The rule that answers the request. There is none if that depends on what is not known, such as the client's address. */
export function answerFor({ filters, closed }: Route, request: Request): AnswerRule | undefined {
  for (const rule of (!closed && filterOf(filters, "answers")?.rules) || []) {
    const results = rule.when.map((condition) => holds(condition, request));
    if (!results.includes(false)) return results.includes(undefined) ? undefined : rule;
  }
  return undefined;
}

/** The backend that a canary's header or cookie picks. With none, the weights decide. */
export function chosenBackend({ filters, backends }: Route, request: Request): WeightedBackend | undefined {
  const rule = filterOf(filters, "backendChoice")?.rules.find(({ when: { in: from, name, ...test } }) =>
    holds({ subject: { from, name }, ...test }, request),
  );
  return rule && backends[rule.backend];
}

function holds(condition: Condition, request: Request): boolean | undefined {
  if ("ranges" in condition) return undefined;
  const value = textOf(condition.subject, request);
  if (value === undefined) return undefined;
  const isMet =
    "equals" in condition ? value === condition.equals : RE2JS.compile(condition.pattern).matcher(value).find();
  return isMet !== Boolean(condition.negated);
}

function textOf(subject: Subject, { url, method = "GET", headers = {} }: Request): string | undefined {
  const header = (name: string): string =>
    new Map(Object.entries({ host: url.host, ...headers })).get(name.toLowerCase()) ?? "";
  if ("variable" in subject) {
    const known: Partial<Record<Variable, string>> = {
      method,
      scheme: url.protocol.slice(0, -1),
      host: plainHost(url.hostname),
      hostHeader: header("host"),
      path: plainPath(url.pathname),
      query: url.search.slice(1),
      prefixedQuery: url.search,
      requestUri: url.pathname + url.search,
    };
    return known[subject.variable];
  }
  const { from, name } = subject;
  if (from === "header") return header(name);
  if (from === "query") return url.searchParams.getAll(name).join(",");
  if (from !== "cookie") return undefined;
  const cookies = header("cookie").split(/[;,]\s*/);
  return (
    cookies
      .find((cookie) => cookie.startsWith(`${name}=`))
      ?.slice(name.length + 1)
      .replace(/^"(.*)"$/, "$1") ?? ""
  );
}
