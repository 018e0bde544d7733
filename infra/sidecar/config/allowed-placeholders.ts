// Which placeholders a published config may use, and in which fields. placeholders.ts enforces these lists.
// Before you list a field, read in Caddy's source how often its text is expanded.

/** A `*` stands for letters, digits, `_`, `.` and `-`. Never add Caddy's `{file.*}`, `{env.*}` or `{system.*}`. */
export const PLACEHOLDERS = [
  ...["method", "scheme", "proto", "uuid", "orig_uri", "orig_uri.*", "header.*", "cookie.*"].map(ofRequest),
  ...["host", "hostport", "host.labels.*", "local.host", "local.port", "remote.host", "remote.port"].map(ofRequest),
  ...["uri", "uri_escaped", "uri.*", "tls.server_name", "tls.version", "tls.cipher_suite", "tls.client.*"].map(
    ofRequest,
  ),
  "http.response.header.*",
  "http.reverse_proxy.header.*",
  "http.reverse_proxy.status_code",
  ...["hostport", "host", "max_requests", "duration", "latency"].map((name) => `http.reverse_proxy.upstream.${name}`),
  "http.error.status_code",
  "http.error.message",
  "http.matchers.file.relative",
  "http.shutting_down",
  "time.now.common_log",
  "time.now.unix_ms",
  "http.vars.*",
  "http.regexp.*",
  // The config's own `map` handlers define these.
  ...["client.*", "table.*", "pods.*", "pod.*", "log.*"],
];

function ofRequest(name: string): string {
  return `http.request.${name}`;
}

/**
 * What a field may hold. A rule for a list applies to its items, and `*` stands for any key. A field that has no rule
 * may hold no `{` at any depth. That includes a listed field written in another letter case.
 */
export type Rule =
  /** Caddy expands it once: listed placeholders, and braces after a backslash. */
  | "expanded"
  /** Caddy never expands it: any text. */
  | "verbatim"
  | "checked apart"
  /** Headers' values, which are expanded, by their names. A name may be one listed placeholder. */
  | "headers"
  /** A handler, which has its rule in `HANDLERS`. */
  | "handler"
  /** Caddy can expand these three twice, so placeholders.ts rewrites them. */
  | "uri"
  | "variables"
  | "variable patterns"
  | { [field: string]: Rule };

export const PATTERN: Rule = { pattern: "verbatim" };

const MATCHER: Record<string, Rule> = {
  vars: "variables",
  vars_regexp: "variable patterns",
  path_regexp: PATTERN,
  header: { "*": "expanded" },
  header_regexp: { "*": PATTERN },
  // Caddy confines these patterns to the root that routes.ts sets. A match reveals a file's name, never its content.
  file: { try_files: "expanded" },
};
MATCHER.not = MATCHER;

export const ROUTE: Rule = { match: MATCHER, handle: "handler" };
const ROUTES = { routes: ROUTE, errors: { routes: ROUTE } };

const HEADER_EDITS: Rule = {
  add: "headers",
  set: "headers",
  delete: "expanded",
  replace: { "*": { search: "expanded", search_regexp: "expanded", replace: "expanded" } },
};
const HEADERS: Rule = { request: HEADER_EDITS, response: HEADER_EDITS };
const REWRITE: Rule = { uri: "uri", path_regexp: { find: "verbatim", replace: "expanded" } };

export const HANDLERS: Record<string, Rule> = {
  subroute: ROUTES,
  vars: { "*": "expanded" },
  map: {
    source: "expanded",
    destinations: "expanded",
    // The output of an `input_regexp` is not expanded, with or without its captures. It gets the stricter rule anyway.
    mappings: { input: "verbatim", input_regexp: "verbatim", outputs: "expanded" },
    defaults: "expanded",
  },
  headers: HEADERS,
  rewrite: REWRITE,
  static_response: { status_code: "expanded", headers: { "*": "expanded" }, body: "expanded" },
  error: { status_code: "expanded", error: "expanded" },
  log_append: { value: "expanded" },
  tracing: { span: "expanded", span_attributes: { "*": "expanded" } },
  intercept: { handle_response: { routes: ROUTE } },
  reverse_proxy: {
    upstreams: { dial: "expanded" },
    // Caddy expands the port twice: see `withNumericPort`.
    dynamic_upstreams: { name: "expanded", port: "expanded" },
    transport: { tls: { server_name: "expanded" } },
    load_balancing: { retry_match: MATCHER },
    headers: HEADERS,
    rewrite: REWRITE,
    handle_response: { routes: ROUTE },
  },
  // secret-handlers.ts escapes the realm.
  forecaddie_basic_auth: { secret: { namespace: "expanded" }, realm: "verbatim" },
  // ../limits/question.ts checks the queue, which becomes a socket's name.
  forecaddie_rate_limit: { queue: "expanded", limits: "expanded" },
};

const SERVER: Rule = { ...ROUTES, named_routes: { "*": ROUTE } };

/** The verbatim fields here never reach Caddy's config. They name objects, or hold certificates that go into a file. */
export const DOCUMENT: Rule = {
  caddy: { apps: { http: { servers: { ingress: SERVER, ports: SERVER } } } },
  backends: { "*": "verbatim" },
  // Each part is checked as it is filled in: see compiler.ts.
  parts: "checked apart",
  tls: { certificates: { source: { secret: "verbatim" } }, acme: { trustedRoots: "verbatim" } },
};
