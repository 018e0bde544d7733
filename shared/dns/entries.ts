import type { View } from "./agenda.ts";
import { countHosts, isOverLimit } from "./guard.ts";
import { byKey, type Entry, entryKey, type NameIndex } from "./name-index.ts";
import { isRemoval } from "./plan.ts";
import { describeRecord } from "./records.ts";
import type { Result, Step } from "./steps.ts";

/** What the index holds once a zone has been read, and what is left to write. */
export interface Decision {
  entries: Map<string, Entry>;
  writes: Step[];
  heldOf?: number;
}

/** By then every other owner has heard of a write, or has listed the zone. */
const NEWS_MS = 30 * 60_000;
const REASON_LIMIT = 400;

/** `canLand` tells whether an earlier write could still have landed after the zone was read. */
export function decide(
  index: NameIndex,
  steps: Step[],
  { view, force, canLand }: { view: View; force: boolean; canLand(write: number): boolean },
): Decision {
  const entries = byKey(index.entries);
  for (const step of steps) entries.set(entryKey(step), entryFor(step, entries.get(entryKey(step)), canLand));
  const all = [...entries.values()];
  const removals = steps.filter(({ plan }) => isRemoval(plan));
  // Hosts created while deletions are held must not dilute their share.
  const owned = Math.min(index.heldOf ?? Infinity, countHosts(all.filter(({ records }) => records.length > 0)));
  const stillHeld = all.filter(({ state }) => state === "held");
  const holds = !force && isOverLimit([...stillHeld, ...removals], owned, view.deleteLimitPercent);
  for (const step of holds ? removals : []) update(entries, step, { state: "held" });
  const writes = steps.filter((step) => entries.get(entryKey(step))?.state === "pending");
  return { entries, writes, heldOf: holds ? owned : stillHeld.length > 0 ? index.heldOf : undefined };
}

function entryFor(
  { host, zoneId, task, plan }: Step,
  former: Entry | undefined,
  canLand: (write: number) => boolean,
): Entry {
  const inFlight = former?.inFlight?.filter(canLand) ?? [];
  const writtenAt = inFlight.length < (former?.inFlight?.length ?? 0) ? Date.now() : (former?.writtenAt ?? 0);
  return {
    host,
    zoneId,
    state: plan.deletes.length + plan.creates.length > 0 ? "pending" : plan.state,
    wish: task.wish,
    records: plan.before.map(describeRecord),
    detail: plan.detail,
    writtenAt: Date.now() - writtenAt < NEWS_MS ? writtenAt : undefined,
    inFlight: inFlight.length > 0 ? inFlight : undefined,
  };
}

/** Notes a write before it is sent, so that its name is read again if this invocation never reports back. */
export function begin(entries: Map<string, Entry>, step: Step, write: number): void {
  update(entries, step, { inFlight: [...(entries.get(entryKey(step))?.inFlight ?? []), write] });
}

export function finish(entries: Map<string, Entry>, step: Step, write: number, result: Result): void {
  const others = entries.get(entryKey(step))?.inFlight?.filter((other) => other !== write) ?? [];
  update(entries, step, { writtenAt: Date.now(), inFlight: others.length > 0 ? others : undefined });
  if (result.is === "applied") {
    update(entries, step, { state: step.plan.state, records: step.plan.after.map(describeRecord) });
  } else if (result.is === "refused") {
    update(entries, step, {
      state: "blocked",
      detail: `was refused by Route 53: ${result.reason.slice(0, REASON_LIMIT)}`,
    });
  }
}

/** Leaves out names that are not ours, not asked for, and not lately written. */
export function worthKeeping(entries: Map<string, Entry>): Entry[] {
  return [...entries.values()].filter(
    ({ state, records, wish, inFlight, writtenAt }) =>
      records.length > 0 || wish?.sets.length || state === "pending" || state === "federated" || inFlight || writtenAt,
  );
}

function update(entries: Map<string, Entry>, step: Step, fields: Partial<Entry>): void {
  const entry = entries.get(entryKey(step));
  if (entry) entries.set(entryKey(step), { ...entry, ...fields });
}
