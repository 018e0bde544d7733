import type { Filter } from "../../../model/filters.ts";
import { differs, OWN_SECRETS, same, type Values } from "../annotations/row.ts";
import { countsAs } from "../annotations/salvage.ts";
import { location } from "../annotations/templates.ts";
import { boolean, expression, integer, localName, oneOf } from "../annotations/values.ts";

const certificate = { guard: true, hostWide: true, needs: "auth-tls-secret" };

export const rows = {
  nginx: {
    "auth-tls-secret": differs(
      localName,
      "The Secret whose `ca.crt` signs client certificates, for every path of the host, and whose `ca.crl` revokes some. No certificate, or a revoked one, is 400.",
      "A certificate from another authority fails the handshake, and so never leads to `auth-tls-error-page`.",
      { guard: true, hostWide: true, caveat: OWN_SECRETS, when: (_, sibling) => sibling("auth-tls-error-page") !== "" },
    ),
    "auth-tls-verify-client": same(
      oneOf("on", "optional", "off"),
      "`on` (the default), `optional` or `off`. `optional_no_ca` is not supported.",
      certificate,
    ),
    "auth-tls-verify-depth": same(
      integer(0, 100),
      "The most intermediate authorities that a client's chain may have. A longer one fails the handshake.",
      {
        caveat: "There is no limit by default. Of several Ingresses on one host, the smallest counts.",
        needs: "auth-tls-secret",
        salvage: countsAs(0),
      },
    ),
    "auth-tls-match-cn": same(
      expression,
      "An RE2 expression that the subject must match; others get 403.",
      certificate,
    ),
    "auth-tls-error-page": same(location, "Where a client with no certificate is sent.", { needs: "auth-tls-secret" }),
    "auth-tls-pass-certificate-to-upstream": same(boolean, "Sends the certificate in `ssl-client-cert`.", {
      needs: "auth-tls-secret",
    }),
  },
};

/** ../host-guards.ts then gives the filter to every route of the host. */
export function lower({ nginx }: Values<typeof rows>): Filter<"clientCertificate"> | undefined {
  const secret = nginx["auth-tls-secret"];
  if (!secret || nginx["auth-tls-verify-client"] === "off") return undefined;
  return {
    type: "clientCertificate",
    secret,
    optional: nginx["auth-tls-verify-client"] === "optional",
    depth: nginx["auth-tls-verify-depth"],
    subjectPattern: nginx["auth-tls-match-cn"],
    errorPage: nginx["auth-tls-error-page"],
    passToBackend: nginx["auth-tls-pass-certificate-to-upstream"],
  };
}

export function describe({ secret }: Filter<"clientCertificate">): string[] {
  return [`asks for a client certificate, by Secret "${secret.name}"`];
}
