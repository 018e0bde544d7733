// Caddy takes the receiver's address and the sampling from its environment, which the chart sets from the options.
import type { Filter } from "../../model/filters.ts";
import type { Template } from "../../model/template.ts";
import type { Options } from "../../options/options.ts";
import { awaitsUpgrade } from "../../options/upgrade.ts";
import { expand, PLACEHOLDERS } from "../routes/client.ts";
import { always, type CaddyRoute, PASS_ERROR_ON, requestHeaders, setVars, subroute } from "../routes/json.ts";
import { ROW } from "../routes/row.ts";
import type { RowData } from "../routes/row-data.ts";

type Tracing = Filter<"tracing">;

const ROUTE = "trace";
const FAILED = "X-Forecaddie-Failed";
const SPAN_NAME: Template = [{ variable: "method" }, " ", { variable: "namespace" }, "/", { variable: "objectName" }];

export function split(filter: Tracing, row: RowData): Tracing {
  return { ...filter, spanName: row.template(filter.spanName) };
}

export function prepare({ enabled, trustIncoming, spanName = SPAN_NAME }: Tracing): CaddyRoute[] {
  if (!enabled) return [];
  // `ROW` moves on to a canary or an error backend, and the span reads its attributes at the end.
  const facts = setVars({ span_name: expand(spanName), span_ingress: ROW.ingress, span_service: ROW.service });
  const forget = trustIncoming ? [] : [requestHeaders({ delete: ["Traceparent", "Tracestate", "Baggage"] })];
  return [always(facts, ...forget, { handler: "invoke", name: ROUTE })];
}

/**
 * The server's one tracing handler, which all profiles invoke. When Caddy unloads its last one, it waits for the
 * receiver. So this stays loaded even while no route is traced.
 */
export function tracingRoutes(options: Options): Record<string, CaddyRoute> {
  if (!options.tracingEndpoint || awaitsUpgrade(options)) return {};
  const span_attributes = {
    "client.address": PLACEHOLDERS.clientAddress,
    "forecaddie.namespace": ROW.namespace,
    "forecaddie.ingress": "{http.vars.span_ingress}",
    "forecaddie.service": "{http.vars.span_service}",
    "forecaddie.request_id": PLACEHOLDERS.requestId,
  };
  // A span records the status that has been written when it ends, but Caddy writes an error's status later. So inside
  // the span an error becomes a marked answer. Outside, that answer is caught and turned back into the error.
  const unmark = { handler: "headers", response: { delete: [FAILED] } };
  const toAnswer = {
    handler: "static_response",
    status_code: "{http.error.status_code}",
    headers: { [FAILED]: ["1"] },
  };
  const toError = { match: { headers: { [FAILED]: [] } }, routes: [always(unmark, PASS_ERROR_ON)] };
  const fromBackend = { handler: "headers", response: { deferred: true, delete: [FAILED] } };
  return {
    [ROUTE]: always(
      { handler: "intercept", handle_response: [toError] },
      { handler: "tracing", span: "{http.vars.span_name}", span_attributes },
      subroute([always(fromBackend)], [always(toAnswer)]),
    ),
  };
}
