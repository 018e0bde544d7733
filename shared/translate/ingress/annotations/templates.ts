// Parsers for annotations whose text may hold nginx's variables.
import { isIP } from "node:net";
import type { AuthService, Uri } from "../../../model/filters.ts";
import { decodePath } from "../../../model/paths.ts";
import {
  isVariable,
  startsWithCapture,
  type Template,
  type TemplatePart,
  type Variable,
} from "../../../model/template.ts";
import { isHostName, isLinkLocal, plainHost } from "../../../options/addresses.ts";
import { InvalidValue, invalid, line, matching, type Parser } from "./values.ts";

/** The nginx variables that annotations may use, beside `$http_NAME`, `$cookie_NAME` and `$arg_NAME`. */
export const VARIABLES = new Map<string, Variable>([
  ["scheme", "scheme"],
  ["pass_access_scheme", "scheme"],
  ["host", "host"],
  ["server_name", "host"],
  ["http_host", "hostHeader"],
  ["best_http_host", "hostHeader"],
  ["server_port", "publicPort"],
  ["request_method", "method"],
  ["request_uri", "requestUri"],
  ["escaped_request_uri", "escapedRequestUri"],
  ["uri", "path"],
  ["args", "query"],
  ["query_string", "query"],
  ["is_args$args", "prefixedQuery"],
  ["remote_addr", "clientAddress"],
  ["binary_remote_addr", "clientAddress"],
  ["req_id", "requestId"],
  ["request_id", "requestId"],
  ["msec", "time"],
  ["namespace", "namespace"],
  ["ingress_name", "objectName"],
  ["service_name", "service"],
]);

const REFERENCE = /\$(?:\{(\w+)\}|(is_args\$args|\d|[a-zA-Z_]\w*))/;

/** Text with nginx's variables, and with the path's captures as `$1` to `$9`. */
export const template: Parser<Template> = (text) => splitVariables(line(text));

/** `own` may give variables beyond the usual ones, or in their place. */
export function splitVariables(text: string, own?: (name: string) => TemplatePart | undefined): Template {
  // Caddy has no way to write a backslash just before a placeholder.
  if (text.includes("\\$")) invalid(text, "text in which no backslash comes before a variable");
  return text.split(REFERENCE).flatMap((piece, index): Template => {
    const part = index % 3 === 0 || !piece ? piece : (own?.(piece) ?? referenceTo(piece));
    return part ? [part] : [];
  });
}

/** For our own dialect. Only the known variables are replaced. Any other `$` is text, and so is one written as `\$`. */
export function withKnownVariables(text: string): Template {
  const parts: Template = [];
  for (const [index, piece] of text.split(/(\\\$|\$\{\w+\}|\$is_args\$args|\$\w+)/).entries()) {
    const name = index % 2 === 1 ? piece.replace(/^\$\{?|\}$/g, "") : "";
    const last = parts.at(-1);
    const plain = piece === "\\$" ? "$" : piece;
    if (VARIABLES.has(name) || /^(http|cookie|arg)_\w+$/.test(name)) parts.push(referenceTo(name));
    else if (typeof last === "string") parts[parts.length - 1] = last + plain;
    else if (plain) parts.push(plain);
  }
  return parts;
}

function referenceTo(name: string): TemplatePart {
  if (/^[1-9]$/.test(name)) return { capture: Number(name) };
  const variable = VARIABLES.get(name);
  if (variable) return { variable };
  const [, from, rest = ""] = /^(http|cookie|arg)_(\w+)$/.exec(name) ?? [];
  if (from === "http") return { from: "header", name: rest.replaceAll("_", "-") };
  if (from) return { from: from === "arg" ? "query" : "cookie", name: rest };
  throw new InvalidValue(`the variable $${name.slice(0, 80)} is not supported`);
}

const absoluteOrRooted = matching(/^(https?:\/\/|\$\{?\w*scheme\}?:\/\/|\/)\S*$/i, "a URL or a path");

