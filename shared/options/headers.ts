/** Headers that describe how a request arrived. They are always dropped: backends get `SET_HEADERS` instead. */
export const REPLACED_HEADERS = [
  "Forwarded",
  "Front-End-Https",
  "X-Forwarded-Protocol",
  "X-Forwarded-Scheme",
  "X-Forwarded-Ssl",
  "X-Original-Forwarded-For",
  "X-Scheme",
  "X-Url-Scheme",
  // CGI turns this header into the variable HTTP_PROXY, which would reroute the backend's own requests.
  "Proxy",
  // Some frameworks route by this header instead of the path, which would bypass the path's access rules.
  "X-Rewrite-Url",
];

/** Headers that describe the client's certificate to the backend. */
export const CERTIFICATE_HEADERS = [
  "Ssl-Client-Verify",
  "Ssl-Client-Subject-Dn",
  "Ssl-Client-Issuer-Dn",
  "Ssl-Client-Cert",
];

/** Headers that backends trust a proxy to set. They are dropped unless the sender is in `trustedProxies`. */
export const PROXY_HEADERS = [
  ...CERTIFICATE_HEADERS,
  ...["Client-Ip", "True-Client-Ip", "X-Client-Ip", "X-Original-Host", "X-Original-Forwarded-Host"],
  ...["Path", "Prefix", "Server", "Client-Cert", "Tls-Client-Cert"].map((name) => `X-Forwarded-${name}`),
  ...["User", "Preferred-Username", "Email", "Groups", "Access-Token"].map((name) => `X-Forwarded-${name}`),
];

/** Headers that carry a path. Some frameworks route by them, but an authentication service needs to receive them. */
export const PATH_HEADERS = ["X-Original-Url", "X-Original-Uri", "X-Forwarded-Uri"];

const SET_HEADERS = ["X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Port", "X-Forwarded-Proto", "X-Real-Ip"];

/** Legal in a header's name. CGI-style backends treat each like a hyphen, so `X_User` could pose as `X-User`. */
export const PUNCTUATION = [..."_.!#$%&'*+^`|~"];

/** A header's name as a CGI-style backend may read it: in lower case, with hyphens for all punctuation. */
export function hyphenated(name: string): string {
  return name.toLowerCase().replace(/[^a-z0-9]/g, "-");
}

export function isForwardingHeader(name: string): boolean {
  return [...REPLACED_HEADERS, ...PROXY_HEADERS, ...SET_HEADERS].some((own) => hyphenated(own) === hyphenated(name));
}

/** The `auth-response-headers` that state who the user is. Clients may send `Authorization` and `Cookie`. */
export function identityHeaders(responseHeaders: string[]): string[] {
  return responseHeaders.filter((name) => name !== "Authorization" && name !== "Cookie");
}

/** The form in which Caddy keys a header, such as `X-Request-Id`. */
export function canonicalHeader(name: string): string {
  return name.toLowerCase().replace(/(^|-)[a-z]/g, (start) => start.toUpperCase());
}

/** These belong to one connection, or say where a message ends. The last are our own working space. */
const UNEDITABLE =
  /^(connection|content-length|keep-alive|proxy-connection|te|trailer|transfer-encoding|upgrade|x-forecaddie-.*)$/;

/** What a header must be for users to edit it, if this one is not. With `wildcard`, the name may end in `*`. */
export function editableHeaderFault(name: string, wildcard = false): string | undefined {
  const start = wildcard ? name.replace(/\*$/, "") : name;
  if (!/^[-\w.]{1,256}$/.test(start)) return `a header's name${wildcard ? ", or the start of one and a *" : ""}`;
  return UNEDITABLE.test(hyphenated(name)) ? "a header that can be changed: the proxy manages it" : undefined;
}

/** Affinity hands its key to the proxy in a header of our own, so no removal from a request may cover that. */
export function requestRemovalFault(name: string): string | undefined {
  const isWide = name.endsWith("*") && "x-forecaddie-".startsWith(name.slice(0, -1).toLowerCase());
  return isWide ? "narrow enough: it covers the proxy's own X-Forecaddie- headers" : undefined;
}
