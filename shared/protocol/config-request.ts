// What the command line can ask of reconcile-config, beside an ordinary run.
import * as z from "zod";
import type { Outcome } from "./outcome.ts";

export const LONGEST_PROBE_SECONDS = 50;
export const DIGEST_START = /^[\da-f]{6,64}$/;

export const configRequest = z
  .strictObject({
    pin: z.enum(["pause", "rollback", "resume"]).optional(),
    /** For a rollback: the start of a digest in the history. */
    to: z.string().regex(DIGEST_START).optional(),
    probe: z.strictObject({ waitSeconds: z.number().positive().max(LONGEST_PROBE_SECONDS) }).optional(),
  })
  .refine(({ pin, probe }) => !(pin && probe), "give either pin or probe, not both")
  .refine(({ pin, to }) => !to || pin === "rollback", "to goes only with a rollback");

/** How long the probe took to reach the published config, and each pod. A time is absent if it never arrived. */
export interface ProbeOutcome extends Outcome {
  configMs?: number;
  pods: { pod: string; ms?: number }[];
}

/** The message of the log line that holds a probe's outcome. The dashboard sends no probe, and reads these lines. */
export const PROBE_LOGGED = "Timed a probe";
