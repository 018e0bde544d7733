// `return` and `rewrite`.
import type { Answer, Condition } from "../../../model/answers.ts";
import { groupsOf } from "../../../model/expressions.ts";
import type { Uri } from "../../../model/filters.ts";
import { isVariable, type Template } from "../../../model/template.ts";
import { uriOf } from "../annotations/templates.ts";
import { InvalidValue, integer, invalid, matching, oneOf } from "../annotations/values.ts";
import { expectArguments, patternOf, type Scope, textIn, withoutServerName } from "./arguments.ts";
import type { DirectiveReader } from "./block.ts";
import { expressionOf } from "./locations.ts";

const REDIRECTS = [301, 302, 303, 307, 308];
/** With these, nginx closes the connection and sends nothing. */
const ABORTS = [408, 444, 499];
const ABSOLUTE = /^(https?:\/\/|\$scheme)/;

const target = matching(/^\P{Cc}+$/u, "a URL or a path");

/** Makes `$1` to `$9` the groups of this pattern. One that it lacks is empty. */
export function withGroups(scope: Scope, pattern: string): Scope {
  return (name) => {
    if (!/^[1-9]$/.test(name)) return scope(name);
    return Number(name) <= groupsOf(pattern) ? { group: Number(name) } : "";
  };
}

function answerOf(args: string[], scope: Scope): Answer {
  expectArguments(args, 1, 2);
  const [code = "", text] = args.length === 1 && ABSOLUTE.test(args[0] ?? "") ? ["302", ...args] : args;
  const status = integer(200, 599)(code);
  if (REDIRECTS.includes(status)) return { status, location: textIn(scope, withoutServerName(target(text ?? ""))) };
  if (text) return { status, body: textIn(scope, text) };
  return { status: ABORTS.includes(status) ? "abort" : status };
}

const returnReader: DirectiveReader = {
  places: ["configuration", "server", "auth", "location", "if"],
  read: (args, { block, scope, directive }) => block.steps.push({ when: [], answer: answerOf(args, scope), directive }),
};

const flagOf = oneOf("permanent", "redirect", "last", "break");

const rewriteReader: DirectiveReader = {
  places: ["configuration", "server", "location", "if"],
  read(args, { block, place, scope, directive }) {
    expectArguments(args, 2, 3);
    const [written = "", text = "", flagText] = args;
    const flag = flagText === undefined ? undefined : flagOf(flagText);
    const pattern = patternOf(written, true);
    // As in nginx, the request's query follows the target's, unless the target ends in a question mark.
    const keepQuery = !text.endsWith("?");
    const parts = textIn(withGroups(scope, pattern), withoutServerName(target(text).replace(/\?$/, "")));
    const when: Condition[] = [{ subject: { variable: "path" }, pattern }];
    if (flag === "permanent" || flag === "redirect" || ABSOLUTE.test(text)) {
      const answer = { status: flag === "permanent" ? 301 : 302, location: parts, keepQuery };
      block.steps.push({ when, answer, directive });
      return;
    }
    if (place === "server") checkFixedPath(text);
    else if (place !== "configuration" || flag !== "break") {
      throw new InvalidValue("a rewrite must redirect, or else end in `break` and stand outside any block");
    }
    const rewrite = { uri: targetOf(parts, keepQuery), match: expressionOf(written, true), final: flag !== undefined };
    block.steps.push({ when, rewrite, directive });
  },
};

/** nginx looks for a route again after a server's rewrite. That can be done in advance only for a fixed path. */
function checkFixedPath(text: string): void {
  if (!/^\/[^$%]*$/.test(text)) invalid(text, "a redirect, or a path with no variable, capture or %");
}

function targetOf(parts: Template, keepQuery: boolean): Uri {
  if (parts.some((part) => isVariable(part, "requestUri", "prefixedQuery"))) {
    throw new InvalidValue("nginx would make the query a part of the path");
  }
  const { path = ["/"], query } = uriOf(parts);
  return { path, query: keepQuery ? query && [...query, "&", { variable: "query" }] : (query ?? []) };
}

export const STEP_DIRECTIVES: Record<string, DirectiveReader> = { return: returnReader, rewrite: rewriteReader };
