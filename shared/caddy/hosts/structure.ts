// The structure of format 2: what Caddy runs for every request, and the parts that it has from the start.
import type { Filter } from "../../model/filters.ts";
import type { Route } from "../../model/route.ts";
import type { Options } from "../../options/options.ts";
import type { ConfigDocument } from "../../protocol/document.ts";
import { LOOKUP, type Parts } from "../../protocol/hosts.ts";
import { documentOf } from "../document.ts";
import { redirectToHttps } from "../filters/https-redirect.ts";
import { dropPathHeaders } from "../filters/reserve-headers.ts";
import { profilePart } from "../listeners/entries.ts";
import { portOptions, renderPortServer } from "../listeners/server.ts";
import { always, not, setVars, subroute, when } from "../routes/json.ts";
import { profileOf } from "../routes/profile.ts";
import { RowData } from "../routes/row-data.ts";
import { IS_ODD, LEADS_ANYWHERE, PATH_HEAD, withHead } from "../routes/spellings.ts";
import { EMPTY_PATH, resolveRoutes } from "../routes/uri.ts";
import { afterLookup } from "../server.ts";
import { expressionPart, profileParts } from "./parts.ts";

export function renderStructure(options: Options): ConfigDocument {
  const profiles = COMMON_ROUTES.map((route) => profileParts(profileOf(route, new RowData(route, false)), options));
  const parts: Parts = Object.assign({}, ...[...profiles, ...COMMON_TAILS.map(expressionPart)].map((it) => it.parts));
  const noteHead = subroute(withHead(setVars({ [LOOKUP.headVariable]: `=${PATH_HEAD}` })));
  const resolve = { handler: "invoke", name: LOOKUP.resolveRoute };
  const routes = [
    when(IS_ODD, subroute([when(not(LEADS_ANYWHERE), noteHead), when(LEADS_ANYWHERE, resolve)])),
    EMPTY_PATH,
    always({ handler: LOOKUP.findRow }),
    ...afterLookup(options),
    redirectToHttps(options),
    dropPathHeaders(options),
    always({ handler: LOOKUP.runProfile }),
  ];
  const namedRoutes = { [LOOKUP.resolveRoute]: always(subroute(resolveRoutes())) };
  const { reloadsPerMinute } = options;
  const document = documentOf(routes, namedRoutes, options);
  if (options.gatewayApi) {
    const { id, part } = profilePart({}, options);
    parts[id] = part;
    document.caddy.apps.http.servers.ports = renderPortServer(portOptions(options));
  }
  return { ...document, parts, usualProfile: profiles[0]?.id, reloadsPerMinute };
}

/** What follows the literal start of most path expressions. */
const COMMON_TAILS = ["(/|$)(.*)", "/?(.*)", "(.*)", "(.+)", ".*", "$", "(/.*)", "(/.*)?", "(/|$)", "(?:/|$)"];

const source = { object: { apiVersion: "", kind: "", namespace: "", name: "" }, field: [], path: "/", label: "" };
const backend = { source, weight: 1, backend: { service: "", why: "" } };

function routeWith(filters: Filter[], backends = [backend]): Route {
  return { host: "", source, match: { path: { type: "prefix", value: "/" } }, precedence: 0, filters, backends };
}

/** One route of each common kind. The first is the most common, and gets the shortest way through Caddy. */
const COMMON_ROUTES: Route[] = [
  routeWith([]),
  { ...routeWith([]), closed: "closed" },
  routeWith([{ type: "backendChoice", rules: [], sticky: true }], [backend, backend]),
  routeWith([{ type: "rewrite", path: ["/"] }]),
  routeWith([{ type: "rewrite", path: ["/", { capture: 1 }] }]),
  routeWith([{ type: "backendHeaders", edits: [{ action: "set", name: "Host", value: ["host"] }] }]),
  routeWith([{ type: "redirect", status: 301, location: ["/"] }], []),
  routeWith([{ type: "redirect", status: 301, location: ["/", { variable: "prefixedQuery" }] }], []),
];
