import { PRIVATE_RANGES } from "../options/addresses.ts";
import type { Options } from "../options/options.ts";
import { DEFAULT_HTTP_PORT, DEFAULT_HTTPS_PORT } from "../protocol/document.ts";
import { tracingRoutes } from "./filters/tracing.ts";
import { chosenFieldRoutes, usualFieldRoutes } from "./logs/access-log.ts";
import { installationAnswerRoutes } from "./routes/answer-headers.ts";
import { blockRoutes } from "./routes/blocks.ts";
import { clientRoutes } from "./routes/client.ts";
import { headerRoutes } from "./routes/headers.ts";
import type { CaddyRoute } from "./routes/json.ts";
import { podPlaceholders } from "./routes/upstream.ts";

/**
 * While a config drains, each answer closes its connection, so that no client is about to reuse one when the old
 * server stops. On HTTP/2 the header becomes a GOAWAY.
 */
const DRAIN_ROUTE = {
  match: [{ vars: { "{http.shutting_down}": ["true"] }, header: { Upgrade: null } }],
  handle: [{ handler: "headers", response: { set: { Connection: ["close"] } } }],
};

/** One server for both ports, so that Caddy holds the routes once. `isFurther` is for listeners/server.ts. */
export function renderServer(
  routes: object[],
  namedRoutes: Record<string, CaddyRoute>,
  options: Options,
  isFurther = false,
): Record<string, unknown> {
  const logged = options.accessLogs || options.metrics;
  const trusting = options.trustedProxies.length > 0;
  return {
    listen: [`:${DEFAULT_HTTP_PORT}`, `:${DEFAULT_HTTPS_PORT}`],
    listener_wrappers: options.proxyProtocol ? [proxyProtocol(options), { wrapper: "tls" }] : undefined,
    protocols: ["h1", "h2", "h2c", ...(options.http3 ? ["h3"] : [])],
    read_header_timeout: options.clientHeaderTimeout,
    idle_timeout: options.clientIdleTimeout,
    // An open stream keeps its old config in memory. Unless it is a WebSocket, only this timeout ends it.
    write_timeout: options.maxResponseDuration,
    automatic_https: { disable: true },
    // Routes that need a client certificate compare the SNI name with the host themselves.
    strict_sni_host: false,
    trusted_proxies: trusting ? { source: "static", ranges: options.trustedProxies } : undefined,
    trusted_proxies_strict: trusting ? 1 : undefined,
    logs: logged ? {} : undefined,
    routes: [
      DRAIN_ROUTE,
      podPlaceholders(options),
      ...(options.http3 ? [http3Route(options)] : []),
      ...usualFieldRoutes(options, isFurther),
      ...installationAnswerRoutes(options),
      ...headerRoutes(options),
      ...clientRoutes(options, isFurther),
      ...chosenFieldRoutes(options, "request", "answer"),
      ...routes,
    ],
    named_routes: { ...namedRoutes, ...tracingRoutes(options) },
  };
}

function proxyProtocol({ proxyProtocolFrom, trustedProxies }: Options): object {
  // Only a chart that `awaitsUpgrade` may leave the senders unnamed.
  const allow = [proxyProtocolFrom, trustedProxies].find(({ length }) => length > 0) ?? PRIVATE_RANGES;
  return { wrapper: "proxy_protocol", timeout: "5s", allow, fallback_policy: "REJECT" };
}

/** Caddy would advertise the port that it listens on, which clients cannot reach. */
function http3Route({ publicHttpsPort }: Options): object {
  return { handle: [{ handler: "headers", response: { set: { "Alt-Svc": [`h3=":${publicHttpsPort}"; ma=86400`] } } }] };
}

/** For every request, once its row has been found. */
export function afterLookup(options: Options): CaddyRoute[] {
  return [...chosenFieldRoutes(options, "row"), ...blockRoutes(options)];
}
