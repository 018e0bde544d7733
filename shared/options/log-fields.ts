// The fields of the access log. Each is text with variables, which have the names that nginx gave them.
import * as z from "zod";

/** Caddy writes these itself, under the key given here. So each key can fill one field, with no text around it. */
const BUILT_IN = {
  time_iso8601: "ts",
  status: "status",
  body_bytes_sent: "size",
  bytes_sent: "size",
  request_length: "bytes_read",
  request_time: "duration",
} as const;

/** Numbers of seconds. Caddy cannot put them into text. */
const DURATIONS = ["upstream_response_time", "upstream_header_time"] as const;

const TEXTS = [
  ...["time_local", "msec", "req_id", "request_id", "remote_addr", "remote_port", "remote_user"],
  ...["proxy_protocol_addr", "proxy_add_x_forwarded_for", "server_addr", "server_port", "server_protocol"],
  ...["request", "request_method", "request_uri", "uri", "args", "query_string", "is_args"],
  ...["scheme", "host", "server_name", "http_host", "content_length", "content_type"],
  ...["ssl_protocol", "ssl_cipher", "ssl_server_name", "ssl_client_s_dn", "ssl_client_i_dn"],
  ...["namespace", "ingress_name", "service_name", "service_port"],
  ...["proxy_upstream_name", "proxy_alternative_upstream_name"],
  ...["upstream_addr", "upstream_status", "upstream_response_length"],
  ...["opentelemetry_trace_id", "opentelemetry_span_id"],
] as const;

/** Variables that end in the name of a header, a cookie or a word of the query. */
const FAMILIES = ["http", "sent_http", "upstream_http", "cookie", "arg"] as const;

export type LogVariable = (typeof TEXTS | typeof DURATIONS)[number];
export type LogPart =
  string | { variable: LogVariable } | { family: (typeof FAMILIES)[number]; name: string } | { builtIn: string };

/** Its groups are the variable's name, with braces and without. */
export const VARIABLE = /\$(?:\{(\w+)\}|(\w+))/g;

/** Undefined if there is no such variable. */
export function logPartOf(typed: string): Exclude<LogPart, string> | undefined {
  const name = typed.toLowerCase();
  if (Object.hasOwn(BUILT_IN, name)) return { builtIn: BUILT_IN[name as keyof typeof BUILT_IN] };
  const variable = [...TEXTS, ...DURATIONS].find((known) => known === name);
  if (variable) return { variable };
  const family = FAMILIES.find((start) => name.startsWith(`${start}_`) && name.length > start.length + 1);
  return family && { family, name: typed.slice(family.length + 1) };
}

/** Whether this variable must be a field's whole value. */
export function standsAlone(part: LogPart | undefined): boolean {
  if (typeof part !== "object") return false;
  return "builtIn" in part || ("variable" in part && DURATIONS.some((name) => name === part.variable));
}

export function isCredential(part: LogPart | undefined): boolean {
  if (typeof part !== "object" || !("family" in part) || part.family === "arg") return false;
  return part.family === "cookie" || /^((proxy_)?authorization|(set_)?cookie)$/i.test(part.name);
}

function partsOf(text: string, refuse: (cause: string) => void): LogPart[] {
  if (text.includes("\\$")) refuse("has a backslash before a variable");
  return text.split(VARIABLE).flatMap((piece, index): LogPart[] => {
    if (!piece || index % 3 === 0) return piece ? [piece] : [];
    const part = logPartOf(piece);
    if (!part) refuse(`has the unknown variable $${piece}`);
    else if (standsAlone(part) && text.replace(/[${}]/g, "") !== piece) refuse(`must hold nothing beside $${piece}`);
    return part ? [part] : [];
  });
}

export const FIELD_NAME = /^[^{}\p{Cc}]{1,128}$/u;

export const logFields = z
  .record(z.string().regex(FIELD_NAME), z.string().max(1024), { error: "not a map from fields' names to text" })
  .refine((fields) => Object.keys(fields).length <= 100, "more than 100 fields")
  .transform((fields, context) => {
    const users = new Map<string, string>();
    return Object.entries(fields).map(([name, text]) => {
      const refuse = (cause: string): void => context.addIssue(`the field "${name}" ${cause}`);
      const parts = partsOf(text, refuse);
      const [first] = parts;
      if (typeof first === "object" && "builtIn" in first) {
        const other = users.get(first.builtIn);
        if (other) refuse(`has the same value as "${other}", and Caddy writes that only once`);
        users.set(first.builtIn, name);
      }
      return { name, parts };
    });
  })
  .default([]);
