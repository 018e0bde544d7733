import * as z from "zod";
import { PROBE_LOGGED } from "../../../shared/protocol/config-request.ts";
import type { Context } from "../context.ts";
import type { Probe } from "../doctor/probe.ts";
import { readLatestLines } from "./latest-lines.ts";

const PROBE_WINDOW_MINUTES = 60;

const probeLine = z.object({
  cluster: z.string(),
  waitSeconds: z.number(),
  configMs: z.number().optional(),
  pods: z.array(z.object({ pod: z.string(), ms: z.number().optional() })),
});

/** The last probe that `doctor` sent through each cluster, within the window. */
export async function readLastProbes(context: Context): Promise<Map<string, Probe>> {
  const lines = await readLatestLines(context, PROBE_LOGGED, PROBE_WINDOW_MINUTES, probeLine);
  return new Map(lines.map(({ cluster, loggedAt, ...probe }) => [cluster, { ...probe, sentAt: loggedAt }]));
}
