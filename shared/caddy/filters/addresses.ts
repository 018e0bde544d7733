import { type Filter, filterOf } from "../../model/filters.ts";
import { isRefusedBy } from "../routes/client.ts";
import { type CaddyRoute, fail, not, when } from "../routes/json.ts";
import type { Rendering } from "../routes/plan.ts";

export function routes(
  { deny, allow, orAuthenticated }: Filter<"addresses">,
  { filters, options }: Rendering,
): CaddyRoute[] {
  // With `orAuthenticated`, a client outside the allow list may authenticate. authentication.ts then checks the list.
  const deferred = orAuthenticated && filterOf(filters, "authentication");
  return [
    ...(deny ? [when(isRefusedBy(deny, options), fail(403))] : []),
    ...(allow && !deferred ? [when(not({ client_ip: { ranges: allow } }), fail(403))] : []),
  ];
}
