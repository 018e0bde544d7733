// Repairs the shards that are needed, and deletes those that are not.
//
// A writer stores its root some time after its shards, and may reuse a shard that nothing refers to. Three steps keep
// such a shard from being deleted. A writer stamps every shard that its root adds, even one that exists. A shard is kept
// until the writer that stamped it must have finished. And the deletion is refused if it was stamped again meanwhile.
import pMap from "p-map";
import { type Cluster, readConfigMap } from "../../shared/kube/cluster.ts";
import { ignoreStatus } from "../../shared/kube/errors.ts";
import { CONFIG_NAME, HOSTS_NAME, LOADED_NAME } from "../../shared/kube/names.ts";
import { type ConfigMap, configMaps, type KubeObject } from "../../shared/kube/objects.ts";
import type { Run } from "../../shared/lambda/run.ts";
import { auditShards, listShards } from "../../shared/shards/audit.ts";
import { SHARD_CONCURRENCY } from "../../shared/shards/cluster.ts";
import type { Shard } from "../../shared/shards/encoding.ts";
import { readRoot, rootKeysIn } from "../../shared/shards/roots.ts";
import { SHARD_LABEL, shardName, WRITER_LIMIT_MS, WRITTEN_AT } from "../../shared/shards/stored.ts";
import type { Root } from "../../shared/shards/tree.ts";

/** It also covers a writer's last request, which the API server ends after a minute, and clocks that differ a little. */
export const SHARD_GRACE_MS = WRITER_LIMIT_MS + 90_000;
/** With less time left than this, the remaining garbage waits for the next resync. */
const RESERVE_MS = 5000;
const HOLDERS = [CONFIG_NAME, LOADED_NAME, HOSTS_NAME];

/** `spares` are the shards of all the maps that a full listing has just given. */
export async function tendShards(cluster: Cluster, run: Run, spares: Shard[]): Promise<void> {
  // In this order, whoever stamped a shard before `now` less the grace has stored its root before the roots are read.
  const now = Date.now();
  const listed = await listShards(cluster);
  const holders = await Promise.all(HOLDERS.map((name) => readConfigMap(cluster, name)));
  const { needed, faults, repairs } = await auditShards(cluster, listed, holders.flatMap(rootsIn), spares);
  if (repairs.length > 0) run.log.warn("Repaired shards", { count: repairs.length, first: repairs[0] });
  if (faults.size > 0) run.log.warn("Cannot repair shards", { count: faults.size, first: [...faults.values()][0] });

  const garbage = listed.filter((shard) => !needed.has(shard.metadata.name) && isCollectable(shard, now));
  const collect = async ({ metadata }: KubeObject): Promise<void> => {
    if (run.remainingMs() < RESERVE_MS) return;
    const { resourceVersion } = metadata;
    await cluster.kube.delete(configMaps, metadata, { resourceVersion }).catch(ignoreStatus(409));
  };
  await pMap(garbage, collect, { concurrency: SHARD_CONCURRENCY });
}

/** A damaged root leads nowhere. It must not stop the repair and the collection of the other maps. */
function rootsIn(holder: ConfigMap | undefined): { collection: string; root: Root }[] {
  return rootKeysIn(holder).flatMap(({ key, collection }) => {
    try {
      return { collection, root: readRoot(holder, key) ?? [] };
    } catch {
      return [];
    }
  });
}

function isCollectable({ metadata: { name, labels, annotations } }: KubeObject, now: number): boolean {
  const isOurs = name.startsWith(shardName(String(labels?.[SHARD_LABEL]), ""));
  return isOurs && now - (Date.parse(annotations?.[WRITTEN_AT] ?? "") || 0) > SHARD_GRACE_MS;
}
