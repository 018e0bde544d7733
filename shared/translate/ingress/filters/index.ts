// The filters that annotations can ask for. Each has a file here, and one in shared/caddy/filters that renders it.
import type { Filter, FilterType } from "../../../model/filters.ts";
import type { Route } from "../../../model/route.ts";
import type { Options } from "../../../options/options.ts";
import type { AnyValues, Rows } from "../annotations/row.ts";
import * as addresses from "./addresses.ts";
import * as answers from "./answers.ts";
import * as authentication from "./authentication.ts";
import * as backendChoice from "./backend-choice.ts";
import * as backendHeaders from "./backend-headers.ts";
import * as balancing from "./balancing.ts";
import * as bodyLimit from "./body-limit.ts";
import * as clientCertificate from "./client-certificate.ts";
import * as compression from "./compression.ts";
import * as cookieAffinity from "./cookie-affinity.ts";
import * as cors from "./cors.ts";
import * as editResponse from "./edit-response.ts";
import * as errorBackend from "./error-backend.ts";
import * as hashAffinity from "./hash-affinity.ts";
import * as httpsRedirect from "./https-redirect.ts";
import * as rateLimit from "./rate-limit.ts";
import * as redirect from "./redirect.ts";
import * as requestHeaders from "./request-headers.ts";
import * as reserveHeaders from "./reserve-headers.ts";
import * as responseHeaders from "./response-headers.ts";
import * as rewrite from "./rewrite.ts";
import * as rewriteRules from "./rewrite-rules.ts";
import * as skipLog from "./skip-log.ts";
import * as stripPrefix from "./strip-prefix.ts";
import * as tracing from "./tracing.ts";
import * as transport from "./transport.ts";
import * as trustProxies from "./trust-proxies.ts";

/** What a filter's file exports. */
interface FilterFile<F> {
  /** Its annotations. */
  rows?: Rows;
  /** The filter that an Ingress's annotations ask for. One that depends on other objects is set by a later step. */
  lower?(values: AnyValues, options: Options): F | undefined;
  /** What it does to a request, for `explain`. */
  describe?(filter: F, route: Route): (string | undefined)[];
}

/** In the order in which they act on a request. CORS precedes authentication, since a preflight has no credentials. */
const FILES: { [Type in FilterType]: FilterFile<Filter<Type>> } = {
  trustProxies,
  skipLog,
  responseHeaders,
  answers,
  httpsRedirect,
  reserveHeaders,
  requestHeaders,
  clientCertificate,
  rateLimit,
  addresses,
  cors,
  authentication,
  bodyLimit,
  redirect,
  hashAffinity,
  rewrite,
  rewriteRules,
  stripPrefix,
  backendChoice,
  cookieAffinity,
  transport,
  backendHeaders,
  editResponse,
  errorBackend,
  balancing,
  compression,
  tracing,
};

const RANKS = Object.fromEntries(Object.keys(FILES).map((type, rank) => [type, rank])) as Record<FilterType, number>;
const ALL: FilterFile<Filter>[] = Object.values(FILES);
const LOWERINGS = ALL.flatMap(({ lower }) => lower ?? []);

export const filterRows = ALL.flatMap(({ rows }) => rows ?? []);

export function rowsOfFilter(type: FilterType): Rows {
  return FILES[type].rows ?? {};
}

export function lowerFilters(values: AnyValues, options: Options): Filter[] {
  return LOWERINGS.map((lower) => lower(values, options)).filter((filter) => filter !== undefined);
}

export function withoutFilter(filters: readonly Filter[], type: FilterType): Filter[] {
  return filters.filter((filter) => filter.type !== type);
}

/** Puts the filter at its place in the order, instead of any other of that type. */
export function withFilter(filters: readonly Filter[], filter: Filter): Filter[] {
  const at = filters.findLastIndex(({ type }) => RANKS[type] < RANKS[filter.type]) + 1;
  return filters.toSpliced(at, filters[at]?.type === filter.type ? 1 : 0, filter);
}

export function setFilter(route: Route, filter: Filter): void {
  route.filters = withFilter(route.filters, filter);
}

/** What happens to a request on its way to the backend, in order. */
export function describeFilters(route: Route): string[] {
  return route.filters.flatMap((filter) => describeFilter(filter, route));
}

export function describeFilter(filter: Filter, route: Route): string[] {
  const steps = (FILES[filter.type] as FilterFile<Filter>).describe?.(filter, route) ?? [];
  return steps.filter((step) => step !== undefined);
}
