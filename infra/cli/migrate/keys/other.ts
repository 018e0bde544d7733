// The keys that no group carries over.
import { isOff, isOn } from "../flags.ts";
import type { Plan } from "../plan.ts";
import type { Data } from "./group.ts";

/** Tuning of nginx itself, and switches for features whose use is reported where it occurs. */
const NEEDLESS = new RegExp(
  `^(${[
    "(worker|max-worker|map-hash|server-name-hash|variables-hash|proxy-headers-hash|upstream-keepalive)-.*",
    "(ssl-session|proxy-stream|http2-max|nginx-status|syslog|geoip2|annotations?|global-rate-limit)-.*",
    "(jaeger|zipkin|datadog|opentracing)-.*|.*buffers?(-size|-number|-size-kb)?|proxy-max-temp-file-size",
    "enable-(multi-accept|aio-write|serial-reloads)|keep-alive-requests|lua-shared-dicts|reuse-port|ssl-dh-param",
    "allow-(snippet-annotations|backend-server-header)|global-allowed-response-headers",
    "strict-validate-path-type|error-log-(level|path)|debug-connections|use-geoip2?|disable-ipv6(-dns)?|default-type",
    "proxy-protocol-header-timeout|forwarded-for-proxy-protocol-header|proxy-ssl-location-only|access-log-params",
    "stream-access-log-path|enable-access-log-for-default-backend",
    // People often set these, and ingress-nginx never read them.
    "client-max-body-size|real-ip-header|set-real-ip-from|use-http3",
  ].join("|")})$`,
);

interface Row {
  /** What happens here instead. */
  note: string;
  /** Whether that applies to this value. By default it does where a switch is on. */
  when?(value: string, all: Data): boolean;
  /** Losing it lets in requests that were kept out. */
  guard?: boolean;
}

const always = (): boolean => true;
const unless =
  (usual: string) =>
  (value: string): boolean =>
    value.toLowerCase() !== usual.toLowerCase();

/** ModSecurity refuses nothing if its rules say that it only watches. */
const onlyWatches = ({ "modsecurity-snippet": rules = "" }: Data): boolean =>
  /^(DetectionOnly|Off)$/i.test([...rules.matchAll(/^\s*SecRuleEngine\s+(\w+)/gim)].at(-1)?.[1] ?? "");

const exemptions = (annotation: string): Row => ({
  note: `Only ACME challenges are exempt. Give the other paths an Ingress of their own, with ${annotation}.`,
  when: (value) => value.split(",").some((path) => !/^(\/\.well-known\/acme-challenge\/?)?$/.test(path.trim())),
});
const logFile: Row = {
  note: "Access logs go to standard output.",
  when: (path) => !/^\/(dev\/std(out|err)|var\/log\/nginx\/access\.log)$/.test(path),
};
const partOfTheFirewall: Row = { note: "", when: () => false };

const ROWS = new Map<string, Row>(
  Object.entries({
    "enable-modsecurity": {
      note: "Stock Caddy has no web application firewall. Put one in front.",
      when: (value, all) => isOn(value) && !onlyWatches(all),
      guard: true,
    },
    "enable-owasp-modsecurity-crs": partOfTheFirewall,
    "modsecurity-snippet": partOfTheFirewall,
    plugins: {
      note: "Lua plugins do not run, and these may keep clients out. Do their work in front, or in the service behind globalAuth.",
      when: always,
      guard: true,
    },
    "allowlist-source-range": {
      note: "ingress-nginx does not read this key, so it guards nothing. The option allowlistSourceRange would.",
      when: always,
    },
    "ssl-ecdh-curve": { note: "Caddy offers the curves X25519MLKEM768, X25519 and P-256.", when: unless("auto") },
    "ssl-early-data": { note: "Caddy takes early data only over HTTP/3." },
    "ssl-reject-handshake": { note: "An unknown host gets the default certificate, and then 404." },
    "use-http2": { note: "HTTP/2 is always offered.", when: isOff },
    "http-redirect-code": { note: "The redirect to HTTPS is always 308.", when: (code) => /^30[127]$/.test(code) },
    "no-auth-locations": exemptions("no authentication and enable-global-auth set to false"),
    "no-tls-redirect-locations": exemptions("ssl-redirect set to false"),
    "generate-request-id": { note: "A request with no X-Request-ID always gets one.", when: isOff },
    "ignore-invalid-headers": {
      note: "A header with a dot or other punctuation in its name is dropped, unless the option underscoreHeaders names it.",
      when: isOff,
    },
    "retry-non-idempotent": { note: "A request is never sent again once a pod has seen it." },
    "proxy-add-original-uri-header": {
      note: "Backends get no X-Original-URI. Set it to $request_uri in the option requestHeaders.",
    },
    "compute-full-forwarded-for": {
      note: "Backends get only the client's address in X-Forwarded-For, and not those of the proxies.",
      when: (value, all) => isOn(value) && isOn(all["use-forwarded-headers"]),
    },
    "forwarded-host-header": { note: "Only X-Forwarded-Host is read.", when: unless("X-Forwarded-Host") },
    "enable-opentracing": { note: "Spans go out only by OTLP. Set the option tracingEndpoint." },
    "enable-syslog": { note: "Logs go to standard output." },
    "enable-auth-access-log": { note: "Requests to an authentication service are not logged." },
    "access-log-path": logFile,
    "http-access-log-path": logFile,
  } satisfies Record<string, Row>),
);

const UNKNOWN: Row = { note: "It is not known here, and is left out.", when: (value) => !isOff(value) };

export function noteOtherKey(plan: Plan, key: string, value: string, all: Data): void {
  const row = ROWS.get(key) ?? (NEEDLESS.test(key) ? undefined : UNKNOWN);
  if (!row || !(row.when ?? isOn)(value, all)) plan.needless.push(key);
  else if (row.guard) plan.needsChange(key, row.note, true);
  else plan.differs(key, row.note);
}
