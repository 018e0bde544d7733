import type { VNode } from "preact";
import type { HostCertificate } from "../../../../../shared/inspect/certificates.ts";
import { count } from "../../../../../shared/runtime/phrases.ts";
import type { Tone } from "../../concerns.ts";
import { Badge } from "./basics.tsx";

const DAY_MS = 86_400_000;
const SOON_DAYS = 14;

export function daysLeft({ expiresAt }: HostCertificate): number {
  return expiresAt ? (Date.parse(expiresAt) - Date.now()) / DAY_MS : Number.POSITIVE_INFINITY;
}

export function certificateTone(certificate: HostCertificate): Tone {
  const days = daysLeft(certificate);
  if (certificate.missing || days < 0) return "bad";
  if (!certificate.expiresAt) return "neutral";
  return days < SOON_DAYS ? "warning" : "good";
}

export function describeExpiry(certificate: HostCertificate): string {
  const days = Math.floor(daysLeft(certificate));
  if (certificate.missing) return certificate.source === "acme" ? "not issued yet" : "unusable";
  if (!certificate.expiresAt) return "self-signed";
  if (days < 0) return "expired";
  return days === 0 ? "under a day left" : `${count(days, "day")} left`;
}

export function describeOrigin({ source, missing, secret }: HostCertificate): string {
  const standIn = secret ? `the default, Secret ${secret}` : "a self-signed one";
  if (missing) return `${source === "acme" ? "None from ACME yet" : "Its Secret cannot be used"}, so ${standIn}`;
  return { acme: "ACME", secret: `Secret ${secret}`, default: `No certificate of its own, so ${standIn}` }[source];
}

export function Expiry({ certificate }: { certificate: HostCertificate }): VNode {
  return <Badge tone={certificateTone(certificate)}>{describeExpiry(certificate)}</Badge>;
}
