// The routes of listeners. They can match on more than a path, and have any number of backends.
import { RE2JS } from "re2js";
import type { ObjectKey } from "../kube/objects.ts";
import type { Backend, MissingBackend } from "./backend.ts";
import { matchesPath } from "./matching.ts";
import type { RouteSource } from "./route.ts";

export interface ListenerRoute {
  source: RouteSource;
  match: RequestMatch;
  filters: readonly ListenerFilter[];
  /** Unless a filter answers, a route with none, or with no weight, answers 500. */
  backends: readonly ListenerBackend[];
  /** Its backends speak HTTP/2. It answers 503 in place of 500, which gRPC clients read as UNAVAILABLE. */
  grpc?: boolean;
  /** Why the route cannot be served as it is written. It then answers 500. */
  closed?: string;
}

export interface ListenerBackend {
  source: RouteSource;
  /** Its part of the requests is its weight over the sum of the route's weights. */
  weight: number;
  /** A missing backend's part of the requests gets 500. */
  backend: Backend | MissingBackend;
  /** They act after the route's. Headers get the edits of both; of any other type, the backend's filter replaces the route's. */
  filters?: readonly ListenerFilter[];
}

/** All the parts must hold. */
export interface RequestMatch {
  /** Compared with the plain path: see `plainPath`. A prefix matches whole segments, and only `/` ends in a slash. */
  path: { type: "exact" | "prefix"; value: string };
  /** An expression that the plain path must match too. */
  pathPattern?: string;
  method?: string;
  /** A header that is repeated counts as its values, joined by commas. */
  headers?: FieldMatch[];
  /** Of a parameter that is repeated, the first value counts. */
  query?: FieldMatch[];
}

/**
 * The request must have the field, and not empty. Any pattern in a match is an RE2 expression that `expressionFault` accepts, and must
 * match the whole text, in its own letter case.
 */
export type FieldMatch = { name: string } & ({ equals: string } | { pattern: string });

/** A list has at most one filter of each type. Their texts are all literal. */
export type ListenerFilter =
  /** Removes, then sets, then adds. To rewrite the host, set `Host`. */
  | ({ type: "requestHeaders" } & HeaderChanges)
  /** For the backend's answer, and for a redirect. */
  | ({ type: "responseHeaders" } & HeaderChanges)
  /** What is absent stays as the request has it, but for `port`: that is then the given scheme's, or else the listener's. */
  | { type: "redirect"; status: number; scheme?: "http" | "https"; host?: string; port?: number; path?: PathChange }
  | { type: "rewrite"; path: PathChange }
  /** Each list may hold `*`. In an origin, as in `https://*.example.com`, that stands for one label or many. */
  | {
      type: "cors";
      origins: string[];
      methods: string[];
      headers: string[];
      exposeHeaders: string[];
      credentials: boolean;
      maxAge: number;
    }
  /** For the whole exchange. The answer is 504, or is cut off if it has begun. */
  | { type: "timeout"; milliseconds: number }
  /** Speaks TLS to the backend, which must show a certificate for `serverName`. */
  | {
      type: "backendTls";
      serverName: string;
      /** In PEM. Absent for the system's. */
      authorities?: string;
      clientCertificate?: Required<ObjectKey>;
    };

/** Each name is one that `editableHeaderFault` accepts. */
export interface HeaderChanges {
  set?: { name: string; value: string }[];
  add?: { name: string; value: string }[];
  remove?: string[];
}

/** `prefix` replaces what the route's prefix matched. The value is written as in a URL, and may be empty. */
export interface PathChange {
  replace: "whole" | "prefix";
  value: string;
}

/** Enough for 16 of each kind of change, from a route and from one of its backends. */
export const MOST_RESPONSE_CHANGES = 96;
/** The proxy reads a route's filters for each request, 200 characters at a time. */
const MOST_FILTER_CHARACTERS = 16_384;

/** Why a route's filters, together with one backend's, cannot be served. That backend's requests then get 500. */
export function filtersFault(filters: readonly ListenerFilter[]): string | undefined {
  if (filters.length === 0) return undefined;
  const size = JSON.stringify(filters.filter(({ type }) => type !== "backendTls")).length;
  if (size > MOST_FILTER_CHARACTERS) return `its filters are over the limit of ${MOST_FILTER_CHARACTERS} characters`;
  const changes = filters.flatMap((it) => (it.type === "responseHeaders" ? [it.set, it.add, it.remove].flat() : []));
  const isTooMany = changes.filter(Boolean).length > MOST_RESPONSE_CHANGES;
  return isTooMany ? `it changes more than ${MOST_RESPONSE_CHANGES} headers of an answer` : undefined;
}

export interface RequestFacts {
  /** In its plain form: see `plainPath`. */
  path: string;
  method: string;
  /** By names in lower case. */
  headers: Record<string, string | undefined>;
  query: URLSearchParams;
}

export function matchesRequest(match: RequestMatch, request: RequestFacts): boolean {
  const { pathPattern, method = request.method, headers = [], query = [] } = match;
  const holds = (field: FieldMatch, value: string | null | undefined): boolean =>
    !!value && ("equals" in field ? value === field.equals : RE2JS.matches(field.pattern, value));
  return (
    matchesPath(match, request.path) &&
    (pathPattern === undefined || RE2JS.matches(pathPattern, request.path)) &&
    method === request.method &&
    headers.every((field) => holds(field, request.headers[field.name.toLowerCase()])) &&
    query.every((field) => holds(field, request.query.get(field.name)))
  );
}
