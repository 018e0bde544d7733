import { isIP } from "node:net";
import { type AuthService, type Filter, filterOf } from "../../model/filters.ts";
import type { Route } from "../../model/route.ts";
import { requestFieldsIn } from "../../model/template.ts";
import type { Options } from "../../options/options.ts";
import { awaitsUpgrade } from "../../options/upgrade.ts";
import { reactions, withShortcuts } from "../routes/auth-answers.ts";
import { check } from "../routes/check.ts";
import { clientHeaders, expand, PLACEHOLDERS, SCHEME } from "../routes/client.ts";
import { moveConditions } from "../routes/conditions.ts";
import { HAS_COOKIES, keepCookieRoutes } from "../routes/interim.ts";
import {
  always,
  type CaddyRoute,
  equals,
  fail,
  type Handler,
  type Matcher,
  matches,
  not,
  requestHeaders,
  SCRATCH_HEADER,
  subroute,
  when,
} from "../routes/json.ts";
import type { Rendering } from "../routes/plan.ts";
import { moveProxiedEdits, withEdits } from "../routes/proxied-headers.ts";
import { HOST, ROW } from "../routes/row.ts";
import type { RowData } from "../routes/row-data.ts";
import { NO_IDLE_CONNECTIONS } from "../routes/second-proxy.ts";
import {
  CHECKED_ADDRESS,
  checkAddress,
  remoteOnly,
  servicePortOf,
  upstreamAddress,
  upstreamKind,
} from "../routes/upstream.ts";
import { renderUri } from "../routes/uri.ts";

/** How a route reaches its authentication service. The texts are placeholders, or are ready to stand beside some. */
interface Connection {
  /** The address to dial, by the scheme in use. */
  dial: Partial<Record<Scheme, string>>;
  /** The URL's host, and the same with an IPv6 address in brackets. */
  host: string;
  hostHeader: string;
  /** The service was found through one of our routes, and is spoken to in plain HTTP whatever the URL says. */
  plainHttp?: boolean;
  /** The address is a name from outside the cluster's own DNS, and may resolve to anything. */
  named?: boolean;
  inCluster?: boolean;
  /** For a Service that the sidecar follows: its published address, and its key. */
  followed?: [address: string, key: string];
  h2c?: boolean;
}

type Scheme = "http" | "https";
type Authentication = Filter<"authentication"> & { connection?: Connection };

export function split(
  { type, password, service, location }: Authentication,
  row: RowData,
  route: Route,
): Authentication {
  const secret = password && row.useSecret("basic-auth", password.secret);
  // A table's profile serves every namespace that has a Secret of this name, which keeps the config small.
  const checked = password && secret && !row.inTable ? { ...password, secret } : password;
  if (!service) return { type, password: checked };
  const { url, caSecret, signIn, requestRedirect } = service;
  const kept = requestFieldsIn(route.filters).flatMap(({ from, name }) => (from === "auth" ? name : []));
  const moved = {
    ...service,
    url: { scheme: url.scheme, ...row.uri(url) },
    caSecret: caSecret && row.useSecret("backend-tls", caSecret),
    signIn: row.template(signIn),
    requestRedirect: row.template(requestRedirect),
    headers: service.headers && moveProxiedEdits(service.headers, row),
    shortcuts: service.shortcuts?.map((it) => ({ ...it, when: moveConditions(it.when, row) })),
    kept: kept.length > 0 ? [...new Set(kept)] : undefined,
  };
  return { type, password: checked, service: moved, connection: connectionOf(service, location, row) };
}

function connectionOf({ url }: AuthService, location: Authentication["location"], row: RowData): Connection {
  const { backend, plainHttp, inCluster } = location ?? {};
  const host = url.host ? row.value(url.host) : HOST;
  const hostHeader = url.host?.includes(":") ? `[${host}]` : host;
  const address = backend && row.value(upstreamAddress(backend));
  const port = backend && !row.inTable ? servicePortOf(backend) : undefined;
  const followed: Connection["followed"] =
    address && port ? [address, row.value(row.useBackend({ ...port, direct: true }))] : undefined;
  const addressFor = (scheme: Scheme): string =>
    (followed ? CHECKED_ADDRESS : address) ??
    `${hostHeader}:${row.value(String(url.port ?? (scheme === "https" ? 443 : 80)))}`;
  const dial = Object.fromEntries(schemesOf(url).map((scheme) => [scheme, addressFor(scheme)]));
  if (!backend) return { dial, host, hostHeader, named: !isIP(url.host ?? ""), inCluster };
  const named = upstreamKind(backend) === "named";
  return { dial, host, hostHeader, plainHttp, named, inCluster: true, followed, h2c: backend.h2c };
}

function schemesOf({ scheme }: AuthService["url"]): Scheme[] {
  return scheme ? [scheme] : ["http", "https"];
}

