// When each host needs the issuer.
import type { AcmeHost } from "../acme/certificates.ts";
import { type CertificateRecord, type Failure, type OrderRecord, WEEK_MS } from "../acme/records.ts";
import { EARLY_RETRY_MS } from "./back-off.ts";

export interface HostState {
  wanted?: AcmeHost;
  certificate?: CertificateRecord;
  order?: OrderRecord;
}

/** When the certificate must be replaced. Another CA's is served until then, and is due at once. */
function renewalTime({ wanted, certificate }: HostState, directory: string): number {
  return certificate?.directory === directory && !wanted?.unusable ? certificate.renewAt : 0;
}

/** When the host's order may start or go on. Infinity if it needs none, or waits for a handshake. */
export function orderTime(state: HostState, directory: string): number {
  const { wanted, certificate, order } = state;
  if (!wanted || wanted.ordered === "never") return Infinity;
  const needsDemand = wanted.ordered === "use" || (wanted.ordered === "first-use" && !certificate);
  if (needsDemand && !order?.demanded && !order?.open) return Infinity;
  const failure = failureOf(order, directory);
  const earlyAt = failure && awaitsPointing(failure) ? failure.at + EARLY_RETRY_MS : Infinity;
  return Math.max(renewalTime(state, directory), Math.min(failure?.retryAt ?? 0, earlyAt));
}

/** What failed at another CA does not count. */
export function failureOf(order: OrderRecord | undefined, directory: string): Failure | undefined {
  return order?.failure?.directory === directory ? order.failure : undefined;
}

/** The likely cause is that the host's DNS is not set up yet. Once it is, the rest of the back-off is skipped. */
export function awaitsPointing({ challenge, pointedHere }: Failure): boolean {
  return challenge === "http-01" && !pointedHere;
}

/** When the order's record can go. It outlasts its host, so that making an Ingress anew starts no new back-off. */
export function orderEndTime(state: HostState, directory: string, now: number): number {
  const { wanted, order } = state;
  if (!order) return Infinity;
  // The issuer ended between storing the certificate and deleting the order, or a handshake asked too late.
  if (wanted && now < renewalTime(state, directory)) return 0;
  return orderTime(state, directory) < Infinity
    ? Infinity
    : Math.max(order.updatedAt + WEEK_MS, order.failure?.retryAt ?? 0);
}

/** When the certificate's Secret must be marked as unused or as used again, or be deleted. */
export function upkeepTime({ wanted, certificate }: HostState, keepSeconds: number): number {
  if (!certificate) return Infinity;
  if (certificate.unusedSince === undefined) return wanted ? Infinity : 0;
  return wanted ? 0 : certificate.unusedSince + keepSeconds * 1000;
}
