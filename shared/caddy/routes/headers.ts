// The headers that a client may not send, and those that every answer has.

import { hyphenated, PROXY_HEADERS, PUNCTUATION, REPLACED_HEADERS } from "../../options/headers.ts";
import type { Options } from "../../options/options.ts";
import { awaitsUpgrade } from "../../options/upgrade.ts";
import { hstsRoutes, TRUSTED } from "./client.ts";
import {
  always,
  type CaddyRoute,
  equals,
  type Handler,
  type Matcher,
  matches,
  not,
  quoteRegex,
  requestHeaders,
  setVars,
  subroute,
  when,
} from "./json.ts";

const PUNCTUATED = PUNCTUATION.map((mark) => `*${mark}*`);

/** Drops any `Upgrade` but WebSocket, since another protocol could carry further requests past the guards. */
const ONLY_WEBSOCKETS = when(
  { header: { Upgrade: [] } },
  subroute([
    when(not(matches("{http.request.header.Upgrade}", "^(?i:websocket)$")), requestHeaders({ delete: ["Upgrade"] })),
  ]),
);

/** Deletes these headers unless an exemption matches. It tests for them first, which costs less than deleting. */
function dropUnless(exemptions: Matcher[], names: string[]): CaddyRoute {
  const none = { header: Object.fromEntries(names.map((name) => [name, null])) };
  return when(not(none, ...exemptions), requestHeaders({ delete: names }));
}

const SERVER_NAME: Handler = {
  handler: "headers",
  response: { require: { headers: { Server: null } }, set: { Server: ["Caddy"] } },
};

/** What we put into a backend's answer. It is part of each profile, so that a route's own edits can come after it. */
export function ownAnswerHeaders(options: Options): CaddyRoute[] {
  return [always(SERVER_NAME), ...hstsRoutes(options, true)];
}

/** For every request, before anything reads its headers. */
export function headerRoutes(options: Options): CaddyRoute[] {
  if (awaitsUpgrade(options)) return [ONLY_WEBSOCKETS];
  // Caddy cannot exempt a header from a deletion by wildcard. So the allowed ones are saved first, and set again after.
  const allowed = options.underscoreHeaders.map((name, index) => ({ name, variable: `allowed_header_${index}` }));
  const aside = allowed.map(({ name, variable }) => setVars({ [variable]: `{http.request.header.${name}}` }));
  return [
    ONLY_WEBSOCKETS,
    always(...aside, requestHeaders({ delete: PUNCTUATED })),
    // Drop the hyphenated spelling of each allowed header too, as Caddy itself does from 2.11.5.
    dropUnless([], [...REPLACED_HEADERS, ...options.underscoreHeaders.map(hyphenated)]),
    ...allowed.map(({ name, variable }) =>
      when(
        not(equals(`{http.vars.${variable}}`, "")),
        requestHeaders({ set: { [name]: [`{http.vars.${variable}}`] } }),
      ),
    ),
  ];
}

/** Drops `PROXY_HEADERS` unless the peer is a trusted proxy. `ownProxies` are those that the route trusts. */
export function proxyHeaderRoutes(ownProxies: string[] | undefined, options: Options): CaddyRoute[] {
  if (awaitsUpgrade(options)) return [];
  const trusted = [
    ...(options.trustedProxies.length > 0 ? [equals(TRUSTED, "true")] : []),
    ...(ownProxies ? [{ remote_ip: { ranges: ownProxies } }] : []),
  ];
  return [dropUnless(trusted, PROXY_HEADERS)];
}

/**
 * Drops a client's copies of headers that we set, in any spelling. They are also taken out of `Connection`, since the
 * proxy would drop ours if they were listed there.
 */
export function dropReserved(names: string[], options: Options): Handler {
  const plain = names.map(hyphenated);
  const twins = awaitsUpgrade(options)
    ? ["*_*"]
    : options.underscoreHeaders.filter((name) => plain.includes(hyphenated(name)));
  // A name is replaced by a comma. If it were just removed, the text on its two sides could join to spell it again.
  const listed = [{ search_regexp: `(?i)${names.map(quoteRegex).join("|")}`, replace: "," }];
  return requestHeaders({
    delete: [...plain, ...twins],
    replace: names.length > 0 ? { Connection: listed } : undefined,
  });
}
