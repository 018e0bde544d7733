// Repairs the shards that are needed, and deletes those that are not.
//
// A writer stores its root some time after its shards, and may reuse a shard that nothing refers to. Three steps keep
// such a shard from being deleted. A writer stamps every shard that its root adds, even one that exists. A shard is kept
// until the writer that stamped it must have finished. And the deletion is refused if it was stamped again meanwhile.
import pMap from "p-map";
import { decodeHistory, type HistoryEntry, STRUCTURE, structureOf } from "../../shared/installation/history.ts";
import { type Cluster, readConfigMap } from "../../shared/kube/cluster.ts";
import { ignoreStatus } from "../../shared/kube/errors.ts";
import { CONFIG_NAME, HOSTS_NAME, LOADED_NAME } from "../../shared/kube/names.ts";
import { type ConfigMap, configMaps, type KubeObject } from "../../shared/kube/objects.ts";
import type { Run } from "../../shared/lambda/run.ts";
import { HOSTS, tryDecodePublished } from "../../shared/protocol/published.ts";
import { auditShards, listShards } from "../../shared/shards/audit.ts";
import { openMap, SHARD_CONCURRENCY } from "../../shared/shards/cluster.ts";
import type { Shard } from "../../shared/shards/encoding.ts";
import { readRoot, rootKeysIn } from "../../shared/shards/roots.ts";
import { ifDamaged, SHARD_LABEL, shardName, WRITER_LIMIT_MS, WRITTEN_AT } from "../../shared/shards/stored.ts";
import type { Root } from "../../shared/shards/tree.ts";

/** It also covers a writer's last request, which the API server ends after a minute, and clocks that differ a little. */
const SHARD_GRACE_MS = WRITER_LIMIT_MS + 90_000;
/** With less time left than this, the remaining garbage waits for the next resync. */
const RESERVE_MS = 5000;
const HOLDERS = [CONFIG_NAME, LOADED_NAME, HOSTS_NAME];

/** `spares` are the shards of all the maps that a full listing has just given. */
export async function tendShards(cluster: Cluster, run: Run, spares: Shard[]): Promise<void> {
  // In this order, whoever stamped a shard before `now` less the grace has stored its root before the roots are read.
  const now = Date.now();
  const listed = await listShards(cluster);
  const holders = await Promise.all(HOLDERS.map((name) => readConfigMap(cluster, name)));
  const [history, published] = [decodeHistory(holders[0]), tryDecodePublished(holders[0])];
  // Later entries will share the newest one's structure, so it is repaired. The rest of the history is only kept.
  const roots = [...holders.flatMap(rootsIn), { collection: STRUCTURE.name, root: history[0]?.structure ?? [] }];
  const structure = published && history.length > 0 ? structureOf(published.json).shards : [];
  const { needed, faults, repairs } = await auditShards(cluster, listed, roots, [...spares, ...structure]);
  for (const entry of history) for (const name of await shardsOf(cluster, entry)) needed.add(name);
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

/** A config that has lost a directory cannot be read, so its hosts' shards need not be kept. */
async function shardsOf(cluster: Cluster, { hosts, structure }: HistoryEntry): Promise<string[]> {
  const ofHosts = await openMap(cluster, HOSTS, hosts).digests().catch(ifDamaged([]));
  return [
    ...Array.from(ofHosts, (digest) => shardName(HOSTS.name, digest)),
    ...structure.flatMap(({ digests }) => digests.map((digest) => shardName(STRUCTURE.name, digest))),
  ];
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
