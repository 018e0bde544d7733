// One pass of DNS sync, stage by stage. Start reading here.
import { isSetUpFor, setUp } from "../plan/due.ts";
import type { Change } from "../plan/plan.ts";
import { Route53 } from "../route53/client.ts";
import type { View } from "../source.ts";
import type { Lease } from "../store/lease.ts";
import type { NameIndex } from "../store/name-index.ts";
import { planZone } from "./plan-zone.ts";
import type { Progress } from "./progress.ts";
import { type PassState, Sender } from "./sender.ts";
import { WorkingIndex } from "./working-index.ts";

/**
 * Reads the desired records, plans the names that are due, and sends the changes. It sends for a few seconds and then
 * starts over, so that new work need not wait for a mass change. With no lease it is a dry run. Returns the new index.
 */
export async function runPass(progress: Progress, index: NameIndex, lease?: Lease): Promise<NameIndex> {
  const signal = lease ? AbortSignal.any([progress.signal, lease.lost]) : progress.signal;
  const route53 = new Route53(progress.stack.route53, signal);
  const working = new WorkingIndex(index);
  const pass = { progress, route53, working };
  const sender = new Sender(pass);
  do {
    const view = await progress.read(working.index);
    if (!view) break;
    if (!isSetUpFor(working.index, view)) {
      sender.dropAll();
      // Every zone's name is needed first, because a host goes in the longest zone that matches.
      working.reset(setUp(working.index, view, await route53.zones(view.zoneIds, working.index.zones)));
    }
    const readAt = Date.now();
    const planned = await planDueNames(pass, view, sender.queue.keys);
    sender.enqueue(planned, await recordPlans(pass, view, planned, readAt));
    if (sender.queue.isEmpty) break;
    if (!lease) {
      sender.pretendSent();
      break;
    }
    // The index lists the writes before Route 53 gets them, so a later invocation finds them if this one dies.
    await lease.save(working.index);
    await sender.sendSlice();
  } while (sender.hasWork && !progress.signal.aborted);
  sender.dropAll();
  return working.index;
}

/** Reads the due names from Route 53, and plans each. A zone that fails does not stop the others. */
async function planDueNames(
  { progress, route53, working }: PassState,
  view: View,
  queued: Set<string>,
): Promise<Change[]> {
  const { index } = working;
  const due = await progress.dueWork(index, view, queued);
  if (due.length === 0) return [];
  const transfers = await progress.source.prepare(view);
  const planned = [];
  for (const work of due) {
    planned.push(await planZone(route53, work, view, transfers).catch((error) => progress.fail(work.zone.id, error)));
  }
  const listed = new Map(planned.map((one) => [one?.zone.id, one?.zone]));
  working.note({ zones: index.zones.map((zone) => listed.get(zone.id) ?? zone) });
  // After a whole listing, namespaces that were refused room in the index get another try.
  if (due.some(({ whole }) => whole)) working.note({ crowded: undefined });
  return planned.flatMap((one) => one?.changes ?? []);
}

/** Puts the plans in the index, and returns those that the deletion guard and the index's capacity let through. */
async function recordPlans(pass: PassState, view: View, planned: Change[], readAt: number): Promise<Change[]> {
  const { progress, working } = pass;
  const canLand = (write: number): boolean => write > readAt && !progress.answered.has(write);
  const allowed = working.decide(planned, { view, force: progress.force, canLand });
  const entries = planned.flatMap((change) => working.get(change) ?? []);
  for (const entry of (await progress.source.amend?.(entries)) ?? []) working.update(entry, entry);
  if (!view.covers && !progress.hasPlanned && progress.failures.length === 0 && !progress.signal.aborted) {
    working.note({ followedAt: readAt });
  }
  progress.hasPlanned = true;
  return allowed;
}
