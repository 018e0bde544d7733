// A broad set of Ingresses. Each case is its objects, oldest first, and then the cluster's options.
import { ingress, service } from "../../support/builders.ts";
import { configMap } from "../../support/cli.ts";
import { exact, specific, withCaddy, withNginx } from "../../support/routes.ts";

const at = (name: string, last: number, options = {}) =>
  service(name, { ...options, spec: { clusterIP: `10.96.0.${last}`, ...options.spec } });

const SERVICES = [
  ...["web", "api", "next", "auth", "errors"].map((name, index) => at(name, index + 1)),
  at("web", 11, { namespace: "other" }),
  at("rpc", 12, { spec: { ports: [{ name: "grpc", port: 80, appProtocol: "kubernetes.io/h2c" }] } }),
  service("six", { spec: { clusterIP: "fd00::6" } }),
  service("headless", { spec: { clusterIP: "None" } }),
  service("outside", { spec: { type: "ExternalName", externalName: "app.example.net" } }),
];

const nginx = { className: "nginx" };
const shop = { host: "shop.example.com" };
const other = { namespace: "other" };

const paths = [
  ingress("shop", { "/": "web", "/api": "api:http", "/cart": exact("web"), "/a/b/c/": "six", "/raw": specific("api") }),
  ingress("late", { "/api": "next", "/gone": "gone", "/port": "web:81" }, shop),
  ingress("kinds", { "/rpc": "rpc", "/set": "headless", "/out": "outside" }, { defaultBackend: "errors" }),
  ingress("wild", { "/": "web", "/w": exact("api") }, { host: "*.example.com", tls: "wild" }),
  ingress("any", { "/any": "api" }, { host: "", defaultBackend: "web" }),
  ingress("secure", { "/": "web", "/.well-known/acme-challenge/token": specific("api") }, { tls: "secure" }),
  ingress("text", { "/start": specific("web") }, nginx),
  withNginx("regex", { "use-regex": "true" }, { "/v[0-9]+/": specific("api"), "/(": specific("web") }, nginx),
];

const rewrites = [
  withNginx("dash", { "rewrite-target": "/$2", "x-forwarded-prefix": "/dash" }, { "/dash(/|$)(.*)": specific("web") }),
  withNginx("away", { "rewrite-target": "https://new.example.com/$1?from=$host" }, { "/(.*)": specific("web") }),
  withNginx("root", { "app-root": "/app", "server-alias": "alias.example.com", "from-to-www-redirect": "true" }),
  withNginx("moved", { "permanent-redirect": "https://new.example.com$request_uri", "permanent-redirect-code": "308" }),
  withNginx("forced", { "force-ssl-redirect": "true" }),
  withCaddy("strip", { "rewrite-strip-prefix": "/api", "disable-ssl-redirect": "true" }, undefined, { tls: "strip" }),
  withCaddy("fixed", { "rewrite-to": "/{a}?b=1", "temporal-redirect": "https://example.com/" }),
];

const guards = [
  ingress("shop", { "/": "web" }),
  withNginx(
    "admin",
    { "allowlist-source-range": "10.0.0.0/8", "denylist-source-range": "10.1.0.0/16" },
    { "/admin": "web" },
    shop,
  ),
  withNginx("staff", {
    "auth-type": "basic",
    "auth-secret": "staff",
    "auth-realm": "Staff",
    "whitelist-source-range": "::1",
    satisfy: "any",
  }),
  withNginx("session", {
    "auth-url": "http://auth.default.svc/check?host=$host",
    "auth-signin": "https://login.example.com/start",
    "auth-response-headers": "X-User",
    "enable-cors": "true",
    "cors-allow-origin": "https://*.example.com",
    "proxy-body-size": "1m",
  }),
  withNginx("remote", {
    "auth-url": "https://auth.example.net/",
    "auth-method": "HEAD",
    "forecaddie.io/auth-ca-secret": "ca",
  }),
  withNginx(
    "mutual",
    {
      "auth-tls-secret": "default/ca",
      "auth-tls-verify-depth": "2",
      "auth-tls-match-cn": "CN=ann",
      "auth-tls-error-page": "https://example.com/no",
      "auth-tls-pass-certificate-to-upstream": "true",
    },
    undefined,
    { tls: "mutual" },
  ),
];

