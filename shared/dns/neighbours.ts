import { byKey, type Entry, entryKey, type NameIndex } from "./name-index.ts";
import { FEDERATION_KEY } from "./table.ts";

/** Other owners' entries, by the key of their index. Through them a cluster follows a name without calling Route 53. */
export type Neighbours = Map<string, Map<string, Entry>>;

export function neighboursOf(indexes: Iterable<[string, NameIndex]>): Neighbours {
  return new Map([...indexes].map(([key, { entries }]) => [key, byKey(entries)]));
}

/** Federation has taken the name, or whoever had it has let go. */
export function hasChangedHands(entry: Entry, neighbours: Neighbours): boolean {
  const isFederated = Boolean(neighbours.get(FEDERATION_KEY)?.get(entryKey(entry))?.records.length);
  if (isFederated && entry.holder !== FEDERATION_KEY) return true;
  return entry.holder !== undefined && !holds(entry.holder, entry, neighbours);
}

/** Says who in the fleet has a name that is not ours. */
export function withHolder(entry: Entry, neighbours: Neighbours): Entry {
  if (holds(FEDERATION_KEY, entry, neighbours)) {
    return { ...entry, state: "federated", holder: FEDERATION_KEY, detail: undefined };
  }
  if (entry.state !== "blocked") return entry;
  return { ...entry, holder: [...neighbours.keys()].find((key) => holds(key, entry, neighbours)) };
}

function holds(key: string, name: Entry, neighbours: Neighbours): boolean {
  const entry = neighbours.get(key)?.get(entryKey(name));
  return entry !== undefined && (entry.records.length > 0 || entry.state === "pending");
}
