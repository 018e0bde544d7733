// The annotations that make no filter. They decide how paths match, add hosts and routes, or choose what to dial.
import { same } from "./row.ts";
import { validItems } from "./salvage.ts";
import { template } from "./templates.ts";
import { boolean, hostName, listOf, matching } from "./values.ts";

const rootedPath = matching(/^\/[^/\s]\S*$/, "a path other than /");

export const rows = {
  nginx: {
    "service-upstream": same(boolean, "Dials the ClusterIP, instead of balancing over pods."),
    "use-regex": same(
      boolean,
      "Paths are expressions, anchored at the start and in any letter case. The longest text is tried first.",
      {
        caveat:
          "The syntax is RE2, with no back-references, and no look-around but a leading negative look-ahead such as `/(?!admin).*`. Other Ingresses' paths on the host become expressions only in `nginxClasses`.",
      },
    ),
    "app-root": same((text) => template(rootedPath(text)), "Redirects `/` to this path, with 302."),
    "from-to-www-redirect": same(boolean, "Redirects the host's twin, with or without `www.`, to it, with 308."),
    "server-alias": same(listOf(hostName), "Further names for the Ingress's first host. A real host beats an alias.", {
      caveat: "An alias is a name or a one-label wildcard, never an expression.",
      salvage: validItems(hostName),
    }),
  },
};
