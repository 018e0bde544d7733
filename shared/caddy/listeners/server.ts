// The server for the pods' further ports. The sidecar makes copies of it, which differ in their addresses and their TLS.
import { LOOKUP } from "../../protocol/hosts.ts";
import { routeAnswerRoutes } from "../routes/answer-headers.ts";
import type { OptionsWithHeaders } from "../routes/header-edits.ts";
import { ownAnswerHeaders } from "../routes/headers.ts";
import { always, equals, fail, subroute, when } from "../routes/json.ts";
import { ROW } from "../routes/row.ts";
import { IS_ODD, LEADS_ANYWHERE } from "../routes/spellings.ts";
import { EMPTY_PATH, resolveRoutes } from "../routes/uri.ts";
import { afterLookup, renderServer } from "../server.ts";
import { corsRoute } from "./cors.ts";
import { forwardingRoutes } from "./forwarding.ts";
import { answerRoute, REQUEST_NAMED_ROUTES, requestRoute } from "./header-changes.ts";
import { PATH_NAMED_ROUTES, pathRoute } from "./path-change.ts";
import { redirectRoute } from "./redirect.ts";
import { withValues } from "./values.ts";

/** These ports are not behind the load balancer that the usual two are, and have no port for UDP. */
export function portOptions(options: OptionsWithHeaders): OptionsWithHeaders {
  return { ...options, assumeHttps: false, http3: false, proxyProtocol: options.gatewayProxyProtocol };
}

export function renderPortServer(options: OptionsWithHeaders): Record<string, unknown> {
  const inherited = options.headers?.response.length ? routeAnswerRoutes([], options) : [];
  const noBackend = subroute([when(equals(ROW.h2c, "h2c"), fail(503)), always(fail(500))]);
  const routes = [
    when(IS_ODD, subroute([when(LEADS_ANYWHERE, subroute(resolveRoutes()))])),
    EMPTY_PATH,
    always({ handler: LOOKUP.findRow }),
    ...afterLookup(options),
    ...forwardingRoutes(options),
    withValues([answerRoute(inherited), corsRoute(), pathRoute(), redirectRoute(), requestRoute()]),
    when(equals(ROW.via, "missing"), noBackend),
    ...ownAnswerHeaders(options),
    always({ handler: LOOKUP.runProfile }),
  ];
  const { listen, ...server } = renderServer(routes, { ...REQUEST_NAMED_ROUTES, ...PATH_NAMED_ROUTES }, options, true);
  return server;
}
