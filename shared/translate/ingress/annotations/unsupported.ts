import { type AnnotationRow, inert, unsupported } from "./row.ts";

const isOff = (text: string): boolean => /^(false|off|0)$/i.test(text);

const WAF = "AWS WAF attaches to CloudFront or an Application Load Balancer, not to a Network Load Balancer.";
const firewall = `Stock Caddy has no firewall. Put one in front of it. ${WAF}`;

const nextUpstream = unsupported(
  "Only a failed connection is retried, so `error` and `timeout` are accepted. Retry the rest in the client.",
  { idle: (text) => text.split(/\s+/).every((word) => word === "error" || word === "timeout") },
);
const backendTls = unsupported("Backends get TLS 1.2 or 1.3, with modern ciphers.", { protects: true });
const connectionHeader = unsupported(
  "Caddy keeps connections open and upgrades them itself, so `keep-alive` and `upgrade` are accepted. The backend can close them.",
  { idle: (text) => /^(keep-alive|upgrade)$/i.test(text) },
);

function each(names: string, row: AnnotationRow<never>): [string, AnnotationRow<never>][] {
  return names.split(" ").map((name) => [name, row]);
}

/** ingress-nginx's annotations that do nothing here: some because nothing needs doing, some because Caddy cannot. */
export const unsupportedRows: Record<string, AnnotationRow<never>> = Object.fromEntries([
  ...each(
    "client-body-buffer-size proxy-buffering proxy-buffer-size proxy-buffers-number proxy-busy-buffers-size proxy-max-temp-file-size proxy-request-buffering",
    inert("Requests and responses are streamed, and large headers need no tuning."),
  ),
  ...each(
    "auth-keepalive auth-keepalive-requests auth-keepalive-share-vars auth-keepalive-timeout",
    inert("Each check has a connection of its own, so that none can be sent to the backend."),
  ),
  ...each("auth-cache-key auth-cache-duration", inert("Nothing is cached: every request is checked.")),
  ...each(
    "proxy-next-upstream-timeout proxy-next-upstream-tries session-cookie-change-on-failure",
    inert("A request moves to another pod when its connection fails, and never once a pod has seen it."),
  ),
  ...each(
    "preserve-trailing-slash use-port-in-redirects relative-redirects",
    inert("Redirects keep the URI as it came, and use the public port."),
  ),
  ...each("http2-push-preload session-cookie-conditional-samesite-none", inert("Current browsers have no use for it.")),
  ...each("enable-rewrite-log", inert("The option `debug` logs rewrites.")),
  ...each("ssl-prefer-server-ciphers", inert("Caddy always chooses the cipher.")),
  ...each("proxy-next-upstream", nextUpstream),
  ...each("connection-proxy-header", connectionHeader),
  ...each("stream-snippet", unsupported("Expose TCP and UDP with a Service of type LoadBalancer.")),
  ...each("enable-modsecurity enable-owasp-core-rules", unsupported(firewall, { guard: true, idle: isOff })),
  ...each(
    "modsecurity-snippet",
    unsupported(firewall, { guard: true, idle: (text) => /^SecRuleEngine\s+Off$/i.test(text) }),
  ),
  ...each("modsecurity-transaction-id", unsupported(firewall)),
  ...each(
    "limit-rate limit-rate-after",
    unsupported("Stock Caddy cannot slow an answer down. Limit the bandwidth in the backend.", {
      idle: isOff,
      protects: true,
    }),
  ),
  ...each(
    "mirror-target mirror-host mirror-request-body",
    unsupported("Stock Caddy cannot copy requests. Use a canary, or a service mesh's mirroring."),
  ),
  ...each(
    "enable-opentracing opentracing-trust-incoming-span",
    unsupported("Use `enable-opentelemetry`.", { idle: isOff }),
  ),
  ...each("ssl-ciphers", unsupported("The option `tlsCiphers` sets the ciphers for all hosts.", { protects: true })),
  ...each("proxy-ssl-ciphers", backendTls),
  ...each("proxy-ssl-protocols", { ...backendTls, idle: (text) => text.split(/\s+/).includes("TLSv1.2") }),
  ...each(
    "proxy-http-version",
    unsupported("Backends are spoken to in HTTP/1.1, or HTTP/2 with `backend-protocol`.", {
      idle: (text) => text === "1.1",
    }),
  ),
  ...each(
    "upstream-hash-by-subset upstream-hash-by-subset-size",
    unsupported("`upstream-hash-by` alone picks one pod for each key.", { idle: isOff }),
  ),
  ...each("fastcgi-index fastcgi-params-configmap", unsupported("Put a web server in front of the FastCGI process.")),
  ...each(
    "secure-backends grpc-backend add-base-url base-url-scheme session-cookie-hash upstream-max-fails upstream-fail-timeout mirror-uri",
    inert("ingress-nginx dropped it before 1.0, and ignores it too. For HTTPS or gRPC there is `backend-protocol`."),
  ),
]);
