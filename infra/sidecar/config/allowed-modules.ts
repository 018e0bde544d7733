// The Caddy modules and fields that a published config may use. Someone who can write that config must not be able to
// reach Caddy's admin socket, which gives out every private key, or a module that serves files or runs templates.

export type Json = Record<string, unknown>;

const words = (text: string): string[] => text.split(" ");

/** The allowed fields of each object that can hold a module. Go ignores a field's case, so a deny list would leak. */
const FIELDS = {
  config: words("apps"),
  apps: words("http"),
  http: words("http_port shutdown_delay servers"),
  servers: words("ingress ports"),
  portProfile: words("routes podPort deadlineMs authorities"),
  server: words(
    "listen listener_wrappers protocols read_header_timeout idle_timeout write_timeout automatic_https strict_sni_host trusted_proxies trusted_proxies_strict logs routes named_routes errors",
  ),
  errors: words("routes"),
  route: words("group match handle terminal"),
  matcher: words(
    "host path path_regexp vars vars_regexp header header_regexp query method protocol client_ip remote_ip not file",
  ),
  rate_limit: words("handler queue limits"),
  invoke: words("handler name"),
  intercept: words("handler handle_response"),
  subroute: words("handler routes errors"),
  reverse_proxy: words(
    "handler upstreams dynamic_upstreams transport load_balancing health_checks headers rewrite handle_response flush_interval request_buffers response_buffers stream_timeout stream_close_delay trusted_proxies",
  ),
  upstream: words("dial max_requests"),
  dynamic_upstreams: words("source name port refresh resolver"),
  transport: words(
    "protocol tls versions keep_alive compression max_conns_per_host dial_timeout response_header_timeout expect_continue_timeout read_timeout write_timeout max_response_header_size forecaddie_remote_only",
  ),
  tls: words("insecure_skip_verify server_name handshake_timeout forecaddie_secret forecaddie_authorities"),
  load_balancing: words("selection_policy retries try_duration try_interval retry_match"),
  health_checks: words("passive"),
  handle_response: words("match status_code routes"),
  file: words("root try_files try_policy"),
};

/** The allowed modules, by the field that names them. Modules nested in these are checked separately. */
const MODULES = {
  handler: words(
    "vars headers rewrite static_response error request_body log_append copy_response copy_response_headers encode tracing",
  ),
  wrapper: words("proxy_protocol tls"),
  source: words("static a"),
  protocol: words("http"),
  policy: words(
    "random random_choose round_robin least_conn first cookie header query uri_hash ip_hash client_ip_hash",
  ),
};

export function objectOf(kind: keyof typeof FIELDS, value: unknown): Json {
  if (!isObject(value)) throw notAllowed(`a "${kind}" that is not an object`);
  const stray = Object.keys(value).find((field) => value[field] !== undefined && !FIELDS[kind].includes(field));
  if (stray) throw notAllowed(`"${stray}" in "${kind}"`);
  return value;
}

export function moduleOf(field: keyof typeof MODULES, value: unknown): Json {
  const name = isObject(value) ? value[field] : undefined;
  if (!MODULES[field].includes(name as string)) throw notAllowed(`the ${field} "${String(name)}"`);
  return value as Json;
}

export function notAllowed(what: string): Error {
  return new Error(`it has ${what.slice(0, 200)}, which the sidecar does not allow`);
}

function isObject(value: unknown): value is Json {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
