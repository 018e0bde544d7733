import { resourceOf } from "../../model/dns.ts";
import { markedHost } from "../ownership/marks.ts";
import { exceedsCapacity, namespacesOverCapacity } from "../plan/capacity.ts";
import { checkDeletions, isGone, peaksAfter } from "../plan/deletion-guard.ts";
import { isSpared } from "../plan/due.ts";
import { type Change, lossOf } from "../plan/plan.ts";
import { describeRecord } from "../records.ts";
import type { View } from "../source.ts";
import { askedOf, byKey, EMPTY_INDEX, type Entry, entryKey, type Name, type NameIndex } from "../store/name-index.ts";
import type { Zone } from "../zones.ts";

export type Result = { is: "applied" | "stale" | "no-room" } | { is: "refused"; reason: string };

interface Decision {
  view: View;
  force: boolean;
  /** Whether an earlier write could still have reached Route 53 after the zone was read. */
  canLand(write: number): boolean;
}

/** Long enough for every other owner to have seen `writtenAt`, or to have listed the zone. */
const WRITTEN_AT_KEPT_MS = 30 * 60_000;
const REASON_LIMIT = 400;
/** The resync notices the deletion of any further object. */
const OTHERS_LIMIT = 10;

/** An index in memory, which a pass updates as it plans and sends. */
export class WorkingIndex {
  #head = EMPTY_INDEX;
  #entries = new Map<string, Entry>();

  constructor(index: NameIndex) {
    this.reset(index);
  }

  reset(index: NameIndex): void {
    this.#head = index;
    this.#entries = byKey(index.entries);
  }

  /** The index to store. It leaves out names that are not ours, not wanted and not recently written. */
  get index(): NameIndex {
    const matters = ({ state, records, wish, inFlight, writtenAt }: Entry): unknown =>
      records.length > 0 || wish?.sets.length || state === "pending" || state === "federated" || inFlight || writtenAt;
    return { ...this.#head, entries: [...this.#entries.values()].filter(matters) };
  }

  get(name: Name): Entry | undefined {
    return this.#entries.get(entryKey(name));
  }

  note(fields: Partial<Omit<NameIndex, "entries">>): void {
    this.#head = { ...this.#head, ...fields };
  }

  update(name: Name, fields: Partial<Entry>): void {
    const entry = this.get(name);
    if (entry) this.#entries.set(entryKey(name), { ...entry, ...fields });
  }

  /** Records the plans, applies the deletion guard, and returns the changes that may be sent. */
  decide(planned: Change[], { view, force, canLand }: Decision): Change[] {
    const now = Date.now();
    const changes = this.#withRoom(planned);
    const justGone: Entry[] = [];
    for (const change of changes) {
      const former = this.get(change);
      const entry = entryFor(change, former, { view, now, canLand });
      if (isGone(entry) && !(former && isGone(former))) justGone.push(entry);
      this.#entries.set(entryKey(change), entry);
    }
    this.note({ peaks: peaksAfter(this.index, justGone, view.deletion, now) });
    const gone = [...this.#entries.values()].filter(isGone);
    if (force && checkDeletions(this.index, view.deletion, now).hold) {
      // Deletions that `--force` confirms skip the grace period, and do not count towards a later hold.
      this.note({ peaks: undefined, heldOf: undefined });
      for (const entry of gone) this.update(entry, { goneAt: 0 });
    }
    const { hold, allows } = checkDeletions(this.index, view.deletion, now);
    this.note({ heldOf: hold?.heldOf, heldAfter: hold?.heldAfter });
    for (const entry of gone.flatMap((name) => this.get(name) ?? [])) {
      if (entry.state !== "pending" || !allows(entry))
        this.update(entry, { state: hold ? "held" : "leaving", goneAt: entry.goneAt ?? 0 });
    }
    return changes.filter((change) => this.get(change)?.state === "pending");
  }

  /** Marks a write as in flight before it is sent, so that the name is read again if this invocation dies. */
  beginWrite(name: Name, write: number): void {
    this.update(name, { inFlight: [...new Set([...(this.get(name)?.inFlight ?? []), write])] });
  }

  /** Removes a write from `inFlight`, once it was answered or if it was never sent. */
  endWrite(name: Name, write: number): void {
    const others = this.get(name)?.inFlight?.filter((other) => other !== write) ?? [];
    this.update(name, { inFlight: others.length > 0 ? others : undefined });
  }

  finish(change: Change, result: Result): void {
    const { state, after } = change.plan;
    const settled = { goneAt: undefined, handBack: undefined };
    if (result.is !== "no-room") this.update(change, { writtenAt: Date.now() });
    if (result.is === "applied") {
      this.update(change, { ...settled, state, records: after.map(describeRecord), asked: undefined });
      if (change.plan.deletes.length > change.plan.creates.length) this.#offerRoom(change.zoneId);
    } else if (result.is === "refused") {
      const detail = `was refused by Route 53: ${result.reason.slice(0, REASON_LIMIT)}`;
      this.update(change, { ...settled, state: "blocked", detail });
    } else if (result.is === "no-room") {
      const detail = "has to wait: its zone has as many records as Route 53's quota allows";
      this.update(change, { ...settled, state: "blocked", noRoom: true, detail });
    }
  }

  /** Retries blocked names that a write may have freed. Host `a-shop` can block `shop`'s mark, and the reverse. */
  retryRelated(written: Name[], zone: Zone): void {
    const owner = this.#head.setup?.owner;
    if (!owner) return;
    const tiedTo = ({ host }: Name): string | undefined => markedHost(owner, { host, zone: zone.name });
    const [hosts, tied] = [new Set(written.map(({ host }) => host)), new Set(written.map(tiedTo))];
    for (const entry of this.#entries.values()) {
      if (entry.state !== "blocked" || entry.noRoom || entry.zoneId !== zone.id) continue;
      if (tied.has(entry.host) || hosts.has(tiedTo(entry) ?? "")) this.update(entry, { state: "pending" });
    }
  }

  /** Records were deleted from the zone, so one name that waits for room gets another try. */
  #offerRoom(zoneId: string): void {
    const waiting = this.#entries.values().find((entry) => entry.noRoom && entry.zoneId === zoneId);
    if (waiting) this.update(waiting, { state: "pending", noRoom: undefined });
  }

  #withRoom(changes: Change[]): Change[] {
    const { index } = this;
    const all = new Set([...(index.crowded ?? []), ...namespacesOverCapacity(index, byKey(index.entries), changes)]);
    const crowded = all.size > 0 ? [...all].sort() : undefined;
    this.note({ crowded });
    return changes.filter((change) => !exceedsCapacity(crowded, change.task.desired, this.get(change)));
  }
}

