import type { DnsName } from "./contract.ts";
import { describeZone } from "./names.ts";
import { FEDERATION_KEY, loadIndex, stackTable, stackZoneIds } from "./table.ts";

/** A cluster's names as its index has them, sorted by host. It does not call Route 53. */
export async function describeDns(cluster: string, signal?: AbortSignal): Promise<DnsName[]> {
  if (stackZoneIds().length === 0) return [];
  const { zones, entries } = (await loadIndex(stackTable(), cluster, signal)).index;
  const names = new Map(zones.map((zone) => [zone.id, describeZone(zone)]));
  return entries
    .filter(({ wish, records }) => wish || records.length > 0)
    .map(({ host, zoneId, state, records, detail }) => ({
      host,
      zone: names.get(zoneId) ?? zoneId,
      state,
      records,
      detail: detail && `${host} ${detail}`,
    }));
}

export function describeFederatedDns(signal?: AbortSignal): Promise<DnsName[]> {
  return describeDns(FEDERATION_KEY, signal);
}
