// The keys that no group carries over.
import type { Plan } from "../plan.ts";
import type { Data } from "./group.ts";

/** Tuning of nginx itself, and switches for features whose use is reported where it occurs. */
const NEEDLESS =
  /^(worker-|max-worker-|map-hash-|server-name-hash-|variables-hash-|proxy-headers-hash-|upstream-keepalive-|ssl-session-|proxy-stream-|http2-max-|nginx-status-|syslog-|jaeger-|geoip2-|annotations?-)|buffers?(-size|-number|-size-kb)?$|^(allow-snippet-annotations|enable-multi-accept|enable-aio-write|enable-serial-reloads|keep-alive-requests|lua-shared-dicts|reuse-port|ssl-dh-param|strict-validate-path-type|error-log-(level|path)|debug-connections|proxy-max-temp-file-size|proxy-protocol-header-timeout|global-allowed-response-headers)$/;

/** Settings that keep someone out, with the way to get the same effect. */
const GUARDS: [RegExp, string][] = [
  [
    /-snippet$/,
    "The controller's snippets are not carried over, and may restrict access. Restate them as options, or in each Ingress's snippets.",
  ],
  [
    /^(enable-modsecurity|enable-owasp-modsecurity-crs)$/,
    "Stock Caddy has no web application firewall. Put one in front.",
  ],
  [/^bind-address$/, "Caddy listens on all of a pod's addresses. Restrict access at the load balancer."],
];

const DIFFERENCES: [RegExp, string][] = [
  [/^ssl-ecdh-curve$/, "Caddy offers the curves X25519MLKEM768, X25519 and P-256."],
  [/^ssl-early-data$/, "Caddy takes early data only over HTTP/3."],
  [
    /^allowlist-source-range$/,
    "ingress-nginx does not read this key, so it guards nothing. The option allowlistSourceRange would.",
  ],
  [/^ssl-reject-handshake$/, "An unknown host gets the default certificate, and then 404."],
  [/access-log|^enable-syslog$/, "Access logs go to standard output."],
  [/^http-redirect-code$/, "The redirect to HTTPS is always 308."],
  [
    /^no-(auth|tls-redirect)-locations$/,
    "Exempt these paths with an Ingress of their own, and enable-global-auth or ssl-redirect set to false.",
  ],
  [/^forwarded-for-header$/, "The client's address is read from X-Forwarded-For only."],
  [/^allow-cross-namespace-resources$/, "An Ingress can use only the Secrets of its own namespace."],
  [/^enable-opentracing$/, "Spans go out only by OTLP. Set the option tracingEndpoint."],
];

/** Values that match what Forecaddie does anyway. */
const AS_HERE: Data = {
  "http-redirect-code": "308",
  "forwarded-for-header": "X-Forwarded-For",
  "use-http2": "true",
  "generate-request-id": "true",
  "compute-full-forwarded-for": "true",
  "allow-backend-server-header": "true",
};
const ON_BY_DEFAULT = new Set(["use-http2", "generate-request-id", "ignore-invalid-headers"]);

export function noteOtherKey(plan: Plan, key: string, value: string, _all: Data): void {
  const noteIn = (table: [RegExp, string][]): string | undefined => table.find(([keys]) => keys.test(key))?.[1];
  const off = /^(0|f|false)$/i.test(value) && !ON_BY_DEFAULT.has(key);
  const guard = noteIn(GUARDS);
  if (off || NEEDLESS.test(key) || AS_HERE[key] === value) plan.needless.push(key);
  else if (guard) plan.needsChange(key, guard, true);
  else plan.differs(key, noteIn(DIFFERENCES) ?? "It has no counterpart here, and is left out.");
}
