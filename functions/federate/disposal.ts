// Decides what happens to a name that federation no longer wants. It goes by the clusters' own replies, because their
// indexes are out of date while their sync is off or failing.
import type { DnsRecord } from "../../shared/dns/records.ts";
import { allowsChange, allowsDeletion, type DnsSettings, usesZone } from "../../shared/dns/settings.ts";
import type { Claim, Disposal, Task } from "../../shared/dns/task.ts";
import { isInScope, namespaceOf } from "../../shared/model/dns.ts";
import { type ClusterDns, servingOf } from "../../shared/translate/dns/desired.ts";

/** A cluster's current DNS options, and what its Ingresses ask of DNS. */
type Reply = DnsSettings & { dns: ClusterDns };

export interface AskedCluster {
  cluster: string;
  /** It is ready, and not drained. */
  takesTraffic: boolean;
  /** Absent if the cluster could not be read. */
  reply?: Reply;
}

export function chooseDisposal(fleet: AskedCluster[], task: Task, records: DnsRecord[], resource?: string): Disposal {
  const { host, zoneId } = task;
  // A cluster with no record set ranks below one whose set has weight 0.
  const weightOf = ({ cluster }: AskedCluster): number => records.find(({ setId }) => setId === cluster)?.weight ?? -1;
  const namespace = namespaceOf(resource);
  const claimOf = ({ reply }: AskedCluster): Claim | undefined => {
    const desired = reply?.dns.desiredByHost.get(host);
    return reply && desired && allowsChange(reply, host, zoneId) ? { owner: reply.owner, desired } : undefined;
  };
  const isOwners = (asked: AskedCluster): boolean => !namespace || asked.reply?.dns.namespaceOwning(host) === namespace;
  const serves = ({ reply }: AskedCluster): boolean => reply !== undefined && servesHost(reply, task, namespace);

  const isUnknown = (asked: AskedCluster): boolean => !asked.reply && weightOf(asked) >= 0;
  // Another namespace's IngressDNSRecord wants the name, and gets it unless the present namespace may still serve it.
  if (task.desired && !fleet.some((it) => serves(it) || isUnknown(it))) return "deleted";

  const byWeight = fleet.toSorted((a, b) => weightOf(b) - weightOf(a));
  // A cluster where another namespace owns the host gets the name only if the present namespace serves it nowhere.
  const successors = task.desired || fleet.some(serves) ? byWeight.filter((it) => !it.reply || isOwners(it)) : byWeight;
  const ready = successors.filter(
    (it) => it.takesTraffic && (it.reply ? claimOf(it)?.desired.sets.length : weightOf(it) >= 0),
  );
  if (ready[0]) return ready[0].reply ? combinedClaims(ready.flatMap((it) => claimOf(it) ?? [])) : "waiting";
  if (successors.some((it) => !it.reply || claimOf(it))) return "waiting";
  const forbidsDeletion = ({ reply }: AskedCluster): boolean => reply !== undefined && !allowsDeletion(reply, host);
  return fleet.some((it) => serves(it) || (weightOf(it) >= 0 && forbidsDeletion(it))) ? "kept" : "deleted";
}

/** The claim of the cluster with the highest weight. If it is for weighted sets, the other clusters' are added. */
function combinedClaims([first, ...rest]: Claim[]): Claim[] {
  const claims = first ? [first] : [];
  const idsOf = ({ desired }: Claim): (string | undefined)[] => desired.sets.map(({ setId }) => setId);
  for (const claim of rest) {
    const ids = [...claims, claim].flatMap(idsOf);
    if (!ids.includes(undefined) && new Set(ids).size === ids.length) claims.push(claim);
  }
  return claims;
}

/** Whether a cluster serves the host for this namespace, and its options allow the host in this zone. */
function servesHost(reply: Reply, { host, zoneId }: Task, namespace?: string): boolean {
  if (!usesZone(reply, zoneId) || !isInScope(host, reply)) return false;
  const own = reply.dns.requests.filter(({ object }) => (namespace ?? object.namespace) === object.namespace);
  return own.some((request) => request.hosts.includes(host) || servingOf(request, host, reply.dns) === "serves");
}
