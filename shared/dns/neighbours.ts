import type { Backend } from "./backend.ts";
import { byKey, type Entry, entryKey, type Name, type NameIndex } from "./name-index.ts";
import { FEDERATION_KEY, loadIndex, loadIndexes } from "./table.ts";

/** The indexes of the stack's other owners, by key. Through them an owner follows a name without calling Route 53. */
export type Neighbours = Map<string, NameIndex>;

export async function loadNeighbours(backend: Backend, own: string, signal: AbortSignal): Promise<Neighbours> {
  const all = await loadIndexes(backend.table, signal);
  all.delete(own);
  if (!backend.hasFederation) all.delete(FEDERATION_KEY);
  return all;
}

export async function loadFederation(backend: Backend, signal: AbortSignal): Promise<Neighbours> {
  if (!backend.hasFederation) return new Map();
  return new Map([[FEDERATION_KEY, (await loadIndex(backend.table, FEDERATION_KEY, signal)).index]]);
}

export function isBlocked({ state }: Entry): boolean {
  return state === "blocked";
}

/** Blocked names that someone in the fleet has written since we read them. */
export function maybeFreed(index: NameIndex, neighbours: Neighbours): Name[] {
  const blocked = byKey(index.entries.filter(isBlocked));
  return [...neighbours.values()]
    .flatMap(({ entries }) => entries)
    .filter((theirs) => blocked.has(entryKey(theirs)) && isNews(theirs, index));
}

/** A cluster's names that federation has taken or let go. It may have handed back one that we no longer ask for. */
export function movedByFederation(index: NameIndex, neighbours: Neighbours): Name[] {
  const federation = neighbours.get(FEDERATION_KEY)?.entries ?? [];
  const [held, ours] = [heldByFederation(neighbours), byKey(index.entries)];
  const matters = (theirs: Entry): boolean =>
    !theirs.wish || (ours.has(entryKey(theirs)) && ours.get(entryKey(theirs))?.state !== "federated");
  return [
    ...index.entries.filter((entry) => entry.wish && held.has(entryKey(entry)) !== (entry.state === "federated")),
    ...federation.filter((theirs) => isNews(theirs, index) && matters(theirs)),
  ];
}

/** The keys of the names that federation has, or is about to have. */
export function heldByFederation(neighbours: Neighbours): Set<string> {
  const entries = neighbours.get(FEDERATION_KEY)?.entries ?? [];
  return new Set(entries.filter(({ records, state }) => records.length > 0 || state === "pending").map(entryKey));
}

function isNews({ writtenAt = 0, inFlight = [] }: Entry, { followedAt = 0 }: NameIndex): boolean {
  const last = Math.max(writtenAt, ...inFlight);
  return last > 0 && last >= followedAt;
}
