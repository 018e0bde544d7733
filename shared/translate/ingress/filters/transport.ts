import type { Filter } from "../../../model/filters.ts";
import type { Template } from "../../../model/template.ts";
import { differs, OWN_SECRETS, type Sibling, same, type Values } from "../annotations/row.ts";
import { countsAs } from "../annotations/salvage.ts";
import { template } from "../annotations/templates.ts";
import { boolean, hostName, integer, localName, oneOf, seconds } from "../annotations/values.ts";

const verifies = (sibling: Sibling): boolean => /^(on|true)$/i.test(sibling("proxy-ssl-verify"));

export const rows = {
  nginx: {
    "backend-protocol": same(
      oneOf("HTTP", "HTTPS", "GRPC", "GRPCS", "AUTO_HTTP"),
      "HTTP, HTTPS, GRPC, GRPCS or AUTO_HTTP. FCGI is not supported.",
    ),
    "proxy-ssl-secret": same(
      localName,
      "A Secret with `ca.crt` to check the backend by, and `tls.crt` and `tls.key` to show it.",
      { caveat: OWN_SECRETS },
    ),
    "proxy-ssl-verify": same(boolean, "`on` checks the backend's certificate.", { salvage: countsAs(true) }),
    "proxy-ssl-verify-depth": differs(
      integer(0, 100),
      "The most intermediate authorities between the backend's certificate and `proxy-ssl-secret`.",
      "There is no limit against the system's roots.",
      {
        caveat: "There is no limit by default.",
        salvage: countsAs(0),
        when: (_, sibling) => verifies(sibling) && !sibling("proxy-ssl-secret"),
      },
    ),
    "proxy-ssl-name": same(
      (text) => (text === "$host" ? template(text) : [hostName(text)]),
      "The name to check and to send in SNI: a name or `$host`. By default `SERVICE.NAMESPACE.svc` is checked.",
    ),
    "proxy-ssl-server-name": differs(
      boolean,
      "Sends that name in SNI.",
      "A name that is set or checked is always sent.",
      { when: (sends, sibling) => !sends && (verifies(sibling) || sibling("proxy-ssl-name") !== "") },
    ),
    "proxy-connect-timeout": same(seconds(1), "Seconds for each attempt to connect; 3 by default."),
    "proxy-read-timeout": differs(
      seconds(1),
      "Seconds that the backend may stay silent. Before the response's headers, that is 504.",
      "Once a response has begun only a GET is cut, up to half as late again, and never a WebSocket.",
      // Whoever raises it above ingress-nginx's default wants responses to last, and here they do.
      { caveat: "There is none by default.", when: (limit) => limit < 60 },
    ),
    "proxy-send-timeout": same(seconds(1), "Seconds that the backend may refuse to read; no limit by default."),
    "ssl-passthrough": differs(
      boolean,
      "Needs a certificate for the host and `backend-protocol` HTTPS or GRPCS; otherwise the routes are closed.",
      "TLS ends at Caddy and starts again, so the backend sees no client certificate.",
      { guard: true },
    ),
  },
  caddy: {
    "backend-protocol": same(oneOf("http", "https"), "`https` uses TLS to the backend."),
    "insecure-skip-verify": same(
      boolean,
      "`false` checks the backend's certificate for `SERVICE.NAMESPACE.svc.cluster.local` against the system's roots.",
      { salvage: countsAs(false) },
    ),
  },
};

const PROTOCOLS = { HTTP: undefined, HTTPS: "https", GRPC: "grpc", GRPCS: "grpcs", AUTO_HTTP: "auto" } as const;

export function lower(values: Values<typeof rows>): Filter<"transport"> | undefined {
  const { nginx, caddy } = values;
  const caddyTls = caddy["backend-protocol"] === "https";
  const protocol = PROTOCOLS[nginx["backend-protocol"] ?? (caddyTls ? "HTTPS" : "HTTP")];
  const settings = {
    protocol,
    http2: caddyTls || nginx["ssl-passthrough"] || undefined,
    tls: protocol && protocol !== "grpc" ? tlsOf(values) : undefined,
    connectSeconds: nginx["proxy-connect-timeout"],
    readSeconds: nginx["proxy-read-timeout"],
    sendSeconds: nginx["proxy-send-timeout"],
  };
  return Object.values(settings).some(Boolean) ? { type: "transport", ...settings } : undefined;
}

function tlsOf({ nginx, caddy }: Values<typeof rows>): Filter<"transport">["tls"] {
  const strict = caddy["insecure-skip-verify"] === false;
  const verify = nginx["proxy-ssl-verify"] ?? strict;
  const domain = strict ? ".svc.cluster.local" : ".svc";
  const serviceName: Template = [{ variable: "service" }, ".", { variable: "namespace" }, domain];
  const serverName = nginx["proxy-ssl-name"] ?? (verify ? serviceName : undefined);
  return { verify, depth: nginx["proxy-ssl-verify-depth"], secret: nginx["proxy-ssl-secret"], serverName };
}

export function describe({ protocol }: Filter<"transport">): string[] {
  return protocol ? [`speaks ${protocol.toUpperCase()} to the backend`] : [];
}
