import * as z from "zod";
import { routingOptions } from "./routing.ts";
import { flag, list, number, text } from "./row.ts";

export const duration = z
  .string()
  .regex(/^(\d{1,5}(\.\d+)?(ms|s|m|h)|\d{1,4}d){1,4}$/, "not a duration such as 30s, 5m or 1h")
  .regex(/[1-9]/, "must be longer than zero");

export const secretName = z
  .string()
  .regex(/^([a-z0-9][-a-z0-9]*\/)?[a-z0-9][-a-z0-9.]*$/, "not a Secret's namespace/name");

export const serverOptions = {
  defaultCertificate: text(
    secretName.optional(),
    "A TLS Secret for hosts that have no certificate, as `namespace/name`, or a name in our namespace. Without one they get a self-signed certificate.",
  ),
  ocspCheckInterval: text(
    duration.optional(),
    "How often OCSP staples are checked. Certificates are stapled only when this is set.",
  ),
  proxyProtocol: flag(false, "Takes the client's address from a PROXY protocol header, version 1 or 2."),
  proxyProtocolFrom: list(
    routingOptions.trustedProxies.schema,
    "The addresses that may send a PROXY header; by default `trustedProxies`. `proxyProtocol` needs one of the two.",
  ),
  http3: flag(false, "Serves and advertises HTTP/3. The load balancer must forward UDP on the HTTPS port."),
  clientHeaderTimeout: text(duration.default("30s"), "How long a client may take to send a request's headers."),
  clientIdleTimeout: text(
    duration.default("6m"),
    "How long an idle client connection stays open. Keep it above the load balancer's idle timeout.",
  ),
  maxResponseDuration: text(
    duration.default("24h"),
    "The longest that one download, event stream or gRPC stream lasts.",
  ),
  streamCloseDelay: text(duration.default("4h"), "How long a WebSocket outlives the config that it was opened under."),
  reloadDrainMs: number(
    z.number().int().min(0).max(10_000).default(1000),
    "How long the old config stays after a reload, to move keep-alive clients over.",
  ),
  reloadsPerMinute: number(
    z.number().int().min(1).max(6000).default(12),
    "How many reloads each namespace may cause at once, and then in each minute. Only the hosts that need one wait.",
  ),
  accessLogs: flag(false, "Writes a JSON line for each request to Caddy's standard output."),
  metrics: flag(false, "Adds requests by Ingress or route, status and latency to the metrics on port 9765."),
  debug: flag(false, "Turns on Caddy's debug log."),
  experimentalSmartSort: flag(false, "Has no effect: the longest path always wins."),
};
