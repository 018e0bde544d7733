// Of overlapping builds only one can write, and the others start over. If each read all of its objects again, they would
// slow the API server down, take longer, and so overlap more.
import type { IsAnnounced } from "../../shared/installation/partial/rebuild.ts";
import type { Cluster } from "../../shared/kube/cluster.ts";
import type { Shard } from "../../shared/shards/encoding.ts";
import { shardName } from "../../shared/shards/stored.ts";
import type { Plan, Reading } from "./plan.ts";
import { planPart, publishedBase } from "./plan-part.ts";
import { touchedSince } from "./touched-log.ts";

/**
 * Makes a small plan again, on what is published now. Its shards and owners are written, and its manifest was refused. It reads
 * again only the objects that another writer has built meanwhile, so nothing in the result is older than what it
 * replaces. Returns undefined if all of its objects must be read again.
 */
export async function replan(
  cluster: Cluster,
  reading: Reading,
  refused: Plan,
  seeds: ReadonlySet<string>,
  isAnnounced: IsAnnounced,
): Promise<Plan | undefined> {
  const base = publishedBase(reading);
  if (!base || base.basis !== refused.built.basis) return undefined;
  const known = new Map(refused.known);
  for (const key of touchedSince(refused.current, reading.current, [...known.keys()])) known.delete(key);
  const plan = await planPart(cluster, reading, base, seeds, isAnnounced, known);
  // The record of owners may be newer than those objects, so they must not change it.
  if (!plan || plan.owners) return undefined;
  const written = new Set([...(refused.written ?? []), ...(refused.revision?.shards ?? []).map(nameOf)]);
  const shards = plan.revision?.shards?.filter((shard) => !written.has(nameOf(shard)));
  return { ...plan, written, revision: plan.revision && { ...plan.revision, shards } };
}

function nameOf({ collection, digest }: Shard): string {
  return shardName(collection, digest);
}