const cookie = { affinity: "cookie", "session-cookie-name": "pod", "session-cookie-max-age": "60" };
const backends = [
  withNginx("shop", cookie, { "/": "web", "/api": "api" }),
  withNginx("share", { canary: "true", "canary-weight": "10", "canary-by-cookie": "beta" }, { "/": "next" }, shop),
  withNginx(
    "named",
    { canary: "true", "canary-by-header": "X-Next", "canary-by-header-value": "1" },
    { "/api": "next" },
    shop,
  ),
  withNginx("orphan", { canary: "true", "canary-weight": "50" }),
  withNginx("hashed", { "upstream-hash-by": "$cookie_id$request_uri", "upstream-vhost": "inner.example.com" }),
  withNginx("tls", {
    "backend-protocol": "GRPCS",
    "proxy-ssl-secret": "default/ca",
    "proxy-ssl-verify": "on",
    "proxy-read-timeout": "600",
  }),
  withNginx("pages", { "default-backend": "errors", "custom-http-errors": "404,503", "service-upstream": "true" }),
  withNginx("edited", {
    "proxy-redirect-from": "http://inner/",
    "proxy-redirect-to": "/",
    "proxy-cookie-path": "/ /app",
    "enable-access-log": "false",
  }),
  withCaddy("trusting", { "trusted-proxies": "10.0.0.0/8", "backend-protocol": "https" }),
];

const snippets = [
  withNginx("snippets", {
    "server-snippet": "location /metrics { deny all; }",
    "configuration-snippet": 'more_set_headers "X-Frame-Options: DENY"; rewrite ^/old/(.*) /$1 permanent;',
    "auth-url": "http://auth.default.svc/",
    "auth-snippet": "proxy_set_header X-Forwarded-Host $http_host;",
  }),
  withNginx("closed", { "forecaddie.io/respond": "503 Back at noon" }),
];

const settings = [
  withNginx("busy", { "load-balance": "ewma", "forecaddie.io/compression": "false" }),
  withNginx("traced", {
    "enable-opentelemetry": "true",
    "opentelemetry-trust-incoming-span": "false",
    "opentelemetry-operation-name": "$request_method shop",
  }),
];
const SETTINGS = {
  ...{ compression: true, compressionTypes: ["text/*"], tracingEndpoint: "http://otel:4317", tracingByDefault: false },
  ...{ accessLogs: true, accessLogFields: { code: "$status", to: "$service_name $upstream_status" } },
  ...{ tlsMinVersion: "1.3", clientBodyTimeout: "60s", blockCidrs: "192.0.2.0/24", blockUserAgents: "Wget, ~*bot" },
};

const mistakes = [
  withNginx("typo", { "allowlist-sorce-range": "10.0.0.0/8" }),
  withNginx("partly", { "allowlist-source-range": "10.0.0.0/8,nonsense", "proxy-body-size": "lots" }),
  withNginx("snippet", { "configuration-snippet": "valid_referers none;", "limit-rate": "5" }),
  withNginx("waived", { "enable-modsecurity": "true", "forecaddie.io/waive": "enable-modsecurity" }),
  withNginx("passthrough", { "ssl-passthrough": "true" }),
  withNginx("digest", { "auth-type": "digest", "auth-secret": "other/staff" }),
];

