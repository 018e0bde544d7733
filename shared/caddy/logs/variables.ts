// Where Caddy finds each variable of the access log.
import { canonicalHeader } from "../../options/headers.ts";
import type { LogPart, LogVariable } from "../../options/log-fields.ts";
import { PLACEHOLDERS } from "../routes/client.ts";
import { ROW } from "../routes/row.ts";
import { SIDE, SIDES } from "../routes/weights.ts";

/** When a value is known: as the request arrives, once its row is found, or when it has been answered. */
export const STAGES = ["request", "row", "answer"] as const;
export type Stage = (typeof STAGES)[number];

export interface Source {
  stage: Stage;
  /** Text with placeholders. */
  text: string;
  /** An expression for that text, and what to make of its groups. With no match, the value is empty. */
  edit?: [expression: string, output: string];
}

const at =
  (stage: Stage) =>
  (text: string, edit?: Source["edit"]): Source => ({ stage, text, edit });
const [request, row, answer] = [at("request"), at("row"), at("answer")];

const PEER = "{http.request.remote.host}";
const QUERY = "{http.request.orig_uri.query}";
const BACKEND = `${ROW.namespace} ${ROW.service} ${ROW.address}`;
const BACKEND_PARTS = "(\\S+) (\\S+) \\S*:(\\d+)$";

/** The variables that are set as the backend's answer arrives, and their values. */
export const ON_ANSWER = {
  upstream_status: "{http.reverse_proxy.status_code}",
  upstream_length: "{http.reverse_proxy.header.Content-Length}",
};

const SOURCES: Record<LogVariable, Source> = {
  time_local: request("{time.now.common_log}"),
  msec: request("{time.now.unix_ms}", ["^(\\d+)(\\d{3})$", "$1.$2"]),
  req_id: request(PLACEHOLDERS.requestId),
  request_id: request(PLACEHOLDERS.requestId),
  remote_addr: request(PLACEHOLDERS.clientAddress),
  remote_port: request("{http.request.remote.port}"),
  remote_user: answer("{http.vars.basic_auth_user}"),
  proxy_protocol_addr: request(PEER),
  proxy_add_x_forwarded_for: request(`{http.request.header.X-Forwarded-For}, ${PEER}`, ["^(?:, )?(.*)$", "$1"]),
  server_addr: request("{http.request.local.host}"),
  server_port: request(PLACEHOLDERS.publicPort),
  server_protocol: request("{http.request.proto}"),
  request: request("{http.request.method} {http.request.orig_uri} {http.request.proto}"),
  request_method: request("{http.request.method}"),
  request_uri: request("{http.request.orig_uri}"),
  uri: request("{http.request.orig_uri.path}"),
  args: request(QUERY),
  query_string: request(QUERY),
  is_args: request(QUERY, [".", "?"]),
  scheme: request(PLACEHOLDERS.scheme),
  host: row(PLACEHOLDERS.host),
  server_name: row(PLACEHOLDERS.host),
  http_host: request(PLACEHOLDERS.hostHeader),
  content_length: request("{http.request.header.Content-Length}"),
  content_type: request("{http.request.header.Content-Type}"),
  ssl_protocol: request("{http.request.tls.version}", ["^tls(.+)$", "TLSv$1"]),
  ssl_cipher: request("{http.request.tls.cipher_suite}"),
  ssl_server_name: request("{http.request.tls.server_name}"),
  ssl_client_s_dn: request("{http.request.tls.client.subject}"),
  ssl_client_i_dn: request("{http.request.tls.client.issuer}"),
  namespace: row(ROW.namespace),
  ingress_name: row(ROW.ingress),
  service_name: row(ROW.service),
  service_port: row(ROW.address, [":(\\d+)$", "$1"]),
  proxy_upstream_name: row(BACKEND, [`^${BACKEND_PARTS}`, "$1-$2-$3"]),
  proxy_alternative_upstream_name: answer(`${SIDE} ${BACKEND}`, [`^${SIDES[1]} ${BACKEND_PARTS}`, "$1-$2-$3"]),
  upstream_addr: answer("{http.reverse_proxy.upstream.hostport}"),
  upstream_status: answer("{http.vars.upstream_status}"),
  upstream_response_length: answer("{http.vars.upstream_length}"),
  upstream_response_time: answer("{http.reverse_proxy.upstream.duration}"),
  upstream_header_time: answer("{http.reverse_proxy.upstream.latency}"),
  opentelemetry_trace_id: answer("{http.vars.trace_id}"),
  opentelemetry_span_id: answer("{http.vars.span_id}"),
};

export function sourceOf(part: Exclude<LogPart, string | { builtIn: string }>): Source {
  if ("variable" in part) return SOURCES[part.variable];
  const { family, name } = part;
  if (family === "cookie") return request(`{http.request.cookie.${name}}`);
  if (family === "arg") return request(`{http.request.uri.query.${name}}`);
  // Caddy knows a backend's header only by its canonical name, such as `X-Cache`.
  const header = canonicalHeader(name.replaceAll("_", "-"));
  if (family === "http") return request(`{http.request.header.${header}}`);
  return answer(`{http.${family === "sent_http" ? "response" : "reverse_proxy"}.header.${header}}`);
}
