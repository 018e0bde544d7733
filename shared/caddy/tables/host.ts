import type { HostRoutes } from "../../model/model.ts";
import {
  always,
  type CaddyRoute,
  define,
  equals,
  matches,
  not,
  requestHeaders,
  setVars,
  when,
} from "../routes/json.ts";
import { HOST } from "../routes/row.ts";

/** The wildcard that covers the request's host. It is defined only if the config has a wildcard host. */
export const WILDCARD = "{table.wildcard}";

const ODD_HOST = "{http.vars.odd_host}";

/** Sets `HOST`. Host matchers read the header, so it loses capitals and a trailing dot until `RESTORE_HOST`. */
export function readHost(hosts: HostRoutes[]): CaddyRoute[] {
  // Only Caddy's label placeholders are in lower case. Read one label more than any host has, and one for a final dot.
  const count = hosts.reduce((most, { host }) => Math.max(most, host.split(".").length), 0) + 2;
  const labels = Array.from({ length: count }, (_, index) => `{http.request.host.labels.${count - 1 - index}}`);
  // HTTP/2 lets a space into the host, and a space is what separates host from path in a table's key.
  const wildcard = define(WILDCARD, HOST, [{ input_regexp: "^[^.]+(\\.[^ ]+)$", outputs: ["*$1"] }], "");
  return [
    when(
      not(matches("{http.request.host}", "^[^A-Z]*[^A-Z.]$")),
      setVars({ odd_host: "{http.request.hostport}" }),
      requestHeaders({ set: { Host: [labels.join(".")] }, replace: { Host: [{ search_regexp: "^\\.+|\\.$" }] } }),
    ),
    always(
      setVars({ host: "{http.request.host}" }),
      ...(hosts.some(({ host }) => host.startsWith("*")) ? [wildcard] : []),
    ),
  ];
}

export const RESTORE_HOST = when(not(equals(ODD_HOST, "")), requestHeaders({ set: { Host: [ODD_HOST] } }));