function entryFor(
  { host, zoneId, task, plan }: Change,
  former: Entry | undefined,
  { view, now, canLand }: Pick<Decision, "view" | "canLand"> & { now: number },
): Entry {
  const inFlight = former?.inFlight?.filter(canLand) ?? [];
  const writtenAt = inFlight.length < (former?.inFlight?.length ?? 0) ? now : (former?.writtenAt ?? 0);
  const loss = lossOf(plan);
  const entry: Entry = {
    host,
    zoneId,
    state: plan.deletes.length + plan.creates.length > 0 ? "pending" : plan.state,
    wish: task.desired,
    records: plan.before.map(describeRecord),
    detail: plan.detail,
    resource: task.desired ? undefined : plan.resource,
    goneAt: loss && (former && isGone(former) ? (former.goneAt ?? 0) : now),
    handBack: loss === "hand-back" || undefined,
    writtenAt: now - writtenAt < WRITTEN_AT_KEPT_MS ? writtenAt : undefined,
    inFlight: inFlight.length > 0 ? inFlight : undefined,
  };
  const earlier = new Set(plan.before.map(({ setId }) => setId ?? "")).difference(new Set(askedOf(entry)));
  const asked = view.isTakenOver && earlier.size > 0 ? [...earlier] : undefined;
  const requesters = (view.requesters.get(host) ?? []).map(resourceOf);
  const others = requesters.filter((resource) => resource !== task.desired?.resource).slice(0, OTHERS_LIMIT);
  return { ...entry, ...(others.length > 0 && { others }), asked, spared: isSpared(entry, view) || undefined };
}
