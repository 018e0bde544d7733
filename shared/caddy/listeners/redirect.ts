import type { ListenerFilter } from "../../model/listener-routes.ts";
import { PORT, SCHEME } from "../routes/client.ts";
import {
  always,
  type CaddyRoute,
  define,
  type Handler,
  type Mapping,
  matches,
  redirect,
  when,
} from "../routes/json.ts";
import { textOf, withValue } from "./values.ts";

const USUAL_PORTS = { http: 80, https: 443 };

/** `STATUS SCHEME HOST PORT`. The request fills in what is empty, and path-change.ts has seen to the path. */
export function redirectValue(filter: Extract<ListenerFilter, { type: "redirect" }> | undefined): string {
  if (!filter) return "";
  const { status, scheme, host = "", port = scheme && USUAL_PORTS[scheme] } = filter;
  return [status, scheme, encodeURIComponent(host.toWellFormed()), port].join(" ");
}

export function redirectRoute(): CaddyRoute {
  const field = (number: number): string => `{http.regexp.redirect.${number}}`;
  const [scheme, host] = ["{client.redirect.scheme}", "{client.redirect.host}"];
  const [port, suffix] = ["{client.redirect.port}", "{client.redirect.suffix}"];
  const orElse = (name: string, given: string, otherwise: string): Handler =>
    define(name, given, [{ input: "", outputs: [otherwise] }], given);
  const usual = Object.entries(USUAL_PORTS).map((pair): Mapping => ({ input: pair.join(":"), outputs: [""] }));
  return withValue("redirect", [
    when(matches(textOf("redirect"), "^(\\d+) (\\w*) (\\S*) (\\d*)$", "redirect")),
    when(matches("{http.request.hostport}", "^\\[.*\\]|^[^:]*", "asked")),
    always(
      orElse(scheme, field(2), SCHEME),
      orElse(host, field(3), "{http.regexp.asked.0}"),
      orElse(port, field(4), PORT),
      define(suffix, `${scheme}:${port}`, usual, `:${port}`),
      redirect(field(1), `${scheme}://${host}${suffix}{http.request.uri}`),
    ),
  ]);
}
