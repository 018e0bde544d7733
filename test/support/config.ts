import { CONFIG_NAME, SERVICE_NAME } from "../../shared/kube/names.ts";
import { configMaps, services } from "../../shared/kube/objects.ts";
import { listShards } from "../../shared/shards/audit.ts";
import { WRITTEN_AT } from "../../shared/shards/stored.ts";

/** The published ConfigMap, to read or delete. */
export const published = {
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { namespace: "forecaddie", name: CONFIG_NAME },
};

/** Sets the load balancer addresses in the status of Caddy's Service. */
export function setBalancer(cluster, ...ingress) {
  const key = { namespace: "forecaddie", name: SERVICE_NAME };
  return cluster.kube.patch(services, key, { status: { loadBalancer: { ingress } } }, { subresource: "status" });
}

/** Makes every shard look as if it was written long ago. */
export async function ageShards(cluster) {
  const patch = { metadata: { annotations: { [WRITTEN_AT]: new Date(Date.now() - 600_000).toISOString() } } };
  await Promise.all((await listShards(cluster)).map(({ metadata }) => cluster.kube.patch(configMaps, metadata, patch)));
}
