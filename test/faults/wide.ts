// An Ingress with so many hosts that a change to it takes several shards, and takes the sidecar a while to lay out.
// Another Ingress, which no history touches, guards `/admin` on each of those hosts.
import { ingress } from "../support/builders.ts";
import { nginxAnnotations } from "../support/cli.ts";
import { markOf } from "./history.ts";

export const WIDE = "wide";
/** They are outside the DNS zone, so they get no records. */
export const WIDE_HOSTS = Array.from({ length: 48 }, (_, n) => `wide${n}.example.net`);
/** Long paths make the hosts' entries large enough to fill several shards. */
const BALLAST = ["a", "b", "c"].map((letter) => `/${Array(8).fill(letter.repeat(100)).join("/")}`);

/** `/` leads to the Service `open`. The version's own path leads to the Service `wide`. */
export function wideIngress(mark: number, open: string) {
  const own = [`/${markOf(WIDE, mark)}`, ...BALLAST].map((path) => [path, WIDE]);
  return ingress(WIDE, { "/": open, ...Object.fromEntries(own) }, { hosts: WIDE_HOSTS });
}

export function guardIngress() {
  const annotations = nginxAnnotations({ "allowlist-source-range": "192.0.2.0/24" });
  return ingress("guard", { "/admin": WIDE }, { hosts: WIDE_HOSTS, annotations });
}

/** It must answer 403, whatever happens. */
export function guardedUrl(host: string): string {
  return `http://${host}/admin/users`;
}
