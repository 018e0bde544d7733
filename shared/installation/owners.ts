import type { HostOwners, HostRecord } from "../model/owners.ts";
import type { Options } from "../options/options.ts";
import { claimsOf } from "../translate/gateway/hosts.ts";
import { decideOwners } from "../translate/ingress/ownership/decide.ts";
import { parseIngresses } from "../translate/ingress/parse.ts";
import type { Admission } from "./budget/admit.ts";

export type Admitted = Pick<Admission, "served" | "gateway">;

/** Brings the record of owners up to date with the Ingresses and the routes that their budgets admit. */
export function ownersAfter(
  record: HostRecord,
  { served, gateway }: Admitted,
  options: Options,
  now: Date,
): HostOwners {
  const claims = gateway?.routes.flatMap((route) => claimsOf(route));
  return decideOwners(record, parseIngresses(served, options), options, now, claims);
}
