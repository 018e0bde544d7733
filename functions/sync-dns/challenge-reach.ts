// For which hosts a cluster may have DNS-01 challenges written.
import type { NameIndex } from "../../shared/dns/store/name-index.ts";
import { type Zone, zonesFor } from "../../shared/dns/zones.ts";
import { readCertificateSources } from "../../shared/installation/stored-config.ts";
import type { Cluster } from "../../shared/kube/cluster.ts";
import { isInScope, type Scope } from "../../shared/model/dns.ts";
import { usesAcme } from "../../shared/options/acme.ts";
import { isLetsEncrypt } from "../../shared/options/acme-defaults.ts";
import type { Options } from "../../shared/options/options.ts";
import { type ChallengeRequest, challengeName } from "../../shared/protocol/challenges.ts";

export interface Reach {
  zones: Zone[];
  scope: Scope;
  /** The hosts whose records point to other clusters too. */
  shared: string[];
}

/** So that the list fits its ConfigMap. A host that is left out gets DNS-01 once HTTP-01 has failed. */
const SHARED_CHARACTERS = 400_000;

export function reachOf(zones: Zone[], { entries }: NameIndex, options: Options): Reach {
  const { dnsZoneIds, dnsDomains: domains, dnsExcludeDomains: excluded, acmeCA } = options;
  // With `dnsSync` off the cluster is to leave Route 53 alone, unless the operator asks for this challenge by name.
  const mayWrite = usesAcme(options) && (options.dnsSync || options.acmeChallenge === "dns-01");
  const isUsed = ({ id }: Zone): boolean => mayWrite && (dnsZoneIds.length === 0 || dnsZoneIds.includes(id));
  const isVisible = (zone: Zone): boolean => !zone.private || !isLetsEncrypt(acmeCA);
  const shared = entries.filter(({ state, wish }) => state === "federated" || wish?.sets.some(({ setId }) => setId));
  let room = SHARED_CHARACTERS;
  const fits = (host: string): boolean => {
    room -= host.length + 3;
    return room >= 0;
  };
  const hosts = [...new Set(shared.map(({ host }) => host))].sort().filter(fits);
  return {
    zones: zones.filter((zone) => isUsed(zone) && isVisible(zone)),
    scope: { domains, excluded },
    shared: hosts,
  };
}

export function zonesOf(host: string, { zones, scope }: Reach): Zone[] {
  return isInScope(host, scope) ? zonesFor(challengeName(host), zones) : [];
}

/** By host. The sidecar's word does not count: the published config must give the host a certificate by ACME. */
export async function whyRefused(
  cluster: Cluster,
  requests: ChallengeRequest[],
  reach: Reach,
): Promise<Map<string, string>> {
  const hosts = requests.map(({ host }) => host);
  const refusals = new Map<string, string>();
  if (hosts.length === 0) return refusals;
  const sources = await readCertificateSources(cluster, hosts);
  for (const host of hosts) {
    const { source, guest } = sources.get(host) ?? {};
    if (source !== "acme" || guest)
      refusals.set(host, "this cluster does not serve the host with a certificate from ACME");
    else if (zonesOf(host, reach).length === 0) refusals.set(host, "the host is in none of this cluster's zones");
  }
  return refusals;
}
