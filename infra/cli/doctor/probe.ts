import type { ProbeOutcome } from "../../../shared/protocol/config-request.ts";
import { CliError, EXIT } from "../errors.ts";
import type { Target } from "../target/target.ts";

export interface Probe extends Pick<ProbeOutcome, "configMs" | "pods"> {
  waitSeconds: number;
  /** Only for an earlier probe, which was read from the log. */
  sentAt?: string;
}

/** Sends a probe through a cluster, or finds an earlier one. It gives undefined if there is none. */
export type Prober = () => Promise<Probe | undefined>;

export async function sendProbe(target: Target, cluster: string, waitSeconds: number): Promise<Probe> {
  const payload = { cluster, request: { probe: { waitSeconds } } };
  const { result, error } = await target.run<ProbeOutcome>("reconcile-config", payload);
  if (!result) {
    const remedy = "Run `forecaddie invoke reconcile-config`.";
    throw new CliError(`The probe could not be sent: ${error}`, EXIT.unwell, remedy);
  }
  return { pods: [], ...result.clusters[0], waitSeconds };
}
