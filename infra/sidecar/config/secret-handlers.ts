// The published config has a marker wherever a Secret's content is needed. These functions build the handlers that
// replace the markers. If the Secret is unusable, the handler answers 503.

import { check } from "../../../shared/caddy/routes/check.ts";
import { always, fail, literal, setVars, subroute } from "../../../shared/caddy/routes/json.ts";
import { NO_IDLE_CONNECTIONS } from "../../../shared/caddy/routes/second-proxy.ts";
import { UNTIL_SIDECAR_RETURNS } from "../../../shared/caddy/routes/upstream.ts";
import type { ObjectKey } from "../../../shared/kube/objects.ts";
import type { SecretUse } from "../../../shared/protocol/document.ts";
import { type Layout, sidecarSocket } from "../flags.ts";
import { type Accounts, accountsOf, schemeOf } from "../passwords/htpasswd.ts";
import { type HeldSecret, SecretFault, textOf } from "../secrets/secret.ts";
import { clientAuthorityOf, refuseRevoked } from "../tls/client-authority.ts";
import { keyPairOf } from "../tls/pem.ts";
import { refuseOtherAuthority } from "../tls/same-authority.ts";
import { anchorsOf, trustPool } from "../tls/trust-anchors.ts";
import type { AssemblyContext } from "./context.ts";

export const SIGN_IN_PATH = "/basic-auth";
export const CLOSED = { handler: "error", status_code: 503 };

export interface BasicAuthMarker {
  /** The namespace may be a placeholder. */
  secret: Required<ObjectKey>;
  format: string;
  realm: string;
}

export interface BackendTlsMarker extends Required<ObjectKey> {
  verify: boolean;
  depth?: number;
  /** Without it, a Secret that has no key pair only gives its authorities. */
  needsPair?: boolean;
}

/** Caddy checks bcrypt hashes itself, which works while the sidecar is down. It asks the sidecar about other hashes. */
export function basicAuth(marker: BasicAuthMarker, uses: SecretUse[], context: AssemblyContext): object {
  const realm = marker.realm.replace(/\p{Cc}/gu, " ").replace(/["\\]/g, "\\$&");
  const inCaddy = new Map<string, Accounts>();
  for (const { secret, ingress } of usesOf(marker.secret, "basic-auth", uses)) {
    const accounts = accountsOf(context.secret(secret), marker.format);
    if (accounts instanceof SecretFault) {
      context.warn(ingress, "PasswordsUnusable", secret, `${accounts.message}, so the routes answer 503.`);
      continue;
    }
    if (accounts.unreadable.length > 0) {
      const cause = `has no known kind of hash for ${accounts.unreadable.length} of its users, who cannot sign in.`;
      context.warn(ingress, "PasswordsUnusable", secret, `${cause} Use bcrypt, apr1, SHA, crypt or {PLAIN}.`);
    }
    if (accounts.hashes.values().every((hash) => schemeOf(hash) === "bcrypt"))
      inCaddy.set(secret.namespace ?? "", accounts);
  }
  const among = (namespaces: string[]): object => ({ vars: { basic_auth_namespace: namespaces } });
  const routes = [
    { handle: [{ handler: "vars", basic_auth_namespace: marker.secret.namespace }] },
    ...[...inCaddy].map(([namespace, accounts]) => ({
      match: [among([namespace])],
      handle: checkInCaddy(accounts, realm),
    })),
    { match: [{ not: [among([...inCaddy.keys()])] }], handle: [askSidecar(marker, realm, context.layout)] },
  ];
  return { handler: "subroute", routes };
}

function checkInCaddy({ hashes }: Accounts, realm: string): object[] {
  const accounts = [...hashes].map(([user, password]) => ({ username: literal(user), password }));
  return [
    { handler: "authentication", providers: { http_basic: { accounts, realm, hash_cache: {} } } },
    { handler: "vars", basic_auth_user: "{http.auth.user.id}" },
  ];
}

function askSidecar({ secret, format }: BasicAuthMarker, realm: string, layout: Layout): object {
  const set = {
    Authorization: ["{http.request.header.Authorization}"],
    Namespace: [secret.namespace],
    Secret: [literal(secret.name)],
    Format: [literal(format)],
  };
  const challenge = {
    handler: "headers",
    response: { set: { "WWW-Authenticate": [`Basic realm="${literal(realm)}"`] } },
  };
  const proxy = {
    handler: "reverse_proxy",
    upstreams: [{ dial: `unix/${sidecarSocket(layout)}` }],
    transport: { protocol: "http", ...NO_IDLE_CONNECTIONS, response_header_timeout: "10s" },
    rewrite: { method: "GET", uri: `${SIGN_IN_PATH}?` },
    headers: { request: { delete: ["*"], set } },
    load_balancing: UNTIL_SIDECAR_RETURNS,
  };
  const verdicts = [
    { status: 204, routes: [always(setVars({ basic_auth_user: "{http.reverse_proxy.header.User}" }))] },
    { status: 401, routes: [always(challenge, fail(401))] },
    { routes: [always(CLOSED)] },
  ];
  return check(proxy, verdicts, CLOSED.status_code);
}

export function clientAuthority(secret: ObjectKey, context: AssemblyContext): object {
  const authority = clientAuthorityOf(context.secret(secret));
  if (authority instanceof SecretFault) return CLOSED;
  return subroute([...refuseOtherAuthority(secret), always(refuseRevoked(authority))]);
}

/** The fields for a transport's `tls`, or undefined if the Secret is unusable and the backend must not be dialled. */
export function backendTls(marker: BackendTlsMarker, uses: SecretUse[], context: AssemblyContext): object | undefined {
  const fields = backendFields(context.secret(marker), marker, context);
  if (!(fields instanceof SecretFault)) return fields;
  for (const { ingress, secret } of usesOf(marker, "backend-tls", uses)) {
    context.warn(ingress, "BackendSecretUnusable", secret, `${fields.message}, so the routes answer 503.`);
  }
  return undefined;
}

function backendFields(
  secret: HeldSecret,
  { verify, depth, needsPair }: BackendTlsMarker,
  context: AssemblyContext,
): object | SecretFault {
  const anchors = verify ? anchorsOf(secret) : undefined;
  if (anchors instanceof SecretFault) return anchors;
  const ca = anchors && trustPool(anchors, depth);
  if (anchors && !ca) return new SecretFault("has no certificate in ca.crt that is within proxy-ssl-verify-depth");
  const hasPair = needsPair || secret.fault || textOf(secret, "tls.crt") || textOf(secret, "tls.key");
  const pair = hasPair ? keyPairOf(secret) : undefined;
  if (pair instanceof SecretFault) return pair;
  const file = pair && context.file(pair.certificate + pair.key);
  return { ca, client_certificate_file: file, client_certificate_key_file: file };
}

function usesOf({ namespace, name }: Required<ObjectKey>, kind: SecretUse["use"], uses: SecretUse[]): SecretUse[] {
  const anywhere = namespace.startsWith("{");
  return uses.filter(
    ({ use, secret }) => use === kind && secret.name === name && (anywhere || secret.namespace === namespace),
  );
}
