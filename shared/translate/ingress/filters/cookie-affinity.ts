import type { Filter } from "../../../model/filters.ts";
import { differs, same, type Values } from "../annotations/row.ts";
import { onUnlessNo } from "../annotations/salvage.ts";
import { boolean, matching, oneOf, seconds, token } from "../annotations/values.ts";

const cookie = { needs: "affinity" };

export const rows = {
  nginx: {
    affinity: same(oneOf("cookie"), "`cookie` keeps a client on one pod."),
    "affinity-mode": differs(
      oneOf("balanced", "persistent"),
      "Whether new pods take over sessions.",
      "Always `persistent`: a session moves only when its pod goes.",
      { ...cookie, when: (mode) => mode === "balanced" },
    ),
    "session-cookie-name": same(token, "`INGRESSCOOKIE` by default.", cookie),
    "session-cookie-path": same(matching(/^\/[!-:<-~]{0,1023}$/, "a path"), "The rule's path by default.", cookie),
    "session-cookie-domain": same(matching(/^[-\w.]{1,253}$/, "a domain"), "The cookie's `Domain`.", cookie),
    "session-cookie-samesite": same(oneOf("None", "Lax", "Strict"), "The cookie's `SameSite`.", cookie),
    "session-cookie-secure": same(boolean, "Marks the cookie `Secure` over plain HTTP too.", {
      ...cookie,
      salvage: onUnlessNo,
    }),
    "session-cookie-max-age": same(seconds(0), "The cookie's lifetime in seconds.", cookie),
    "session-cookie-expires": same(seconds(0), "The same.", { ...cookie, caveat: "It is sent as `Max-Age`." }),
  },
};

export function lower({ nginx }: Values<typeof rows>): Filter<"cookieAffinity"> | undefined {
  if (!nginx.affinity) return undefined;
  return {
    type: "cookieAffinity",
    name: nginx["session-cookie-name"] ?? "INGRESSCOOKIE",
    path: nginx["session-cookie-path"],
    domain: nginx["session-cookie-domain"],
    sameSite: nginx["session-cookie-samesite"],
    secure: nginx["session-cookie-secure"],
    maxAge: nginx["session-cookie-max-age"] ?? nginx["session-cookie-expires"],
  };
}

export function describe({ name }: Filter<"cookieAffinity">): string[] {
  return [`keeps a client on one pod by the cookie ${name}`];
}
