import type { ListenerFilter } from "../../model/listener-routes.ts";
import { FINAL_STATUSES } from "../routes/interim.ts";
import {
  always,
  type CaddyRoute,
  define,
  equals,
  type Handler,
  matches,
  not,
  PASS_ERROR_ON,
  quoteRegex,
  respond,
  setEdited,
  subroute,
  when,
} from "../routes/json.ts";
import { oneLine, textOf, withValue } from "./values.ts";

/** A line each: the expression for the origins, credentials, the exposed headers, methods, headers and the age. */
export function corsValue(filter: Extract<ListenerFilter, { type: "cors" }> | undefined): string {
  if (!filter) return "";
  const { origins, credentials, maxAge } = filter;
  const list = (names: string[]): string => (names.includes("*") ? "*" : names.join(", "));
  // With credentials, browsers take the star for a header's name.
  const exposed = filter.exposeHeaders.filter((name) => !credentials || name !== "*");
  const lines = [origins.map(patternOf).join("|"), credentials ? "true" : "", list(exposed)];
  return [...lines, list(filter.methods), list(filter.headers), String(maxAge)].map(oneLine).join("\n");
}

/** Browsers leave out the scheme's usual port. */
function patternOf(origin: string): string {
  if (origin === "*") return ".+";
  const short = origin.replace(/^(http:.*):80$|^(https:.*):443$/i, "$1$2");
  return quoteRegex(short).replace("\\*", "[-\\w]+(?:\\.[-\\w]+)*");
}

const ORIGIN = "{http.request.header.Origin}";
const line = (number: number): string => `{http.regexp.cors.${number}}`;
/** Empty if the origin is allowed. */
const REFUSED = "{http.vars.refused_origin}";

export function corsRoute(): CaddyRoute {
  const isAllowed = { ...equals(REFUSED, ""), ...not(equals(ORIGIN, "")) };
  const isPreflight = { method: ["OPTIONS"], header: { Origin: [], "Access-Control-Request-Method": [] } };
  const everyAnswer = { "Allow-Origin": ORIGIN, "Allow-Credentials": line(2), "Expose-Headers": line(3) };
  const preflight = { "Allow-Methods": "{client.methods}", "Allow-Headers": "{client.headers}", "Max-Age": line(6) };
  const setEach = (values: Record<string, string>, timing: object): CaddyRoute[] =>
    Object.entries(values).map(([name, value]) =>
      when(not(equals(value, "")), edit({ set: { [`Access-Control-${name}`]: [value] }, ...timing })),
    );
  const vary = { add: { Vary: ["Origin"] } };
  const atOnce = [always(edit(vary)), when(isAllowed, subroute(setEach(everyAnswer, {})))];
  const later = { require: { status_code: FINAL_STATUSES } };
  const answerPreflight = [
    always(orAsked("{client.methods}", line(4), "Method"), orAsked("{client.headers}", line(5), "Headers")),
    always(edit({ add: { Vary: ["Access-Control-Request-Method, Access-Control-Request-Headers"] } })),
    when(isAllowed, subroute(setEach(preflight, {}))),
    always(respond(204)),
  ];
  // These edits run in reverse. The backend's own headers go first, so that it cannot allow more than the filter does.
  const editAnswer = [
    when(isAllowed, subroute(setEach(everyAnswer, later))),
    always(edit({ ...vary, delete: ["Access-Control-*"], ...later })),
  ];
  return withValue("cors", [
    when(matches(textOf("cors"), `^${Array(6).fill("(.*)").join("\\n")}$`, "cors")),
    // Caddy compiles an expression that has a placeholder for each request.
    when(not(equals(ORIGIN, "")), ...setEdited("refused_origin", ORIGIN, [{ search_regexp: `(?i)^(?:${line(1)})$` }])),
    when(isPreflight, subroute([...atOnce, ...answerPreflight])),
    // Caddy writes an error's status past the later edits.
    always(subroute(editAnswer, [...atOnce, always(PASS_ERROR_ON)])),
  ]);
}

function edit(response: object): Handler {
  return { handler: "headers", response };
}

/** A star allows whatever the preflight asks for. */
function orAsked(placeholder: string, list: string, asked: string): Handler {
  const given = `{http.request.header.Access-Control-Request-${asked}}`;
  return define(placeholder, list, [{ input: "*", outputs: [given] }], list);
}
