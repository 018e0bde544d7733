import type { AcmeSettings, TlsSettings } from "../../../shared/protocol/document.ts";
import { type AssemblyContext, inOwnNamespace } from "../config/context.ts";
import { parser, SecretFault, textOf } from "../secrets/secret.ts";
import { DECOY } from "./acme-decoy.ts";
import { certificateSources, permissionUrl } from "./certificate-server.ts";
import type { KeyFiles } from "./key-files.ts";

/** The settings that come from the options. */
export type TlsOptions = Pick<TlsSettings, "defaultCertificate" | "ocspInterval" | "acme">;

const MAC_KEY = "acmeEABMacKey";

/** CAs print the key in either base64 alphabet, and Caddy reads only one. */
const macKeyOf = parser((secret) => {
  const text = textOf(secret, MAC_KEY)?.trim();
  if (!text || !/^[\w+/=-]+$/.test(text)) throw new SecretFault(`has no ${MAC_KEY} in base64`);
  return Buffer.from(text, "base64").toString("base64url");
});

/** Whether the sidecar orders certificates. With on-demand TLS, a client's first handshake does. */
export function ordersAhead(acme: AcmeSettings | undefined): boolean {
  return acme !== undefined && !acme.onDemand;
}

/** Caddy's `automation`. It names no host: the files say which have a Secret, and which may get an ACME certificate. */
export function automationOf({ acme, ocspInterval }: TlsOptions, files: KeyFiles, context: AssemblyContext): object {
  const { layout } = context;
  const issuing = acme
    ? { issuers: [issuerOf(acme, context)], on_demand: true }
    : { disable_ocsp_stapling: !ocspInterval };
  return {
    ocsp_interval: ocspInterval,
    on_demand: { permission: { module: "http", endpoint: acme?.onDemand?.ask ?? permissionUrl(layout) } },
    policies: [
      ...(ordersAhead(acme) ? [DECOY.policy] : []),
      { ...issuing, get_certificate: certificateSources(layout, files) },
    ],
  };
}

function issuerOf({ email, directory, trustedRoots, externalAccount }: AcmeSettings, context: AssemblyContext): object {
  const { http, https } = context.layout;
  return {
    module: "acme",
    email,
    ca: directory,
    trusted_roots_pem_files: trustedRoots && [context.file(trustedRoots)],
    external_account: externalAccount && bindingOf(externalAccount, context),
    challenges: {
      bind_host: http.host,
      http: { alternate_port: http.port },
      "tls-alpn": { alternate_port: https.port },
    },
  };
}

/** The external account binding. If its key is unusable it is left out, and what Caddy has stored keeps working. */
export function bindingOf(
  { keyId, secret }: NonNullable<AcmeSettings["externalAccount"]>,
  context: AssemblyContext,
  warns = false,
): object | undefined {
  const key = inOwnNamespace(secret, context.layout);
  const macKey = macKeyOf(context.secret(key));
  if (!(macKey instanceof SecretFault)) return { key_id: keyId, mac_key: macKey };
  const effect = "so no ACME account can be bound to acmeEABKeyId.";
  if (warns) context.warn(context.options, "AcmeKeyUnusable", key, `${macKey.message}, ${effect}`);
  return undefined;
}
