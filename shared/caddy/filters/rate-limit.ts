// Stock Caddy cannot count requests, so it asks the sidecar: see infra/sidecar/limits.
import { type Filter, filterOf } from "../../model/filters.ts";
import { EXCEEDED_VARIABLE, type Exceeded, type LimiterMarker } from "../../protocol/limits.ts";
import { withMappedForm } from "../routes/client.ts";
import { always, type CaddyRoute, equals, fail, not, respond, subroute, when } from "../routes/json.ts";
import type { Rendering } from "../routes/plan.ts";
import type { RowData } from "../routes/row-data.ts";
import * as cors from "./cors.ts";

/** Caddy reads the row for each request, and sends its ranges to the limiter. So it compiles a longer list instead. */
const MOST_RANGES_IN_ROW = 32;

type RateLimit = Filter<"rateLimit"> & { marker?: LimiterMarker };

const NO_LIMITS = { type: "rateLimit", perSecond: 0, perMinute: 0, burstFactor: 0, concurrent: 0 } as const;

export function split(filter: RateLimit, row: RowData): RateLimit {
  const compiled = compiledRanges(filter.exempt);
  const marker = row.useLimiter(compiled.length > 0 ? { ...filter, exempt: [] } : filter);
  return { ...NO_LIMITS, exempt: compiled, marker };
}

export function routes({ exempt, marker }: RateLimit, { filters, options }: Rendering): CaddyRoute[] {
  if (!marker) throw new Error("A rate limit was rendered without its row");
  const corsFilter = filterOf(filters, "cors");
  const uncounted = [
    ...(exempt.length > 0 ? [{ client_ip: { ranges: exempt } }] : []),
    ...(corsFilter ? [cors.isPreflight(corsFilter)] : []),
  ];
  const refuse = (what: Exceeded, status: number): CaddyRoute => {
    // Caddy logs each error, which a flood must not make it do. But only an error reaches an error backend.
    const rendered = filterOf(filters, "errorBackend")?.statuses?.includes(status);
    const answer = always(rendered ? fail(status) : respond(status, "Too many requests\n"));
    // Without the CORS headers, a page's script could not tell that it is being limited.
    const headers = corsFilter ? cors.routes(corsFilter) : [];
    return when(equals(`{http.vars.${EXCEEDED_VARIABLE}}`, what), subroute([...headers, answer]));
  };
  return [
    uncounted.length > 0 ? when(not(...uncounted), marker) : always(marker),
    refuse("rate", options.rateLimitStatus),
    refuse("connections", options.connectionLimitStatus),
  ];
}

/** The ranges that Caddy compiles for a list of exempt addresses. */
export function compiledRanges(exempt: string[] = []): string[] {
  return exempt.length > MOST_RANGES_IN_ROW ? exempt.flatMap(withMappedForm) : [];
}
