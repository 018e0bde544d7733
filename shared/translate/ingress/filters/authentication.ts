import type { AuthService, Filter } from "../../../model/filters.ts";
import { describeEdit } from "../../../model/headers.ts";
import { describeTemplate, type Template } from "../../../model/template.ts";
import { headerLines, headerMap, isEmpty } from "../annotations/headers.ts";
import { differs, OWN_SECRETS, same, type Values } from "../annotations/row.ts";
import { countsAs } from "../annotations/salvage.ts";
import { authUrl, location, template } from "../annotations/templates.ts";
import { boolean, headerName, line, listOf, localName, oneOf, token } from "../annotations/values.ts";

const guardWith = (needs: string): { guard: true; needs: string } => ({ guard: true, needs });
const external = { needs: "auth-url" };

export const rows = {
  nginx: {
    "auth-type": same(
      oneOf("basic"),
      "`basic` asks for a password. `digest` is not supported.",
      guardWith("auth-secret"),
    ),
    "auth-secret": same(localName, "The Secret with the password hashes.", {
      ...guardWith("auth-type"),
      caveat: OWN_SECRETS,
    }),
    "auth-secret-type": same(
      oneOf("auth-file", "auth-map"),
      "`auth-file` (the default) is htpasswd text in the key `auth`; `auth-map` is a key for each user.",
      guardWith("auth-secret"),
    ),
    "auth-realm": same(line, "The realm in the challenge.", { needs: "auth-type" }),
    "auth-url": differs(
      authUrl,
      "Asked first, without the body: 2xx admits, 401 and 403 refuse, and anything else, or no answer, is 500.",
      "The certificate of a service outside the cluster is checked: see `forecaddie.io/auth-ca-secret`.",
      {
        guard: true,
        caveat: "`$host` as the URL's host needs a rule that names a host.",
        when: ({ scheme, host }) => scheme !== "http" && host !== undefined && !/\.svc(\.cluster\.local)?$/.test(host),
      },
    ),
    "auth-method": differs(
      oneOf("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"),
      "The method of that request; GET by default.",
      "When the client's request has a body, a method other than HEAD becomes GET: Caddy would give the body away otherwise. A Warning says so.",
      { ...guardWith("auth-url"), when: (method) => method !== "GET" && method !== "HEAD" },
    ),
    "auth-signin": same(location, "Where a 401 sends the client, with the original URL in `rd`.", external),
    "auth-signin-redirect-param": same(token, "Another name for `rd`.", { needs: "auth-signin" }),
    "auth-response-headers": same(
      listOf(headerName),
      "Headers of the answer to pass to the backend. A client's own are dropped on every route of the host, or to the same Service.",
      guardWith("auth-url"),
    ),
    "auth-proxy-set-headers": same(headerMap, "A ConfigMap whose entries are set on the request to that service.", {
      ...guardWith("auth-url"),
      idle: isEmpty,
      caveat: "It must be in the Ingress's namespace, or in the option `sharedConfigMaps`.",
    }),
    "auth-request-redirect": same(template, "The value of `X-Auth-Request-Redirect`; the URI by default.", external),
    "auth-always-set-cookie": differs(
      boolean,
      "Passes on the cookies that the answer sets, whatever the backend's status.",
      "They are always passed on.",
      { ...external, when: (always) => !always },
    ),
    "enable-global-auth": same(boolean, "`false` exempts the Ingress from the option `globalAuth`.", {
      salvage: countsAs(true),
    }),
  },
  own: {
    "auth-set-headers": same(
      headerLines("set"),
      "Headers to set on the request to `auth-url`, a `Name: value` on each line.",
      {
        ...guardWith("auth-url"),
        idle: isEmpty,
      },
    ),
    "auth-ca-secret": same(
      localName,
      "A Secret, in the Ingress's namespace or in the option `sharedSecrets`, whose `ca.crt` vouches for an https `auth-url`, in place of the public authorities. Its `tls.crt` and `tls.key`, if it has them, are shown to that service.",
      guardWith("auth-url"),
    ),
  },
};

/** ../auth-service.ts then finds the service's location. */
export function lower(values: Values<typeof rows>): Filter<"authentication"> | undefined {
  const { nginx } = values;
  const secret = nginx["auth-type"] && nginx["auth-secret"];
  const realm = nginx["auth-realm"] ?? "Authentication Required";
  const password = secret && { secret, format: nginx["auth-secret-type"] ?? "auth-file", realm };
  const service = serviceOf(values);
  return (password ?? service) && { type: "authentication", password, service };
}

function serviceOf({ nginx, own }: Values<typeof rows>): AuthService | undefined {
  const { "auth-url": url, "auth-signin": signIn } = nginx;
  if (!url) return undefined;
  const headers = [...(nginx["auth-proxy-set-headers"]?.edits ?? []), ...(own["auth-set-headers"] ?? [])];
  return {
    url,
    caSecret: own["auth-ca-secret"],
    method: nginx["auth-method"] ?? "GET",
    signIn: signIn && withReturnUrl(signIn, nginx["auth-signin-redirect-param"] ?? "rd"),
    responseHeaders: nginx["auth-response-headers"] ?? [],
    requestRedirect: nginx["auth-request-redirect"],
    headers: headers.length > 0 ? headers : undefined,
  };
}

/** Adds the original URL to the sign-in page's query, unless the user has written that parameter already. */
function withReturnUrl(signIn: Template, parameter: string): Template {
  const text = signIn.filter((part) => typeof part === "string").join("");
  if (text.includes(`?${parameter}=`) || text.includes(`&${parameter}=`)) return signIn;
  const back: Template = [{ variable: "scheme" }, "://", { variable: "hostHeader" }, { variable: "escapedRequestUri" }];
  return [...signIn, `${text.includes("?") ? "&" : "?"}${parameter}=`, ...back];
}

export function describe({ password, service }: Filter<"authentication">): (string | undefined)[] {
  return [
    password && `asks for a password, by Secret "${password.secret.name}"`,
    service && `asks ${service.url.host ?? "<host>"}${describeTemplate(service.url.path ?? [])} first`,
    ...(service?.headers ?? []).map((edit) => `for that service, ${describeEdit(edit)}`),
  ];
}