const tenants = [
  ingress("shop", { "/": "web" }, { tls: "shop" }),
  ingress("thief", { "/pay": "web" }, { ...shop, ...other }),
  withNginx("open", { "forecaddie.io/share-hosts": "other" }),
  ingress("guest", { "/guest": "web" }, { host: "open.example.com", ...other }),
  ingress("wild", { "/extra": "web" }, { host: "*.example.com", ...other, defaultBackend: "web" }),
  ingress("any", { "/any": "web" }, { host: "", ...other }),
];

const sessions = [
  withNginx("shop", {
    affinity: "cookie",
    "affinity-mode": "balanced",
    "session-cookie-path": "/shop",
    "session-cookie-domain": "example.com",
    "session-cookie-samesite": "Lax",
    "session-cookie-secure": "true",
    "session-cookie-expires": "90",
    "default-backend": "errors",
    "custom-http-errors": "404",
    "disable-proxy-intercept-errors": "true",
  }),
  withNginx(
    "pattern",
    {
      canary: "true",
      "canary-weight": "7",
      "canary-weight-total": "1000",
      "canary-by-header": "X-Next",
      "canary-by-header-pattern": "^v[0-9]$",
      "affinity-canary-behavior": "legacy",
    },
    { "/": "rpc" },
    shop,
  ),
  withNginx("auto", {
    "backend-protocol": "AUTO_HTTP",
    "proxy-ssl-secret": "ca",
    "proxy-ssl-verify-depth": "1",
    "proxy-ssl-name": "$host",
    "proxy-ssl-server-name": "on",
    "proxy-connect-timeout": "2",
    "proxy-read-timeout": "20",
    "proxy-send-timeout": "30",
    "proxy-cookie-domain": ".inner $host",
  }),
  withCaddy("strict", { "backend-protocol": "https", "insecure-skip-verify": "false" }),
  withCaddy("gone", { "permanent-redirect": "https://example.com/{a}", "permanent-redirect-code": "308" }),
];

const layered = [
  withNginx("both", {
    "auth-type": "basic",
    "auth-secret": "staff",
    "auth-secret-type": "auth-map",
    "auth-url": "$scheme://$host/check/$cookie_id",
    "auth-method": "POST",
    "auth-signin": "/login",
    "auth-signin-redirect-param": "back",
    "auth-request-redirect": "$uri",
    "auth-always-set-cookie": "true",
    "allowlist-source-range": "10.0.0.0/8",
    satisfy: "any",
    "enable-cors": "true",
    "cors-allow-methods": "GET",
    "cors-allow-headers": "X-A",
    "cors-expose-headers": "X-B",
    "cors-allow-credentials": "false",
    "cors-max-age": "60",
  }),
  withNginx("maybe", { "auth-tls-secret": "ca", "auth-tls-verify-client": "optional" }, undefined, { tls: "maybe" }),
  withNginx("exempt", { "enable-global-auth": "false", "ssl-redirect": "false" }, undefined, { tls: "exempt" }),
  withNginx("brief", { "temporal-redirect": "/later", "temporal-redirect-code": "307" }),
];

const headers = [
  configMap("default", "answers", { "X-Frame-Options": "DENY" }),
  configMap("other", "checks", { "X-Site": "$host" }),
  withNginx("shop", {
    "custom-headers": "answers",
    "forecaddie.io/set-response-headers": "X-Origin: $http_origin",
    "forecaddie.io/add-response-headers": "Vary: Origin",
    "forecaddie.io/remove-response-headers": "X-Debug-*",
    "forecaddie.io/set-request-headers": "X-Uri: $request_uri",
    "forecaddie.io/add-request-headers": "X-Via: shop",
    "forecaddie.io/remove-request-headers": "Cookie",
    "auth-url": "http://auth.default.svc/",
    "auth-proxy-set-headers": "other/checks",
    "forecaddie.io/auth-set-headers": "X-Forwarded-Method: $request_method",
  }),
  withNginx("lost", { "custom-headers": "lost" }),
];

