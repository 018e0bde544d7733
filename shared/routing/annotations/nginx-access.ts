import { differs, same } from "./row.ts";
import { authUrl, location, template } from "./templates.ts";
import {
  boolean,
  expression,
  headerName,
  integer,
  line,
  listOf,
  localName,
  matching,
  oneOf,
  ranges,
  seconds,
  token,
} from "./values.ts";

const guard = { guard: true };
const external = { needs: "auth-url" };
const certificate = { guard: true, hostWide: true, needs: "auth-tls-secret" };
const cors = { needs: "enable-cors" };

const OWN_SECRETS = "The Secret must be in the Ingress's namespace.";
const origin = matching(
  /^(\*|null|[a-z][-+.a-z0-9]*:\/\/(\*\.)?[-a-z0-9.]+(:\d{1,5})?\/?)$/i,
  "an origin such as https://app.example.com or https://*.example.com",
);
const names = listOf(matching(/^([-\w.]+|\*)$/, "a name or *"));

/** ingress-nginx's annotations that decide who gets in. */
export const accessRows = {
  "allowlist-source-range": same(ranges, "Only these addresses and ranges get in; others get 403.", guard),
  "whitelist-source-range": same(ranges, "The older name of `allowlist-source-range`.", guard),
  "denylist-source-range": same(ranges, "These addresses and ranges get 403, allowed or not.", guard),
  satisfy: differs(
    oneOf("all", "any"),
    "With `any`, an allowed address or authentication is enough.",
    "The deny list always holds, and a route that has both basic and external authentication asks for both.",
  ),
  "auth-type": same(oneOf("basic"), "`basic` asks for a password. `digest` is not supported.", {
    guard: true,
    needs: "auth-secret",
  }),
  "auth-secret": differs(localName, "The Secret with the password hashes.", OWN_SECRETS, {
    guard: true,
    needs: "auth-type",
  }),
  "auth-secret-type": same(
    oneOf("auth-file", "auth-map"),
    "`auth-file` (the default) is htpasswd text in the key `auth`; `auth-map` is a key for each user.",
    { guard: true, needs: "auth-secret" },
  ),
  "auth-realm": same(line, "The realm in the challenge.", { needs: "auth-type" }),
  "auth-url": differs(
    authUrl,
    "Asked first, without the body: 2xx admits, 401 and 403 refuse, and anything else is 500. Its certificate is not checked.",
    "`$host` as the URL's host needs a rule that names a host. Request headers with an underscore are dropped.",
    guard,
  ),
  "auth-method": differs(
    oneOf("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"),
    "The method of that request; GET by default.",
    "When the client's request has a body, a method other than HEAD becomes GET: Caddy would give the body away otherwise.",
    { ...external, guard: true },
  ),
  "auth-signin": same(location, "Where a 401 sends the client, with the original URL in `rd`.", external),
  "auth-signin-redirect-param": same(token, "Another name for `rd`.", { needs: "auth-signin" }),
  "auth-response-headers": same(
    listOf(headerName),
    "Headers of the answer to pass to the backend. The client's own are dropped first.",
    { ...external, guard: true },
  ),
  "auth-request-redirect": same(template, "The value of `X-Auth-Request-Redirect`; the URI by default.", external),
  "auth-always-set-cookie": differs(
    boolean,
    "Passes on the cookies that the answer sets, whatever the backend's status.",
    "They are always passed on.",
    external,
  ),
  "enable-global-auth": same(boolean, "`false` exempts the Ingress from the option `globalAuth`."),
  "auth-tls-secret": differs(
    localName,
    "The Secret whose `ca.crt` signs client certificates, for every path of the host. No certificate is 400.",
    `${OWN_SECRETS} A certificate from another authority fails the handshake. \`ca.crl\` is not read.`,
    { guard: true, hostWide: true },
  ),
  "auth-tls-verify-client": same(
    oneOf("on", "optional", "off"),
    "`on` (the default), `optional` or `off`. `optional_no_ca` is not supported.",
    certificate,
  ),
  "auth-tls-verify-depth": differs(
    integer(0, 100),
    "The longest chain to accept.",
    "Any chain that leads to `ca.crt` is accepted.",
    { needs: "auth-tls-secret" },
  ),
  "auth-tls-match-cn": same(expression, "An RE2 expression that the subject must match; others get 403.", certificate),
  "auth-tls-error-page": same(location, "Where a client with no certificate is sent.", { needs: "auth-tls-secret" }),
  "auth-tls-pass-certificate-to-upstream": same(boolean, "Sends the certificate in `ssl-client-cert`.", {
    needs: "auth-tls-secret",
  }),
  "ssl-passthrough": differs(
    boolean,
    "Needs a certificate for the host and `backend-protocol` HTTPS or GRPCS; otherwise the routes are closed.",
    "TLS ends at Caddy and starts again, so the backend sees no client certificate.",
    guard,
  ),
  "enable-cors": same(boolean, "Adds CORS headers, and answers preflights with 204 before authentication."),
  "cors-allow-origin": same(listOf(origin), "Origins, each with at most one wildcard label; any by default.", cors),
  "cors-allow-methods": same(names, "By default GET, PUT, POST, DELETE, PATCH and OPTIONS.", cors),
  "cors-allow-headers": same(names, "By default ingress-nginx's list, which has Authorization and Content-Type.", cors),
  "cors-expose-headers": same(names, "None by default.", cors),
  "cors-allow-credentials": same(boolean, "`true` by default.", cors),
  "cors-max-age": same(seconds(0), "Seconds; 1728000 by default.", cors),
};
