import * as z from "zod";
import { ago } from "../../../shared/runtime/phrases.ts";
import type { Context } from "../context.ts";
import { readLatestLines } from "./latest-lines.ts";

/** The same period as the resync alarm's. */
const RESYNC_OVERDUE_MS = 5 * 60_000;
const RESYNC_WINDOW_MINUTES = 15;

const metricLine = z
  .object({ ResyncSucceeded: z.unknown().nonoptional(), Cluster: z.string() })
  .transform(({ Cluster }) => ({ cluster: Cluster }));

/**
 * When each cluster's resync last succeeded, within the window. This reads reconcile-config's log for the metric
 * `ResyncSucceeded`. Storing the time in the cluster would mean a write every minute, even when nothing changes.
 */
export async function readLastResyncs(context: Context): Promise<Map<string, string>> {
  const lines = await readLatestLines(context, "ResyncSucceeded", RESYNC_WINDOW_MINUTES, metricLine);
  return new Map(lines.map(({ cluster, loggedAt }) => [cluster, loggedAt]));
}

export function isOverdue(lastResync: string | null | undefined): boolean {
  return lastResync === null || (lastResync !== undefined && Date.now() - Date.parse(lastResync) > RESYNC_OVERDUE_MS);
}

export function describeResync(lastResync: string | null): string {
  return lastResync ? `succeeded ${ago(lastResync)}` : `none succeeded in the last ${RESYNC_WINDOW_MINUTES} minutes`;
}
