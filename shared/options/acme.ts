import { isIP } from "node:net";
import * as z from "zod";
import { NAMESPACE_NAME } from "../kube/names.ts";
import { ACME_DEFAULTS } from "./acme-defaults.ts";
import { choice, flag, list, number, text } from "./row.ts";
import { secretName } from "./server.ts";

/** The sidecar refuses a published config that has a brace in these values. */
const literal = z.string().regex(/^[^{}\s]+$/, "must have no braces or spaces");
const url = literal.pipe(z.url({ protocol: /^https?$/, error: "not an http or https URL" }));

const resolver = z.string().refine((value) => {
  const [, address = value, port = 53] = /^(?:\[(.+)\]):(\d+)$/.exec(value) ?? /^([^:]+):(\d+)$/.exec(value) ?? [];
  return isIP(address) > 0 && Number(port) > 0 && Number(port) < 65_536;
}, "not an IP address, with or without a port");

export const acmeOptions = {
  email: text(
    literal.regex(/.@./, "not an email address").optional(),
    "The ACME account's address. Turns automatic HTTPS on.",
  ),
  acmeCA: text(url.optional(), "The ACME directory's URL; Let's Encrypt by default. Turns automatic HTTPS on."),
  acmeTrustedRoots: text(
    z.string().includes("-----BEGIN CERTIFICATE-----", { error: "not PEM certificates" }).optional(),
    "PEM certificates to trust when talking to a private ACME server.",
  ),
  acmeEABKeyId: text(literal.optional(), "The key id for ACME external account binding."),
  acmeEABSecret: text(
    secretName.default("forecaddie-options"),
    "The Secret whose key `acmeEABMacKey` goes with `acmeEABKeyId`. The chart makes it from `options.acmeEABMacKey`.",
  ),
  acmeChallenge: choice(
    ["auto", "http-01", "dns-01"],
    "How control of a host is proved: `http-01`, `dns-01`, or `auto` to [choose for each host](automatic-https.md#challenges). A wildcard always needs `dns-01`.",
  ),
  acmeResolvers: list(
    z.array(resolver).default([]),
    "DNS servers that see hosts as the CA does, for the check of where a host points. By default, the pod's.",
  ),
  acmeImportFrom: text(
    z.string().toLowerCase().regex(NAMESPACE_NAME, "not a namespace's name").optional(),
    "The namespace of caddyserver/ingress, whose certificates and account are taken over. Our own is always looked at.",
  ),
  acmeOrderLimit: number(
    z.int().min(2).default(ACME_DEFAULTS.orderLimit),
    "How many orders for new certificates the CA allows in three hours. The namespaces share them.",
  ),
  acmeDomainLimit: number(
    z.int().min(2).optional(),
    `How many new certificates the CA allows for one registered domain in a week. By default ${ACME_DEFAULTS.domainLimit} with Let's Encrypt, and no limit with another CA.`,
  ),
  acmeKeepSeconds: number(
    z.int().min(0).default(ACME_DEFAULTS.keepSeconds),
    "How long a certificate's Secret outlives its host.",
  ),
  onDemandTLS: flag(false, "Obtains a host's certificate during its first handshake, not in advance."),
  onDemandAsk: text(
    url.optional(),
    "Asked with `?domain=` before each on-demand certificate; 2xx allows it. Without it, the hosts that Ingresses and routes name are allowed.",
  ),
  onDemandLimit: number(
    z.int().min(0).default(ACME_DEFAULTS.onDemandLimit),
    "Without `onDemandAsk`: for how many new names under one wildcard a certificate is ordered in a week.",
  ),
};

export function usesAcme({ email, acmeCA }: { email?: string; acmeCA?: string }): boolean {
  return Boolean(email || acmeCA);
}
