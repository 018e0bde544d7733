import { isDeepStrictEqual } from "node:util";
import { isOverLimit } from "./guard.ts";
import type { Entry, ListedZone, Name, NameIndex } from "./name-index.ts";
import { isWithin, zonesFor } from "./names.ts";
import type { Wish } from "./wish.ts";

/** A complete view of what one owner is asked to do. */
export interface View {
  setup: NonNullable<NameIndex["setup"]>;
  zoneIds: string[];
  wishes: Map<string, Wish>;
  deleteLimitPercent: number;
  listingSeconds: number;
}

/** What must be read in one zone. */
export interface ZoneWork {
  zone: ListedZone;
  /** The whole zone is listed, and every name in it is planned. */
  whole: boolean;
  /** The wishes that belong in this zone. */
  wishes: Map<string, Wish>;
  due: Set<string>;
}

export interface Occasion {
  now: number;
  /** Zones last listed before this time are listed again. */
  listedSince: number;
  force: boolean;
  /** Names to read whatever the index says. */
  suspects: Name[];
}

const WISH_FIELDS = ["resource", "ttl", "sets", "setId", "weight", "addresses"];

export function isSetUpFor(index: NameIndex, { setup, zoneIds }: View): boolean {
  const indexed = index.zones.map(({ id }) => id);
  return isDeepStrictEqual(index.setup, setup) && isDeepStrictEqual(indexed, zoneIds);
}

/** The index under new settings: every zone is due to be listed, and names out of scope are forgotten, not deleted. */
export function setUp(index: NameIndex, view: View, zones: ListedZone[]): NameIndex {
  return {
    ...index,
    setup: view.setup,
    zones: zones.map((zone) => ({ ...zone, listedAt: 0 })),
    entries: index.entries.filter(({ host, zoneId }) => view.zoneIds.includes(zoneId) && isInScope(host, view)),
  };
}

export function isInScope(host: string, { setup: { domains } }: View): boolean {
  return domains.length === 0 || domains.some((domain) => isWithin(host, domain));
}

/** The zones that need Route 53, and for which names. A calm cluster has none. */
export function agendaOf(index: NameIndex, view: View, occasion: Occasion): ZoneWork[] {
  const { now, listedSince, force, suspects } = occasion;
  const wishes = wishesByZone(index.zones, view);
  const entries = Map.groupBy(index.entries, ({ zoneId }) => zoneId);
  const held = index.entries.filter(({ state, host, zoneId }) => state === "held" && !wishes.get(zoneId)?.has(host));
  const isReleased = force || !isOverLimit(held, index.heldOf ?? 0, view.deleteLimitPercent);
  const workIn = (zone: ListedZone): ZoneWork => {
    const wished = wishes.get(zone.id) ?? new Map<string, Wish>();
    const known = new Map(entries.get(zone.id)?.map((entry) => [entry.host, entry]));
    const isDue = (entry: Entry): boolean =>
      entry.state === "pending" ||
      entry.inFlight !== undefined ||
      (entry.state === "held" && isReleased) ||
      JSON.stringify(entry.wish, WISH_FIELDS) !== JSON.stringify(wished.get(entry.host), WISH_FIELDS);
    const whole = zone.listedAt < listedSince || now >= zone.listedAt + intervalMs(zone, view);
    const due = [
      ...[...wished].filter(([host, { sets }]) => sets.length > 0 && !known.has(host)).map(([host]) => host),
      ...[...known.values()].filter((entry) => whole || isDue(entry)).map(({ host }) => host),
      ...suspects.filter(({ zoneId }) => zoneId === zone.id).map(({ host }) => host),
    ].filter((host) => isInScope(host, view));
    return { zone, whole, wishes: wished, due: new Set(due) };
  };
  return index.zones.map(workIn).filter(({ whole, due }) => whole || due.size > 0);
}

function wishesByZone(zones: ListedZone[], view: View): Map<string, Map<string, Wish>> {
  const wishes = new Map(zones.map(({ id }) => [id, new Map<string, Wish>()]));
  for (const [host, wish] of view.wishes) {
    for (const { id } of isInScope(host, view) ? zonesFor(host, zones) : []) wishes.get(id)?.set(host, wish);
  }
  return wishes;
}

/** Within a tenth of the set time, so that a fleet's clusters drift apart rather than list together. */
function intervalMs({ listedAt }: ListedZone, { listingSeconds }: View): number {
  return listingSeconds * (900 + (listedAt % 200));
}
