import type { ChallengeType } from "../../../shared/protocol/document.ts";
import type { Pointing } from "./pointing.ts";

export interface Circumstances {
  host: string;
  /** The option `acmeChallenge`. */
  forced?: ChallengeType;
  /** sync-dns can write the host's challenge. */
  hasZone: boolean;
  /** Its DNS records point to other clusters too. */
  isShared: boolean;
  /** The challenge that the CA last found wrong. */
  failed?: ChallengeType;
  pointing: Pointing;
}

/** Whether the choice depends on where the host points. */
export function needsPointing(host: string, forced: ChallengeType | undefined): boolean {
  return !host.startsWith("*.") && forced !== "dns-01";
}

/** The challenges to try, the best first, or why there is none. HTTP-01 comes first where it is sure: it needs no AWS. */
export function chooseChallenges({
  host,
  forced,
  hasZone,
  isShared,
  failed,
  pointing,
}: Circumstances): ChallengeType[] | string {
  const dns = hasZone && (forced !== "http-01" || host.startsWith("*."));
  if (!needsPointing(host, forced)) {
    if (dns) return ["dns-01"];
    return "it needs the DNS-01 challenge, and is in none of the Route 53 zones that this cluster may write. Add its zone to the stack's dnsZones, check the options dnsSync, dnsZoneIds and dnsDomains, or name a Secret in spec.tls";
  }
  if (pointing.seen === "elsewhere") {
    if (dns) return ["dns-01"];
    return `it points to ${pointing.address}, where another server answers. It is ordered once its DNS points here. If the CA sees other addresses than this cluster does, set the option acmeResolvers`;
  }
  if (!dns) return ["http-01"];
  const prefersHttp = failed ? failed === "dns-01" : pointing.seen === "here" && !isShared;
  return prefersHttp ? ["http-01", "dns-01"] : ["dns-01", "http-01"];
}
