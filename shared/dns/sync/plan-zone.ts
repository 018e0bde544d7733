import { isInScope, namespaceOf } from "../../model/dns.ts";
import { markedHost } from "../ownership/marks.ts";
import type { ZoneWork } from "../plan/due.ts";
import { type Change, namesRead, planName } from "../plan/plan.ts";
import { areSame, describeRecord, isAddressRecord, type Lookup, leadingTo, lookupIn } from "../records.ts";
import type { Route53 } from "../route53/client.ts";
import type { TransferRules, View } from "../source.ts";
import { askedOf } from "../store/name-index.ts";
import type { Task } from "../task.ts";
import type { Zone } from "../zones.ts";

/** Reads a zone and plans its due names, or all names if it is listed whole. */
export async function planZone(
  route53: Route53,
  work: ZoneWork,
  view: View,
  transfers: TransferRules,
): Promise<{ changes: Change[]; zone: Zone }> {
  const { zone, whole, desiredByHost, due } = work;
  const tasksFor = (hosts: Set<string>): Task[] =>
    [...hosts].sort().map((host) => taskFor(host, work, view, transfers));
  if (!whole) {
    const tasks = tasksFor(due);
    const lookup = await route53.read(zone, new Set(tasks.flatMap(namesRead)), tasks.length);
    return { zone, changes: await planTasks(tasks, lookup, view, transfers) };
  }
  const listedAt = Date.now();
  const records = await route53.list(zone.id);
  const present = records.filter(isAddressRecord).map(({ name }) => name);
  const hosts = new Set([...desiredByHost.keys(), ...due, ...present.filter((name) => isInScope(name, view.setup))]);
  return {
    zone: { ...zone, size: records.length, listedAt },
    changes: await planTasks(tasksFor(hosts), lookupIn(records), view, transfers),
  };
}

/** Reads the names again, and returns the changes that would now be planned differently. */
export async function staleAmong(route53: Route53, zone: Zone, changes: Change[]): Promise<Change[]> {
  const lookup = await route53.read(zone, new Set(changes.flatMap(({ task }) => namesRead(task))), changes.length);
  return changes.filter((change) => {
    const { deletes, creates } = planName(change.task, lookup);
    return !areSame(deletes, change.plan.deletes) || !areSame(creates, change.plan.creates);
  });
}

function taskFor(host: string, { zone, desiredByHost, known }: ZoneWork, view: View, transfers: TransferRules): Task {
  const { owner, policy } = view.setup;
  const desired = desiredByHost.get(host);
  const marked = desired && markedHost(owner, { host, zone: zone.name });
  return {
    host,
    zone: zone.name,
    zoneId: zone.id,
    private: zone.private,
    owner,
    policy,
    desired,
    asked: view.isTakenOver ? askedOf(known.get(host)) : undefined,
    leavesRoutes: view.leavesRoutes,
    markedHostOwner: marked && (view.namespaceUsing?.(marked) ?? namespaceOf(desiredByHost.get(marked)?.resource)),
    peers: transfers.peers?.(zone.id, host),
  };
}

async function planTasks(tasks: Task[], lookup: Lookup, view: View, { disposals }: TransferRules): Promise<Change[]> {
  const plan = (task: Task): Change => ({ host: task.host, zoneId: task.zoneId, task, plan: planName(task, lookup) });
  const isSpared = ({ host, task, plan: first }: Change): boolean =>
    !task.desired &&
    first.before.length > 0 &&
    (view.spares?.(host, first.formerResource, leadingTo(first.before.map(describeRecord))) ?? false);
  const changes = tasks.map(plan).map((first) => (isSpared(first) ? plan({ ...first.task, disposal: "kept" }) : first));
  if (!disposals || !changes.some(takesFromNamespace)) return changes;
  const disposalOf = await disposals();
  return changes.map((change) => {
    if (!takesFromNamespace(change)) return change;
    const { task, plan: first } = change;
    const disposal = disposalOf(task, first.before, first.formerResource);
    return disposal === "deleted" ? change : plan({ ...task, disposal, yields: task.desired !== undefined });
  });
}

/** Whether the change takes the name away from the namespace that its mark names. */
function takesFromNamespace({ task, plan: { before, formerResource } }: Change): boolean {
  const isForAnother =
    formerResource !== undefined && namespaceOf(formerResource) !== namespaceOf(task.desired?.resource);
  return before.length > 0 && (!task.desired || isForAnother);
}
