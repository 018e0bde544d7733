import type { FederatedHost, FederatedTarget } from "../dns/contract.ts";
import { keyOf } from "../kube/objects.ts";
import type { Problem } from "../kube/problem.ts";
import { looksReady, type Member } from "./member.ts";
import { DEFAULT_WEIGHT, type RecordCopy, type RecordStatus, referenceToRecord, WEIGHTS } from "./record.ts";
import type { Fleet } from "./store.ts";

type Members = Fleet["members"];

/** Where a record's hosts point. */
export type Placement =
  | { state: "served"; targets: FederatedTarget[] }
  /** No cluster serves the Ingress, so the hosts are given up. */
  | { state: "unserved" }
  /** The hosts stay as they are until more is known. */
  | { state: "waiting" }
  /** The hosts stay as they are, because there is nowhere better to point them. */
  | { state: "stranded" };

/**
 * Clusters that fail together are declared unready one by one. Counting those on their way out as gone keeps the
 * last of them from being left with all the traffic.
 */
export function anyLooksReady(members: Members): boolean {
  return members.values().some(looksReady);
}

export function placementOf(record: RecordCopy, members: Members): Placement {
  const key = keyOf(record);
  if (awaitsAnswer(key, members)) return { state: "waiting" };
  const serving = [...members].filter(([, { answers }]) => answers[key]);
  if (serving.length === 0) {
    const unread = members.values().some(({ ready, answers }) => ready && answers[key] === undefined);
    return { state: unread ? "waiting" : "unserved" };
  }
  const usable = serving.filter(([, member]) => takesTraffic(member, key));
  if (!usable.some(([, member]) => looksReady(member))) {
    return { state: serving.some(([, { ready, drained }]) => !ready || drained) ? "stranded" : "waiting" };
  }
  const weights = new Map(Object.entries(record.weights));
  const targets = usable.map(([cluster, member]) => ({
    cluster,
    weight: weights.get(cluster) ?? DEFAULT_WEIGHT,
    addresses: addressesOf(member, key),
  }));
  return { state: "served", targets };
}

/** Nothing, when no name may change. */
export function federatedHosts({ records, members }: Fleet): FederatedHost[] | undefined {
  if (!records || !anyLooksReady(members)) return undefined;
  return records.flatMap((record) => {
    const placement = placementOf(record, members);
    if (placement.state === "unserved") return [];
    const targets = placement.state === "served" ? placement.targets : [];
    return record.hosts.map((host) => ({ host, ttl: record.ttl, object: referenceToRecord(record), targets }));
  });
}

/** Nothing, when the status is to stay as it is. */
export function statusOf(key: string, members: Members): RecordStatus | undefined {
  if (!anyLooksReady(members) || awaitsAnswer(key, members)) return undefined;
  const ready = [...members].filter(([, member]) => member.ready);
  return {
    dns: ready.map(([cluster, { answers }]) => {
      const ingress = answers[key];
      return { cluster, loadBalancer: ingress?.length ? { ingress } : {} };
    }),
    serving: ready.flatMap(([cluster, member]) => (takesTraffic(member, key) ? [cluster] : [])).join(","),
  };
}

export function strandedRecords({ records = [], members }: Fleet): RecordCopy[] {
  return records.filter((record) => record.hosts.length > 0 && placementOf(record, members).state === "stranded");
}

export function problemsOf({ records = [], members }: Fleet): Problem[] {
  return records.flatMap((record) => {
    const faults = [...record.faults];
    for (const cluster of Object.keys(record.weights).filter((name) => !members.has(name))) {
      const message = `Annotation ${WEIGHTS} names "${cluster}", which is not a cluster of the fleet.`;
      faults.push({ reason: "UnknownCluster", message });
    }
    const { state } = placementOf(record, members);
    if (state === "unserved") {
      const message = `No cluster serves an Ingress ${keyOf(record)}. Create one with this record's namespace and name.`;
      faults.push({ reason: "NoIngress", message });
    } else if (state === "stranded") {
      const message = `Every cluster that serves the Ingress is unready or drained, so DNS stays as it is. See "forecaddie status".`;
      faults.push({ reason: "NoClusterReady", message });
    }
    return faults.map((fault) => ({ object: referenceToRecord(record), ...fault }));
  });
}

/** A new record is about to be looked up in a healthy cluster. Acting now would send all traffic to the quickest. */
function awaitsAnswer(key: string, members: Members): boolean {
  return members.values().some(({ ready, verdict, answers }) => ready && verdict === "healthy" && !(key in answers));
}

function takesTraffic(member: Member, key: string): boolean {
  return member.ready && !member.drained && addressesOf(member, key).length > 0;
}

/** A hostname is preferred to an address beside it, which a load balancer may change. */
function addressesOf({ answers }: Member, key: string): string[] {
  return [...new Set((answers[key] ?? []).flatMap(({ ip, hostname }) => hostname || ip || []))];
}
