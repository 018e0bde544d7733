import { reasonOf } from "./member.ts";
import { type Placement, placementOf } from "./plan.ts";
import { federationSettings } from "./settings.ts";
import { Store } from "./store.ts";

export interface FederationView {
  hub: string;
  members: { cluster: string; ready: boolean; since: string; reason?: string; drained: boolean }[];
  records: {
    namespace: string;
    name: string;
    hosts: string[];
    state: Placement["state"];
    /** Where the hosts point. Empty unless the state is `served`. */
    clusters: { cluster: string; weight: number; addresses: string[] }[];
  }[];
}

/** The stored state, for people. It needs no cluster to be reachable, and is nothing where federation is off. */
export async function describeFederation(signal?: AbortSignal): Promise<FederationView | undefined> {
  const settings = federationSettings();
  if (!settings) return undefined;
  const { records = [], members } = await new Store({ signal }).readFleet();
  return {
    hub: settings.hub,
    members: [...members].map(([cluster, member]) => {
      const { ready, since, drained } = member;
      return { cluster, ready, since, reason: reasonOf(member), drained };
    }),
    records: records.map((record) => {
      const { namespace, name, hosts } = record;
      const placement = placementOf(record, members);
      const clusters = placement.state === "served" ? placement.targets : [];
      return { namespace, name, hosts, state: placement.state, clusters };
    }),
  };
}
