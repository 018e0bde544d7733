// The event that wakes a function has woken reconcile-config too. Waiting for its index is cheaper than a listing.
import { type Cluster, readPublished } from "../../kube/cluster.ts";
import type { ObjectKey } from "../../kube/objects.ts";
import { pause } from "../../runtime/backoff.ts";
import { type BuildState, hasIndex, openState } from "../build-state.ts";
import type { Settings } from "../served.ts";

export const WAITS_MS = [100, 200, 400, 800, 1500];
/** For where a listing is dear. Many of those at once would slow reconcile-config down further. */
export const LONG_WAITS_MS = [...WAITS_MS, 3000, 4000, 5000];

/** Calls `read` with ever newer states of the published config, until it has a result. Undefined if that is not soon. */
export async function onceIndexed<T>(
  cluster: Cluster,
  settings: Settings,
  waitsMs: number[],
  read: (state: BuildState) => Promise<T | undefined>,
): Promise<{ result: T; state: BuildState } | undefined> {
  let state = settings.isIndexed ? settings.state : undefined;
  for (let waits = 0; state; waits++) {
    const result = await read(state);
    if (result !== undefined) return { result, state };
    if (waits === waitsMs.length) break;
    await pause(waitsMs[waits] ?? 0, cluster.kube.signal);
    const manifest = await readPublished(cluster);
    state = hasIndex(manifest) ? openState(cluster, manifest) : undefined;
  }
  return undefined;
}

/** Room in a namespace's budget goes to Ingresses that the event does not name. */
export async function mayAdmitOthers(ledger: BuildState["ledger"], keys: ObjectKey[]): Promise<boolean> {
  const totals = await ledger.get([...new Set(keys.flatMap(({ namespace }) => namespace ?? []))]);
  return totals.values().some(({ tally, admittedLate }) => admittedLate || tally.waiting);
}
