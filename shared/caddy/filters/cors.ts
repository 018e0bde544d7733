import type { Filter } from "../../model/filters.ts";
import {
  always,
  type CaddyRoute,
  type Matcher,
  matches,
  quoteRegex,
  respond,
  responseHeaders,
  subroute,
  when,
} from "../routes/json.ts";
import type { RowData } from "../routes/row-data.ts";

export function split(filter: Filter<"cors">, row: RowData): Filter<"cors"> {
  if (row.inTable) return filter;
  const { methods, headers, exposeHeaders } = filter;
  const moved = { methods: row.value(methods), headers: row.value(headers) };
  return { ...filter, ...moved, exposeHeaders: exposeHeaders && row.value(exposeHeaders) };
}

export function routes({
  origins,
  methods,
  headers,
  exposeHeaders,
  credentials,
  maxAge,
}: Filter<"cors">): CaddyRoute[] {
  const handlers = [
    ...responseHeaders({
      "Access-Control-Allow-Origin": [origins ? "{http.request.header.Origin}" : "*"],
      "Access-Control-Allow-Credentials": credentials ? ["true"] : undefined,
      "Access-Control-Allow-Methods": [methods],
      "Access-Control-Allow-Headers": [headers],
      "Access-Control-Expose-Headers": exposeHeaders ? [exposeHeaders] : undefined,
      "Access-Control-Max-Age": [String(maxAge)],
    }),
    subroute([when({ method: ["OPTIONS"] }, respond(204))]),
  ];
  if (!origins) return [always(...handlers)];
  return [
    always({ handler: "headers", response: { add: { Vary: ["Origin"] }, deferred: true } }),
    when(isFrom(origins), ...handlers),
  ];
}

/** The requests that `routes` answer themselves. */
export function isPreflight({ origins }: Filter<"cors">): Matcher {
  return { method: ["OPTIONS"], ...(origins && isFrom(origins)) };
}

function isFrom(origins: string[]): Matcher {
  const pattern = origins.map((origin) => quoteRegex(origin).replace("\\*", "[-a-z0-9]+")).join("|");
  return matches("{http.request.header.Origin}", `(?i)^(?:${pattern})$`);
}