/** Where to send a client. `/$1` gets the request's origin, since a capture could make it `//other.example`. */
export const location: Parser<Template> = (text) => {
  const parts = template(absoluteOrRooted(text));
  return startsWithCapture(parts) ? [{ variable: "scheme" }, "://", { variable: "hostHeader" }, ...parts] : parts;
};

/** Splits a template into path and query at its first question mark, which may be inside `$request_uri`. */
export function uriOf(parts: Template): Uri {
  const index = parts.findIndex((part) =>
    typeof part === "string" ? part.includes("?") : isVariable(part, "requestUri", "prefixedQuery"),
  );
  const mark = parts[index];
  if (!mark) return { path: decoded(parts) };
  const [end, start] = halvesOf(mark);
  const path = decoded([...parts.slice(0, index), end].filter(Boolean));
  return { path: path.length > 0 ? path : undefined, query: [start, ...parts.slice(index + 1)] };
}

function halvesOf(part: TemplatePart): [TemplatePart, TemplatePart] {
  if (typeof part === "string") return [part.slice(0, part.indexOf("?")), part.slice(part.indexOf("?") + 1)];
  return [isVariable(part, "requestUri") ? { variable: "path" } : "", { variable: "query" }];
}

function decoded(parts: Template): Template {
  return parts.map((part) => (typeof part === "string" ? decodePath(part) : part));
}

/** A capture belongs to the host where it starts a label or follows a hyphen. In `https://a.example$1` it is the path. */
const ORIGIN =
  /^((?:https?|\$\{?\w*scheme\}?):\/\/(?:[-\w.:[\]]|\$\{?(?:host|(?:best_)?http_host|server_name)\b\}?|(?<=[-./])\$[1-9])+)(.*)$/is;

/** As in nginx, the request's query follows the target's, unless the target ends in a question mark. */
export const rewriteTarget: Parser<Uri & { origin?: Template }> = (text) => {
  const [, origin, rest = text] = ORIGIN.exec(text) ?? [];
  if (!origin && /^[^/]*:\/\//.test(text)) invalid(text, "a path, or an http or https URL with a host");
  const { path, query } = uriOf(rest ? template(rest) : ["/"]);
  const complete = !query || text.endsWith("?") || query.some((part) => isVariable(part, "query"));
  return {
    origin: origin ? template(origin) : undefined,
    path,
    query: complete ? query : [...query, "&", { variable: "query" }],
  };
};

export const authUrl: Parser<AuthService["url"]> = (text) => {
  const [, origin = "", rest = ""] = ORIGIN.exec(text) ?? [];
  const [, scheme = "", host = "", port] = /^(.+):\/\/(\[.*\]|[^:]+)(?::(\d{1,5}))?$/.exec(origin) ?? [];
  // The text is not quoted, since a URL that fails here may hold a password.
  if (!host || !/^([/?]|\$\{?(request_)?uri|$)/.test(rest) || (port && !(Number(port) > 0 && Number(port) < 65_536))) {
    throw new InvalidValue("it is not an http or https URL with a host or $host, and no user name");
  }
  // nginx leaves them empty in this request. Filled in, they would let a client choose what the service is asked.
  if (/\$\{?[1-9]/.test(text)) throw new InvalidValue("it cannot use the path's captures");
  const { path = ["/"], query = [] } = uriOf(rest ? template(rest) : ["/"]);
  return {
    scheme: scheme.startsWith("$") ? undefined : (scheme.toLowerCase() as "http" | "https"),
    host: /^\$\{?\w+\}?$/.test(host) ? undefined : authHost(host),
    port: port ? Number(port) : undefined,
    path,
    query,
  };
};

function authHost(written: string): string {
  const host = plainHost(written).replace(/^\[(.*)\]$/, "$1");
  if (!isHostName(host) && !isIP(host)) invalid(written, "a host name, an IP address or $host alone");
  return isLinkLocal(host) ? invalid(written, "allowed: link-local addresses belong to the node") : host;
}
