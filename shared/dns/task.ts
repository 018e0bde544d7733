import type { DesiredRecords } from "../model/dns.ts";
import type { POLICIES } from "../options/dns.ts";
import type { HostInZone, Owner } from "./ownership/marks.ts";

/** The input of the plan: one host in one zone, and what its owner wants there. */
export interface Task extends HostInZone {
  owner: Owner;
  policy: (typeof POLICIES)[number];
  /** Absent if the host is no longer wanted. */
  desired?: DesiredRecords;
  /**
   * Present under an owner id from external-dns, which also marks records that were never ours. It lists the ids of the
   * sets that our Ingresses have asked for ("" for a simple set). Only those may be changed.
   */
  asked?: string[];
  /** Records that are marked for Gateway API's kinds are not ours. */
  leavesRoutes?: boolean;
  /** If this name is where another host's mark goes: the namespace that owns or wants that host. */
  markedHostOwner?: string;
  /** Another namespace has the name's records and still serves it, so `disposal` applies in place of `desired`. */
  yields?: boolean;
  /** Other owners whose records this one may replace. */
  peers?: Owner[];
  /** What happens to the records if the host is no longer wanted. By default they are deleted. */
  disposal?: Disposal;
}

/**
 * What happens to an unwanted name. Claims hand it to other owners. With `waiting` and `kept` the records stay, and the
 * question is asked again on the next pass or the next whole listing, respectively.
 */
export type Disposal = Claim[] | "deleted" | "waiting" | "kept";

export interface Claim {
  owner: Owner;
  desired: DesiredRecords;
}