const HEADER_OPTIONS = {
  responseHeaders: { remove: ["Server"] },
  responseHeadersFrom: "default/answers",
  requestHeaders: { set: { "X-Via": "edge" } },
  hideHeaders: ["X-Powered-By"],
  sharedConfigMaps: ["other/*"],
};

const limits = [
  withNginx("shop", { "limit-rps": "5", "limit-rpm": "100", "limit-burst-multiplier": "2", "limit-allowlist": "::1" }),
  withNginx("api", { "limit-connections": "10", "limit-whitelist": "10.0.0.0/8", "enable-cors": "true" }),
  withNginx("own", {
    "forecaddie.io/requests-per-second": "5",
    "forecaddie.io/requests-per-minute": "100",
    "forecaddie.io/burst-multiplier": "2",
    "forecaddie.io/concurrent-requests": "10",
    "forecaddie.io/limit-exempt": "10.0.0.0/8",
  }),
];

const tuned = [
  withNginx("shop", { "limit-rate": "5" }, { "/files*": specific("web"), "/out": "outside" }, { tls: "shop" }),
  withNginx("next", { canary: "true", "canary-by-header": "X-Next" }, { "/out": "web" }, { ...shop, ...other }),
  ingress("guest", { "/guest": "web" }, { ...shop, ...other }),
  ingress("late", { "/": "web" }, { host: "reserved.example.com" }),
];

const OTHER_OPTIONS = {
  publicHttpPort: 8000,
  publicHttpsPort: 8443,
  sslRedirect: false,
  assumeHttps: true,
  serviceUpstream: true,
  allowLocalBackends: true,
  trailingWildcards: true,
  allowlistSourceRange: ["10.0.0.0/8"],
  denylistSourceRange: ["10.1.0.0/16"],
  waivedAnnotations: ["limit-rate"],
  sharedHosts: { "shop.example.com": ["other"] },
  hostOwners: { "reserved.example.com": "other" },
  crossNamespaceCanaries: true,
  hsts: true,
  hstsMaxAge: 60,
  hstsIncludeSubdomains: true,
  hstsPreload: true,
  defaultCertificate: "default/fallback",
  acmeCA: "https://acme.example.com/directory",
  acmeEABKeyId: "key",
  onDemandTLS: true,
  onDemandAsk: "http://ask.default.svc/",
  ocspCheckInterval: "2h",
  proxyProtocol: true,
  proxyProtocolFrom: ["10.2.0.0/24"],
  http3: true,
  clientHeaderTimeout: "7s",
  clientIdleTimeout: "70s",
  maxResponseDuration: "2h",
  streamCloseDelay: "1m",
  reloadDrainMs: 50,
  metrics: true,
  debug: true,
};

const BEHIND_A_BALANCER = {
  proxyProtocol: true,
  trustedProxies: ["10.0.0.0/24"],
  tlsOffload: true,
  hsts: true,
  accessLogs: true,
  underscoreHeaders: ["api_key"],
  annotationDefaults: { "proxy-body-size": "8m" },
  globalAuth: { url: "http://auth.default.svc/" },
  defaultBackend: "default/errors",
  email: "admin@example.com",
};

const CASES = {
  paths: [paths],
  rewrites: [rewrites],
  guards: [guards],
  backends: [backends],
  snippets: [snippets],
  mistakes: [mistakes],
  tenants: [tenants],
  sessions: [sessions],
  headers: [headers, HEADER_OPTIONS],
  limits: [limits],
  layered: [layered, { globalAuth: { url: "http://auth.default.svc/" } }],
  "other-options": [tuned, OTHER_OPTIONS],
  "behind-a-balancer": [[guards[0], guards[5], backends.at(-1)], BEHIND_A_BALANCER],
  settings: [settings, SETTINGS],
  "first-chart": [[...tenants, guards[3], mistakes[1]], { configFormats: [1] }],
};

export const cases = Object.entries(CASES).map(([name, [objects, options]]) => ({
  name,
  objects: [...SERVICES, ...objects],
  options,
}));
