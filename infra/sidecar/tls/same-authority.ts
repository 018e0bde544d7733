// A handshake checks a client against the authority in Caddy's config, and a host's rows change apart from that config.
// So for a moment a client that one authority has admitted can reach a route that needs another: the route of a
// wildcard, say, when its own host has just been deleted. Such a route therefore checks which authority it was.
import {
  always,
  type CaddyRoute,
  define,
  equals,
  fail,
  type Mapping,
  not,
  quoteRegex,
  when,
} from "../../../shared/caddy/routes/json.ts";
import { keyOf, type ObjectKey } from "../../../shared/kube/objects.ts";

const ROUTE = "sidecar-client-authority";
const AUTHORITY = "{sidecar.client_authority}";

/** The named route that tells which Secret's authority a connection's handshake used. */
export function authorityRoute(authorities: [name: string, secret: string][]): Record<string, CaddyRoute> {
  const mappings = authorities.map(([name, secret]): Mapping => {
    if (name === "") return { input_regexp: "^", outputs: [secret] };
    if (name.startsWith("*")) return { input_regexp: `^[^.]+${quoteRegex(name.slice(1))}$`, outputs: [secret] };
    return { input: name, outputs: [secret] };
  });
  return { [ROUTE]: always(define(AUTHORITY, "{http.request.tls.server_name}", mappings, "")) };
}

/** Routes that answer 421 to a client whose certificate was checked against another Secret than this one. */
export function refuseOtherAuthority(secret: ObjectKey): CaddyRoute[] {
  const noCertificate = equals("{http.request.tls.client.certificate_der_base64}", "");
  return [
    always({ handler: "invoke", name: ROUTE }),
    when(not(noCertificate, equals(AUTHORITY, keyOf(secret))), fail(421)),
  ];
}
