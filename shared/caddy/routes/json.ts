/** Caddy's JSON, as far as routes need it. */
export type Handler = { handler: string } & Record<string, unknown>;
export type Matcher = Record<string, unknown>;

export interface CaddyRoute {
  /** Any one of these must match; within one, all must. */
  match?: Matcher[];
  handle?: Handler[];
}

export function always(...handle: Handler[]): CaddyRoute {
  return { handle };
}

export function when(match: Matcher | Matcher[], ...handle: Handler[]): CaddyRoute {
  return { match: [match].flat(), handle };
}

export function not(...matchers: Matcher[]): Matcher {
  return { not: matchers };
}

export function equals(placeholder: string, ...values: string[]): Matcher {
  return { vars: { [placeholder]: values } };
}

/** The key must be a placeholder: given a bare name, Caddy expands the request's own text. */
export function matches(placeholder: string, pattern: string, name?: string): Matcher {
  return { vars_regexp: { [placeholder]: { pattern, name } } };
}

export function subroute(routes: object[], onError?: object[]): Handler {
  return { handler: "subroute", routes, errors: onError && { routes: onError } };
}

export function setVars(values: Record<string, string>): Handler {
  return { handler: "vars", ...values };
}

export function requestHeaders(request: object): Handler {
  return { handler: "headers", request };
}

/** Sets the headers twice: at once, for Caddy's own error responses, and deferred, to replace the backend's. */
export function responseHeaders(set: Record<string, string[] | undefined>): Handler[] {
  return [false, true].map((deferred) => ({ handler: "headers", response: { set, deferred } }));
}

export function respond(status: number, body?: string): Handler {
  return { handler: "static_response", status_code: status, body };
}

export const NOT_FOUND = always(respond(404, "404 Not Found\n"));
export const UNAVAILABLE = always(respond(503, "503 Service Unavailable\n"));

/** Unlike `respond`, this is logged, and an error backend can render it. */
export function fail(status: number | string): Handler {
  return { handler: "error", status_code: status };
}

/** For a subroute's error routes: raises the caught error again, unchanged. */
export const PASS_ERROR_ON: Handler = { ...fail("{http.error.status_code}"), error: "{http.error.message}" };

/** For a proxy's `handle_response`: sends the backend's answer on. */
export const COPY_RESPONSE: Handler = { handler: "copy_response" };

export function redirect(status: number | string, location: string): Handler {
  return { handler: "static_response", status_code: status, headers: { Location: [location] } };
}

export type Mapping = { input: string; outputs: [string | null] } | { input_regexp: string; outputs: [string] };

/** Defines a placeholder. Caddy looks it up when it is read, and again on every read. */
export function define(placeholder: string, source: string, mappings: Mapping[], otherwise: string): Handler {
  return { handler: "map", source, destinations: [placeholder], mappings, defaults: [otherwise] };
}

/** Caddy can search and replace only in a header, so a text is put into this one to be edited. */
export const SCRATCH_HEADER = "X-Forecaddie-Scratch";
export const SCRATCH = `{http.request.header.${SCRATCH_HEADER}}`;

/** Puts a text into `SCRATCH_HEADER`, and applies Caddy's header replacements to it. The caller deletes the header. */
export function inScratch(text: string, edits: object[]): Handler {
  return requestHeaders({ set: { [SCRATCH_HEADER]: [text] }, replace: { [SCRATCH_HEADER]: edits } });
}

/** Sets a variable to a text after these replacements. */
export function setEdited(name: string, text: string, edits: object[]): Handler[] {
  return [inScratch(text, edits), setVars({ [name]: SCRATCH }), requestHeaders({ delete: [SCRATCH_HEADER] })];
}

/** Always matches, and sets `CLEAN_PATH` to the decoded and resolved path. */
export const NOTE_CLEAN_PATH: Matcher = { path_regexp: { name: "clean", pattern: "(?s).*" } };
export const CLEAN_PATH = "{http.regexp.clean.0}";

/** Escapes a user's text, for a field in which Caddy expands placeholders once. */
export function literal(text: string): string {
  return text.replace(/[{}]/g, "\\$&");
}

/** Escapes text so that an RE2 expression matches it literally. */
export function quoteRegex(text: string): string {
  // Braces are written in hex, because some of Caddy's expression fields would read them as placeholders.
  return text.replace(/[\\.+*?()|[\]^$]/g, "\\$&").replace(/[{}]/g, (brace) => (brace === "{" ? "\\x7b" : "\\x7d"));
}

/** An expression for the numbers that have as many digits as this one, and are greater. */
export function greaterThan(digits: string, radix: 10 | 16): string {
  const all = "0123456789abcdef".slice(0, radix);
  const branches = [...digits].flatMap((digit, index) => {
    const higher = all.slice(all.indexOf(digit) + 1);
    return higher ? `${digits.slice(0, index)}[${higher}].{${digits.length - index - 1}}` : [];
  });
  return branches.join("|") || "[^\\s\\S]";
}
