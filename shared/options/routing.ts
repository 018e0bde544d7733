import * as z from "zod";
import { parseRange } from "./addresses.ts";
import { isForwardingHeader } from "./headers.ts";
import { ownershipOptions } from "./ownership.ts";
import { flag, list, number, structured } from "./row.ts";

const range = z
  .string()
  .refine((value) => parseRange(value) !== undefined, "neither an IP address nor a CIDR range")
  .overwrite((value) => parseRange(value) ?? value);
const port = z.number().int().min(1).max(65535);

const punctuatedHeader = z
  .string()
  .regex(/^[-\w.]{1,256}$/, "not a header's name. Name each in full: there are no wildcards")
  .refine((name) => !isForwardingHeader(name), "a spelling of a forwarding header, which no client may send");

/** Annotations' names and values. The translator, which knows them, checks each: see translate/ingress/options.ts. */
const annotations = z.record(z.string(), z.union([z.string(), z.number(), z.boolean()]).transform(String)).default({});

export const routingOptions = {
  trustedProxies: list(
    z.array(range).default([]),
    "Addresses and ranges of the load balancers whose `X-Forwarded-*` headers are believed.",
  ),
  publicHttpPort: number(port.default(80), "The port that clients use for HTTP, for `X-Forwarded-Port` and redirects."),
  publicHttpsPort: number(
    port.default(443),
    "The port that clients use for HTTPS, for `X-Forwarded-Port` and redirects.",
  ),
  sslRedirect: flag(true, "Redirects HTTP to HTTPS, with 308, on hosts that have TLS."),
  tlsOffload: flag(
    false,
    "Says that the load balancer ends TLS for every host. All hosts then redirect HTTP to HTTPS, and routes that ask for a client certificate answer 503. Needs `proxyProtocol`, `trustedProxies` or `assumeHttps`.",
  ),
  assumeHttps: flag(
    false,
    "Counts every request as HTTPS, behind a load balancer that ends TLS and has no way to say so.",
  ),
  serviceUpstream: flag(false, "For Ingresses: dials each Service's ClusterIP, instead of balancing over its pods."),
  allowLocalBackends: flag(
    false,
    "Lets an ExternalName Service or an `auth-url` be, or resolve to, a loopback or link-local address.",
  ),
  underscoreHeaders: list(
    z.array(punctuatedHeader).max(64).default([]),
    "Request headers with an underscore or a dot that reach backends, such as `[api_key]`. All others with one are dropped.",
  ),
  trailingWildcards: flag(
    false,
    "Reads a `*` at the end of an ImplementationSpecific path as caddyserver/ingress does: `/api/*` takes all that starts with `/api/`.",
  ),
  annotationDefaults: structured(
    annotations,
    "Annotations for every Ingress that does not set them itself, such as `{proxy-body-size: 1m}`. A name with no prefix is ingress-nginx's.",
  ),
  globalAuth: structured(
    annotations,
    "External authentication for every Ingress that has no `auth-url`. Its keys are the `auth-` annotations' names without that start: `url`, `signin`, `response-headers`, `ca-secret` and so on.",
  ),
  allowlistSourceRange: list(z.array(range).default([]), "The allow list of every Ingress that has none of its own."),
  denylistSourceRange: list(z.array(range).default([]), "The deny list of every Ingress that has none of its own."),
  waivedAnnotations: list(
    z.array(z.string().min(1)).default([]),
    "Annotations that may be ignored on any Ingress when they cannot be honoured: no Warning, and no closed routes.",
  ),
  ...ownershipOptions,
  crossNamespaceCanaries: flag(false, "Lets a canary take requests from an Ingress in another namespace."),
  hsts: flag(false, "Sends `Strict-Transport-Security` with every answer over HTTPS."),
  hstsMaxAge: number(z.number().int().min(0).default(31_536_000), "Its `max-age`, in seconds."),
  hstsIncludeSubdomains: flag(true, "Adds `includeSubDomains` to it."),
  hstsPreload: flag(false, "Adds `preload` to it."),
};
