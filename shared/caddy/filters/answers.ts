import { type AnswerRule, refuses } from "../../model/answers.ts";
import { filterOf } from "../../model/filters.ts";
import type { Template } from "../../model/template.ts";
import { expand } from "../routes/client.ts";
import { ifAll, inAnySpelling, moveConditions, noteSpellings } from "../routes/conditions.ts";
import { type CaddyRoute, fail, type Handler, redirect, subroute } from "../routes/json.ts";
import { LOCATION, locationRoutes, type Target, targetOf } from "../routes/location.ts";
import type { Rendering } from "../routes/plan.ts";
import type { RowData } from "../routes/row-data.ts";
import * as clientCertificate from "./client-certificate.ts";
import * as cors from "./cors.ts";
import * as httpsRedirect from "./https-redirect.ts";

/** `code` is the placeholder of the status. `status` then only tells whether the rule refuses. */
type Rule = AnswerRule & { code?: string; target?: Target };
type Answers = { type: "answers"; rules: Rule[] };

export function split({ type, rules }: Answers, row: RowData): Answers {
  return { type, rules: rules.map((rule) => moveRule(rule, row)) };
}

function moveRule(rule: AnswerRule, row: RowData): Rule {
  const { status, location, body, contentType, afterCors } = rule;
  const when = moveConditions(rule.when, row);
  if (status === "abort") return { when, status, afterCors };
  // A row cannot hold a line break, so the lines are moved one by one.
  const lines = body?.flatMap(
    (part): Template => (typeof part === "string" ? part.split(/(\p{Cc}+)/u).filter(Boolean) : [part]),
  );
  return {
    when,
    afterCors,
    status: refuses(rule) ? 400 : 200,
    code: row.value(String(status)),
    target: location && targetOf(rule, location, row),
    body: row.template(lines),
    contentType: contentType && row.value(contentType),
  };
}

/** The rules come before the other filters. Only a client's certificate, and for some rules CORS, are seen to first. */
export function prepare({ rules }: Answers, rendering: Rendering): CaddyRoute[] {
  const { filters, share } = rendering;
  const [certificate, policy] = [filterOf(filters, "clientCertificate"), filterOf(filters, "cors")];
  const secured = filterOf(filters, "httpsRedirect");
  const toHttps = secured ? httpsRedirect.prepare(secured, rendering) : [];
  const routeOf = (rule: Rule): CaddyRoute => {
    const handlers = [
      ...(certificate ? [share([...toHttps, ...clientCertificate.routes(certificate, rendering)])] : []),
      ...(policy && rule.afterCors ? [share(cors.routes(policy))] : []),
      ...handlersOf(rule),
    ];
    return ifAll(rule.when, handlers, refuses(rule) ? inAnySpelling : undefined);
  };
  return [...noteSpellings(rules.filter(refuses).flatMap(({ when }) => when)), ...rules.map(routeOf)];
}

export function answers({ rules }: Answers): boolean {
  return rules.some(({ when }) => when.length === 0);
}

function handlersOf(rule: Rule): Handler[] {
  const { code, target, body, contentType } = rule;
  if (!code) return [{ handler: "static_response", abort: true }];
  if (target) return [subroute(locationRoutes(target)), redirect(code, LOCATION)];
  if (!body && refuses(rule)) return [fail(code)];
  const headers = contentType ? { "Content-Type": [contentType] } : undefined;
  return [{ handler: "static_response", status_code: code, headers, body: body && expand(body) }];
}