export function routes({ password, service, connection }: Authentication, rendering: Rendering): CaddyRoute[] {
  const { filters, options, share } = rendering;
  const checks: CaddyRoute[] = [];
  if (password) {
    const secret = { namespace: password.secret.namespace ?? ROW.namespace, name: password.secret.name };
    checks.push(always({ handler: "forecaddie_basic_auth", ...password, secret }));
  }
  if (service && connection) {
    checks.push(...withShortcuts(service, serviceRoutes(service, connection, options), options));
    checks.push(when(HAS_COOKIES, share(keepCookieRoutes())));
  }
  const { allow, orAuthenticated } = filterOf(filters, "addresses") ?? {};
  // The backend must not see the password. If the authentication service supplies `Authorization`, that is kept.
  const hidePassword = password && !service?.responseHeaders.includes("Authorization");
  return [
    ...(allow && orAuthenticated ? [when(not({ client_ip: { ranges: allow } }), subroute(checks))] : checks),
    ...(hidePassword ? [always(requestHeaders({ delete: ["Authorization"] }))] : []),
  ];
}

const HAS_BODY: Matcher[] = [
  matches("{http.request.header.Content-Length}", "[1-9]"),
  { header: { "Transfer-Encoding": [] } },
  // HTTP/2 need not declare a body.
  { protocol: "http/2+", header: { "Content-Length": null }, ...not({ method: ["GET", "HEAD", "OPTIONS"] }) },
];

function serviceRoutes(auth: AuthService, connection: Connection, options: Options): CaddyRoute[] {
  const { url, method } = auth;
  const { prepare, uri } = renderUri(url);
  // Caddy keeps the request's body for the backend only if the authentication request uses GET or HEAD.
  const keepsBody = method === "GET" || method === "HEAD";
  const methods = Object.entries(keepsBody ? { [method]: [{}] } : { GET: HAS_BODY, [method]: [not(...HAS_BODY)] });
  const asks = schemesOf(url).flatMap((scheme) =>
    methods.map(([used, matchers]) => {
      const match = matchers.map((matcher) => ({ ...matcher, ...(url.scheme ? {} : equals(SCHEME, scheme)) }));
      return when(match, ask(auth, { scheme, connection, rewrite: { method: used, uri } }, options));
    }),
  );
  return [
    // Under a wildcard the client chooses the host's first label, so it is checked before it is dialled.
    ...(connection.host !== HOST ? [] : [when(not(matches(HOST, "^[a-z0-9][-a-z0-9.]*$")), fail(400))]),
    ...(connection.followed ? checkAddress(...connection.followed) : []),
    ...prepare,
    ...asks,
    ...(prepare.length > 0 ? [always(requestHeaders({ delete: [SCRATCH_HEADER] }))] : []),
  ];
}

interface Attempt {
  scheme: Scheme;
  connection: Connection;
  rewrite: object;
}

function ask(auth: AuthService, { scheme, connection, rewrite }: Attempt, options: Options): Handler {
  const { dial, host, plainHttp, named, h2c } = connection;
  const secure = scheme === "https" && !plainHttp;
  const client = clientHeaders(options);
  const { requestUri, method, hostHeader } = PLACEHOLDERS;
  const set = {
    ...client.set,
    Host: [connection.hostHeader],
    "X-Original-Url": [`${SCHEME}://${hostHeader}${requestUri}`],
    "X-Original-Uri": [requestUri],
    "X-Original-Method": [method],
    "X-Auth-Request-Redirect": [auth.requestRedirect ? expand(auth.requestRedirect) : requestUri],
    "X-Scheme": [SCHEME],
    // Some authentication services decide by these headers, so a client must not choose their values.
    "X-Forwarded-Host": [hostHeader],
    "X-Forwarded-Uri": [requestUri],
    "X-Forwarded-Method": [method],
  };
  const dropped = [...client.delete, "Content-Length", "Expect", "Upgrade", "Connection", SCRATCH_HEADER];
  const { routes: before, request } = withEdits({ set, delete: dropped }, auth.headers ?? [], "auth");
  const proxy = {
    handler: "reverse_proxy",
    upstreams: [{ dial: `tcp/${dial[scheme]}` }],
    transport: {
      protocol: "http",
      ...NO_IDLE_CONNECTIONS,
      versions: [h2c && !secure ? "h2c" : "1.1"],
      response_header_timeout: "60s",
      tls: secure ? tlsOf(host, auth, connection, options) : undefined,
    },
    rewrite,
    headers: { request },
  };
  const asking = check(named ? remoteOnly(proxy, options) : proxy, reactions(auth, options), 500);
  return before.length > 0 ? subroute([...before, always(asking)]) : asking;
}

function tlsOf(host: string, { caSecret }: AuthService, { inCluster }: Connection, options: Options): object {
  return {
    server_name: host,
    insecure_skip_verify: !caSecret && (inCluster || awaitsUpgrade(options)),
    forecaddie_secret: caSecret && { ...caSecret, verify: true },
  };
}
