// The issuer's Warnings. Each stands for as long as its cause does.
import type { ObjectReference, Problem } from "../../../shared/kube/problem.ts";
import type { AccountRecord } from "../acme/records.ts";
import type { Settings } from "../acme/settings.ts";
import { failureOf, type HostState } from "./schedule.ts";

export interface Obstacles {
  /** Why the host's last attempt made no order. */
  postponed?: string;
  /** The account's pause, if it holds the host up. */
  paused?: AccountRecord["pause"];
}

export function warningFor(
  host: string,
  { wanted, order }: HostState,
  { postponed, paused }: Obstacles,
  settings: Settings,
): Problem | undefined {
  if (!wanted || wanted.ordered === "never") return undefined;
  // With on-demand TLS, a wildcard that cannot have a certificate is nothing unusual.
  if (postponed && !paused)
    return settings.onDemand && host.startsWith("*") ? undefined : waiting(host, wanted.object, postponed);
  const setback = failureOf(order, settings.directory) ?? (paused && { reason: paused.reason, retryAt: paused.until });
  if (!setback) return undefined;
  const message = `No certificate could be obtained for "${host}": ${setback.reason.replace(/\.$/, "")}. It is not tried again before ${timeOf(setback.retryAt)}.`;
  return { object: wanted.object, reason: "CertificateFailed", message };
}

export function waiting(host: string, object: ObjectReference, reason: string): Problem {
  return { object, reason: "CertificateWaiting", message: `No certificate is ordered for "${host}": ${reason}.` };
}

export function wildcardFull(wildcard: string, object: ObjectReference, { onDemandLimit }: Settings): Problem {
  const message = `"${wildcard}" has had its ${onDemandLimit} new names on demand for this week, so further ones get the default certificate. Raise the option onDemandLimit, or set onDemandAsk.`;
  return { object, reason: "CertificateWaiting", message };
}

export function timeOf(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+/, "");
}
