import type { Filter } from "../../model/filters.ts";
import { CERTIFICATE_HEADERS } from "../../options/headers.ts";
import { expand } from "../routes/client.ts";
import { dropReserved } from "../routes/headers.ts";
import { always, type CaddyRoute, equals, fail, matches, not, redirect, requestHeaders, when } from "../routes/json.ts";
import type { Rendering } from "../routes/plan.ts";
import { HOST } from "../routes/row.ts";
import type { RowData } from "../routes/row-data.ts";

const CLIENT = "http.request.tls.client";

export function split(filter: Filter<"clientCertificate">, row: RowData): Filter<"clientCertificate"> {
  return { ...filter, errorPage: row.template(filter.errorPage) };
}

/** The handshake has checked any certificate that the client showed, against the authority of the name in SNI. */
export function routes(
  { secret, optional, subjectPattern, errorPage, passToBackend }: Filter<"clientCertificate">,
  { options }: Rendering,
): CaddyRoute[] {
  const none = equals(`{${CLIENT}.certificate_der_base64}`, "");
  const set = {
    "Ssl-Client-Verify": ["SUCCESS"],
    "Ssl-Client-Subject-Dn": [`{${CLIENT}.subject}`],
    "Ssl-Client-Issuer-Dn": [`{${CLIENT}.issuer}`],
    "Ssl-Client-Cert": [`{${CLIENT}.certificate_pem}`],
  };
  const escapes = [..." \n+/="].map((search) => ({ search, replace: encodeURIComponent(search) }));
  const identify = passToBackend
    ? { set, replace: { "Ssl-Client-Cert": escapes } }
    : { set, delete: ["Ssl-Client-Cert"] };
  const refuse = errorPage ? redirect(302, expand(errorPage)) : fail(400);
  return [
    always({ handler: "forecaddie_client_ca", secret }, dropReserved(CERTIFICATE_HEADERS, options)),
    when({ protocol: "https", ...not(equals("{http.request.tls.server_name}", HOST)) }, fail(421)),
    when(none, optional ? requestHeaders({ set: { "Ssl-Client-Verify": ["NONE"] } }) : refuse),
    ...(subjectPattern ? [when([none, not(matches(`{${CLIENT}.subject}`, subjectPattern))], fail(403))] : []),
    when(not(none), requestHeaders(identify)),
  ];
}
