import { z } from "zod";
import { flag, list, number } from "../options/row.ts";
import { parseRange } from "./addresses.ts";

const range = z
  .string()
  .refine((value) => parseRange(value) !== undefined, "neither an IP address nor a CIDR range")
  .overwrite((value) => parseRange(value) ?? value);
const port = z.number().int().min(1).max(65535);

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
  assumeHttps: flag(
    false,
    "Counts every request as HTTPS, behind a load balancer that ends TLS and has no way to say so.",
  ),
  serviceUpstream: flag(false, "Dials each Service's ClusterIP, instead of balancing over its pods."),
  allowLocalBackends: flag(
    false,
    "Lets an ExternalName Service or an `auth-url` name `localhost`, or a loopback or link-local address.",
  ),
};
