// The headers that tell a backend about the client. They are set on the request itself, before the route's changes, so
// that a route can change these like any other.
import { isWildcard } from "../../model/headers.ts";
import { ONLY_UPGRADE } from "../filters/request-headers.ts";
import { clientHeaders, PLACEHOLDERS, SCHEME, TRUSTED, templateInputs } from "../routes/client.ts";
import { type OptionsWithHeaders, usableEdits } from "../routes/header-edits.ts";
import { proxyHeaderRoutes } from "../routes/headers.ts";
import { always, type CaddyRoute, equals, not, requestHeaders, setVars, when } from "../routes/json.ts";
import { withEdits } from "../routes/proxied-headers.ts";

/** Caddy's proxy sets these anew, so it is told to take them from the request once more. */
const RESTATED = ["X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto", "Via"];

export function forwardingRoutes(options: OptionsWithHeaders): CaddyRoute[] {
  const isTrusting = options.trustedProxies.length > 0;
  const host = { "X-Forwarded-Host": [PLACEHOLDERS.hostHeader] };
  const set = { "X-Forwarded-For": [PLACEHOLDERS.clientAddress], "X-Forwarded-Proto": [SCHEME] };
  const own = { set: { ...clientHeaders(options).set, ...set, ...(!isTrusting && host) }, delete: [] };
  const edits = usableEdits(options.headers?.backend ?? []);
  const { routes, request } = withEdits(own, edits, "backend");
  const wildcards = edits.filter(isWildcard).map(({ name }) => name);
  const isStated = { ...equals(TRUSTED, "true"), header: { "X-Forwarded-Host": [] } };
  return [
    ...proxyHeaderRoutes(undefined, options),
    when({ header: { Connection: [] } }, ONLY_UPGRADE),
    ...(wildcards.length > 0 ? [always(requestHeaders({ delete: wildcards }))] : []),
    ...(isTrusting ? [when(not(isStated), requestHeaders({ set: host }))] : []),
    ...templateInputs(edits),
    ...routes,
    always(requestHeaders({ ...request, add: { Via: ["{http.request.proto} Caddy"], ...request.add } })),
    ...(edits.length > 0 ? noteRemovals() : []),
  ];
}

/** After changes to the request's headers: notes which of the `RESTATED` ones it lacks. */
export function noteRemovals(): CaddyRoute[] {
  return RESTATED.flatMap((name, index) => [
    always(setVars({ [`removed_${index}`]: "" })),
    when({ header: { [name]: null } }, setVars({ [`removed_${index}`]: name })),
  ]);
}

/** For the proxy. It would also send a TLS backend the backend's own address as the Host. */
export const PROXY_OPERATIONS = {
  set: {
    ...Object.fromEntries(RESTATED.map((name) => [name, [`{http.request.header.${name}}`]])),
    Host: [PLACEHOLDERS.hostHeader],
  },
  delete: RESTATED.map((_, index) => `{http.vars.removed_${index}}`),
};
