// The directives that need nothing done here, and those that stand for an annotation.

import { PREFIX } from "../../../kube/names.ts";
import type { AnnotationRow } from "../annotations/row.ts";
import { rows as addressRows } from "../filters/addresses.ts";
import { rows as bodyRows } from "../filters/body-limit.ts";
import { rows as editRows } from "../filters/edit-response.ts";
import { rows as transportRows } from "../filters/transport.ts";
import type { Place } from "./block.ts";
import type { Directive } from "./syntax.ts";

/** Buffers, timeouts, connections, compression and logs: they change how nginx works, and not what it answers. */
const TUNING = new RegExp(
  `^(${[
    "(proxy|grpc|fastcgi)_(buffering|buffers|buffer_size|busy_buffers_size|request_buffering|socket_keepalive)",
    "proxy_(max_temp_file_size|temp_file_write_size|headers_hash_(max|bucket)_size|next_upstream(_tries|_timeout)?)",
    "(proxy|grpc)_(connect|read|send)_timeout|proxy_(http_version|pass_header|ssl_session_reuse|cache_bypass|no_cache)",
    "client_(body|header)_(buffer_size|timeout)|large_client_header_buffers|output_buffers|subrequest_output_buffer_size",
    "keepalive_(timeout|requests|time)|send_timeout|lingering_(close|time|timeout)|reset_timedout_connection",
    "tcp_(nodelay|nopush)|sendfile|chunked_transfer_encoding|http2_(max_\\w+|push_preload|\\w+_size)|resolver(_timeout)?",
    "(gzip|brotli)(_\\w+)?|(access|error|rewrite)_log|log_not_found|server_tokens|ssl_(buffer_size|session_\\w+)",
  ].join("|")})$`,
);

/** These are off here, unless an annotation turns them on. */
const OFF =
  /^(proxy_(cache|redirect|intercept_errors|ssl_verify)|ssl_verify_client|modsecurity|(server_name|port)_in_redirect) off$/;

/** ingress-nginx sets these in each of its locations, so a server's value never applies. */
const OVERRIDDEN = /^(client_max_body_size|proxy_cookie_(path|domain))$/;

export function isTuning({ name, args }: Directive, place: Place): boolean {
  if (args.length === 0) return false;
  return TUNING.test(name) || OFF.test([name, ...args].join(" ")) || (place === "server" && OVERRIDDEN.test(name));
}

const ROWS: Record<string, AnnotationRow> = {
  ...addressRows.nginx,
  ...bodyRows.nginx,
  ...editRows.nginx,
  ...transportRows.nginx,
};
const UNITS: Record<string, number> = { m: 60, h: 3600, d: 86_400 };

/** The annotation that does what the directive does, and its value. A name with no prefix is ingress-nginx's. */
export function annotationOf({ name, args }: Directive, place: Place): [string, unknown] | undefined {
  if (place !== "configuration" && !(place === "server" && name === "satisfy")) return undefined;
  const [annotation, text] = [name.replaceAll("_", "-"), args.join(" ")];
  if (name === "gzip" && /^(on|off)$/.test(text)) return [`${PREFIX}/compression`, text === "on"];
  if (name === "client_max_body_size") return ["proxy-body-size", ROWS["proxy-body-size"]?.parse?.(text)];
  if (/^(satisfy|proxy_ssl_(name|server_name|verify))$/.test(name))
    return [annotation, ROWS[annotation]?.parse?.(text)];
  if (/^proxy_cookie_(path|domain)$/.test(name) && args.length === 2) {
    return [annotation, ROWS[annotation]?.parse?.(args.map((word) => `"${word}"`).join(" "))];
  }
  const [, count, unit = ""] =
    /^proxy_(?:connect|read|send)_timeout ([1-9]\d{0,5})([smhd]?)$/.exec(`${name} ${text}`) ?? [];
  return count ? [annotation, Number(count) * (UNITS[unit] ?? 1)] : undefined;
}
