// Compares the index with the desired records, to find the names that must be read from Route 53.

import { isDeepStrictEqual } from "node:util";
import { type DesiredRecords, isInScope } from "../../model/dns.ts";
import { markedHost } from "../ownership/marks.ts";
import { leadingTo } from "../records.ts";
import type { View } from "../source.ts";
import { desiredText, type Entry, entryKey, type Name, type NameIndex } from "../store/name-index.ts";
import { type Zone, zonesFor } from "../zones.ts";
import { exceedsCapacity } from "./capacity.ts";
import { checkDeletions, isGone } from "./deletion-guard.ts";

/** What must be read in one zone. */
export interface ZoneWork {
  zone: Zone;
  /** The whole zone is listed, and every name in it is planned. */
  whole: boolean;
  /** The desired records that belong in this zone. */
  desiredByHost: Map<string, DesiredRecords>;
  /** The zone's entries, by host. */
  known: Map<string, Entry>;
  due: Set<string>;
}

interface DueCriteria {
  now: number;
  /** Zones last listed before this time are listed again. */
  listedSince: number;
  force: boolean;
  /** Names to read whatever the index says. */
  recheck: Name[];
  /** This invocation has planned once already, and now looks only for what has changed since. */
  isRepeat: boolean;
  /** The keys of the names whose changes are already planned, and wait to be sent. */
  queued?: ReadonlySet<string>;
}

export function isSetUpFor(index: NameIndex, { setup, zoneIds }: View): boolean {
  const indexed = index.zones.map(({ id }) => id);
  return isDeepStrictEqual(index.setup, setup) && isDeepStrictEqual(indexed, zoneIds);
}

/** Whether a view of some hosts is enough. It is not while work waits that only a view of all can do. */
export function suffices(part: View, index: NameIndex): boolean {
  const { owner } = part.setup;
  const hosts = [...(part.covers ?? [])];
  // Who uses the host that a name could be the mark of is not in view.
  const mayBeMark = index.zones.some(({ name }) => hosts.some((host) => markedHost(owner, { host, zone: name })));
  const hasOtherWork =
    index.zones.some(({ listedAt }) => listedAt === 0) ||
    index.entries.some(({ host, state }) => state === "held" || (state === "pending" && !part.covers?.has(host)));
  return isSetUpFor(index, part) && !part.isTakenOver && !index.crowded && !mayBeMark && !hasOtherWork;
}

/** The index after a change of settings. Every zone is due to be listed. Names now out of scope keep their records. */
export function setUp(index: NameIndex, view: View, zones: Zone[]): NameIndex {
  const isSameOwner = index.setup?.owner.id === view.setup.owner.id;
  const entries = index.entries.filter(
    ({ host, zoneId }) => isSameOwner && view.zoneIds.includes(zoneId) && isInScope(host, view.setup),
  );
  return {
    ...index,
    setup: view.setup,
    zones: zones.map((zone) => ({ ...zone, listedAt: 0 })),
    // Names that leave the scope must not count as a loss for the deletion guard.
    peaks: entries.length === index.entries.length ? index.peaks : undefined,
    crowded: undefined,
    entries,
  };
}

/** The zones that must be read, and which names in each. If nothing has changed, there are none. */
export function dueWork(index: NameIndex, view: View, criteria: DueCriteria): ZoneWork[] {
  const { now, listedSince, force, recheck, isRepeat, queued } = criteria;
  const entries = Map.groupBy(index.entries, ({ zoneId }) => zoneId);
  const { hold, allows } = checkDeletions(index, view.deletion, now);
  const needsAction = (entry: Entry): boolean => {
    if (entry.state === "pending") return !queued?.has(entryKey(entry));
    return isGone(entry) && (force || allows(entry) || (entry.state === "held") !== (hold !== undefined));
  };
  const workIn = (zone: Zone): ZoneWork => {
    const desiredByHost = desiredInZone(zone, index.zones, view);
    const known = new Map(entries.get(zone.id)?.map((entry) => [entry.host, entry]));
    const isDue = (entry: Entry): boolean =>
      needsAction(entry) ||
      (entry.inFlight !== undefined && !isRepeat) ||
      desiredText(entry.wish) !== desiredText(desiredByHost.get(entry.host)) ||
      isSpared(entry, view) !== (entry.spared ?? false);
    const isOld = !isRepeat && now >= zone.listedAt + intervalMs(zone, view);
    const whole = !view.covers && (zone.listedAt === 0 || zone.listedAt < listedSince || isOld);
    const due = [
      ...[...desiredByHost].filter(([host, { sets }]) => sets.length > 0 && !known.has(host)).map(([host]) => host),
      ...[...known.values()].filter((entry) => whole || isDue(entry)).map(({ host }) => host),
      ...recheck.filter(({ zoneId }) => zoneId === zone.id).map(({ host }) => host),
    ].filter(
      (host) =>
        view.covers?.has(host) !== false &&
        isInScope(host, view.setup) &&
        !exceedsCapacity(index.crowded, desiredByHost.get(host), known.get(host)),
    );
    return { zone, whole, desiredByHost, known, due: new Set(due) };
  };
  return index.zones.map(workIn).filter(({ whole, due }) => whole || due.size > 0);
}

export function isSpared({ host, wish, records, resource }: Entry, view: View): boolean {
  return !wish && records.length > 0 && (view.spares?.(host, resource, leadingTo(records)) ?? false);
}

export function desiredInZone(zone: Zone, zones: Zone[], view: View): Map<string, DesiredRecords> {
  const belongs = (host: string): boolean => isInScope(host, view.setup) && zonesFor(host, zones).includes(zone);
  return new Map([...view.desiredIn(zone.id)].filter(([host]) => belongs(host)));
}

/** The listing interval, varied by up to 10% so that a fleet's clusters do not all list at the same time. */
function intervalMs({ listedAt }: Zone, { listingSeconds }: View): number {
  return listingSeconds * (900 + (listedAt % 200));
}
