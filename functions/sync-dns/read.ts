import { readCurrentSettings, readServed, type Settings } from "../../shared/installation/served.ts";
import type { Cluster } from "../../shared/kube/cluster.ts";
import type { Run } from "../../shared/lambda/run.ts";
import { NO_OWNERS } from "../../shared/model/owners.ts";
import type { ClusterInputs } from "../../shared/translate/ingress/dns/requests.ts";

/** While `dnsSync` is off, only a dry run needs the Ingresses. */
export async function readForDns(cluster: Cluster, { trigger }: Run): Promise<Settings & ClusterInputs> {
  const settings = await readCurrentSettings(cluster);
  if (!settings.options.dnsSync && !trigger.dryRun) return { ...settings, served: [], owners: NO_OWNERS };
  return readServed(cluster, settings);
}
