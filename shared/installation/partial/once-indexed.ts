// The event that wakes a function has woken reconcile-config too. Waiting for its index is cheaper than a listing.
import { type Cluster, readPublished } from "../../kube/cluster.ts";
import type { ObjectKey } from "../../kube/objects.ts";
import { pause } from "../../runtime/backoff.ts";
import { type BuildState, hasIndex, openState } from "../build-state.ts";
import type { Settings } from "../served.ts";

export const WAITS_MS = [100, 200, 400, 800, 1500];
/** For where a listing is dear. */
export const LONG_WAITS_MS = [...WAITS_MS, 3000, 4000, 5000];

/** Reads objects, or names one of them that the index does not have as it is. */
type Read<K, T> = (keys: K[], state: BuildState) => Promise<{ found: T } | { lacking: K }>;

/** What was read, with the state whose index has it. */
export type Indexed<T> = T & { state: BuildState };

/**
 * Reads the objects that an event names, together with an index that has them as they are. Returns undefined if there
 * is none soon, or if the change may concern further objects.
 */
export async function onceIndexed<K extends ObjectKey, T>(
  cluster: Cluster,
  settings: Settings,
  { keys, waitsMs }: { keys: K[]; waitsMs: number[] },
  read: Read<K, T>,
): Promise<Indexed<T> | undefined> {
  let state = settings.isIndexed ? settings.state : undefined;
  let awaited = keys.at(-1);
  for (let waits = 0; state; waits++) {
    // While the index lacks one of them, the others need not be read.
    if (!awaited || keys.length === 1 || "found" in (await read([awaited], state))) {
      const result = await read(keys, state);
      if ("found" in result) return (await mayAdmitOthers(state.ledger, keys)) ? undefined : { ...result.found, state };
      awaited = result.lacking;
    }
    if (waits === waitsMs.length) break;
    await pause(waitsMs[waits] ?? 0, cluster.kube.signal);
    const manifest = await readPublished(cluster);
    state = hasIndex(manifest) ? openState(cluster, manifest) : undefined;
  }
  return undefined;
}

/** Room in a namespace's budget goes to Ingresses that the event does not name. */
async function mayAdmitOthers(ledger: BuildState["ledger"], keys: ObjectKey[]): Promise<boolean> {
  const totals = await ledger.get([...new Set(keys.flatMap(({ namespace }) => namespace ?? []))]);
  return totals.values().some(({ tally, admittedLate }) => admittedLate || tally.waiting);
}
