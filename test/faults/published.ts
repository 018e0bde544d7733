// The published config as a whole: a manifest, and the shards that it names.
import { openState } from "../../shared/installation/build-state.ts";
import { type Cluster, readPublished } from "../../shared/kube/cluster.ts";
import { type ConfigMap, configMaps } from "../../shared/kube/objects.ts";
import { encodePublished, HOSTS, pack, tryDecodePublished } from "../../shared/protocol/published.ts";
import { openMap, writeShards } from "../../shared/shards/cluster.ts";
import { changesBetween } from "../../shared/shards/journal.ts";
import { ShardedMap } from "../../shared/shards/map.ts";
import { decodeShard, ifDamaged, readerOf, shardName } from "../../shared/shards/stored.ts";
import { buildMap } from "../../shared/shards/tree.ts";
import type { Fault, Target } from "./faults.ts";

/** A manifest's config with its hosts, or undefined if any of it is missing or damaged now. Nothing is cached. */
export async function readWhole({ kube, namespace }: Cluster, manifest: ConfigMap | undefined) {
  const published = tryDecodePublished(manifest);
  if (!published) return undefined;
  const reader = readerOf(HOSTS, async (name) => decodeShard(name, await kube.get(configMaps, { namespace, name })));
  const entries = await new ShardedMap(HOSTS, published.hosts, reader).all().catch(ifDamaged(undefined));
  return entries && { ...published, entries };
}

/** Runs a whole build, and describes the hosts and the entries of the index and the ledger that it changes. */
export async function repairsBy(cluster): Promise<string[]> {
  const read = async () => {
    const manifest = await readPublished(cluster);
    const { index, ledger } = openState(cluster, manifest);
    const hosts = (await readWhole(cluster, manifest))?.entries ?? new Map();
    return { hosts, index: await index.all(), ledger: await ledger.all() };
  };
  const before = await read();
  await cluster.invoke("reconcile-config");
  return Object.entries(await read()).flatMap(([name, after]) =>
    [...changesBetween(before[name], after)].map(
      ([key, right]) => `  ${name}, ${key}: ${JSON.stringify(before[name].get(key))}; right: ${JSON.stringify(right)}`,
    ),
  );
}

/** `tamper` gets the fault's target, the manifest's key, and the whole config. */
function tampering(tamper): Fault {
  return {
    weight: 2,
    tampers: true,
    stepsLeft: 0,
    async begin(target: Target) {
      const manifest = await readPublished(target.cluster);
      const config = await readWhole(target.cluster, manifest);
      if (config) await tamper(target, manifest.metadata, config);
    },
  };
}

export const deleted = tampering(({ cluster }, key) => cluster.kube.delete(configMaps, key));

export const corrupted = tampering(({ cluster }, key, { body }) =>
  cluster.kube.patch(configMaps, key, { binaryData: { "config.json.gz": body.slice(0, 40) } }),
);

export const inUnknownFormat = tampering(({ cluster }, key) =>
  cluster.kube.patch(configMaps, key, { data: { "config.format": "99" } }),
);

/** Renames some hosts, and stores the result as a function would. */
export const editedByHand = tampering(async ({ cluster, disown }, key, { json, format, entries }) => {
  const rename = ([host, entry]) => [host.replace(/^([abc][12]|still1)\./, "handmade$&"), entry];
  const { root, shards } = buildMap(HOSTS, [...entries].map(rename));
  const packed = pack(json, format, root);
  disown(packed.digest);
  await writeShards(cluster, shards);
  await cluster.kube.patch(configMaps, key, encodePublished(packed));
});

export const shardDamaged = tampering(async ({ cluster, random, damage }, { namespace }, { hosts }) => {
  const name = shardName(HOSTS.name, random.pick([...(await openMap(cluster, HOSTS, hosts).digests())]));
  damage();
  if (random.strikes(0.5)) await cluster.kube.delete(configMaps, { namespace, name });
  else await cluster.kube.patch(configMaps, { namespace, name }, { binaryData: { "shard.gz": btoa("damaged") } });
});
