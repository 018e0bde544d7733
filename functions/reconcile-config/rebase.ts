// A large build takes seconds, so under steady small changes its write would always be refused. Instead of starting
// over, it takes in what the others have published meanwhile, which is as quick as their own changes were.

import { isDeepStrictEqual } from "node:util";
import { basisOf, LEDGER } from "../../shared/installation/build-state.ts";
import { INDEX, indexKey, isKind } from "../../shared/installation/partial/index-entry.ts";
import type { IsAnnounced } from "../../shared/installation/partial/rebuild.ts";
import type { Cluster } from "../../shared/kube/cluster.ts";
import { HOSTS, pinOf } from "../../shared/protocol/published.ts";
import { openMap, readShards } from "../../shared/shards/cluster.ts";
import type { Shard } from "../../shared/shards/encoding.ts";
import type { Root } from "../../shared/shards/tree.ts";
import { type Plan, type Reading, touchedBetween } from "./plan.ts";
import { planPart } from "./plan-part.ts";
import { touchedSince } from "./touched-log.ts";

/**
 * `refused` is a plan whose shards and owners are written, and whose manifest is not. Each object that another writer
 * has built since that plan's reading is read again, so nothing in the result is older than what it replaces. Returns
 * undefined if the plan is of no more use.
 */
export async function rebase(cluster: Cluster, reading: Reading, refused: Plan): Promise<Plan | undefined> {
  const { settings, current } = reading;
  const { state, basis } = refused.built;
  if (!state || basis !== basisOf(settings.options, settings.wanted) || pinOf(current)) return undefined;
  // Without an index for what was published, there is no telling what it was built from.
  if (!settings.isIndexed && !isDeepStrictEqual(current?.data, refused.current?.data)) return undefined;
  if (!settings.hostRecord?.object) return undefined;

  const theirs = await refused.settings.state.index.changesTo(settings.state.index);
  const seeds = new Set([...theirs.keys()].filter((key) => !isKind("namespace", key) && !isKind("configMap", key)));
  for (const key of touchedSince(refused.current, current, [...refused.touched.keys()])) seeds.add(key);
  // Its record of an absent owner is written, and with no grace period that host is free now.
  for (const [host, holding] of refused.owners ?? []) if (holding?.absentSince) seeds.add(indexKey("host", host));
  const isTheirs: IsAnnounced = (key, { digest }) => theirs.has(key) && theirs.get(key)?.digest === digest;
  const plan = await planPart(cluster, reading, { ...refused.built, state }, seeds, isTheirs);
  if (!plan?.revision || (await isPublished(plan))) return plan && { ...plan, revision: undefined, touched: new Map() };
  const shards = [...(plan.revision.shards ?? []), ...(await orphansIn(cluster, plan, refused))];
  // Whatever we now read of their objects replaces what they read, so it needs a second look too.
  const touched = new Map([
    ...refused.touched,
    ...touchedBetween(new Map(), plan.read ?? new Map(), seeds),
    ...plan.touched,
  ]);
  return { ...plan, revision: { ...plan.revision, shards }, touched };
}

/** The others may have published all of our changes. The maps then hold the same, though they may store it differently. */
async function isPublished({ revision, built: { state }, settings }: Plan): Promise<boolean> {
  const hasUnwrittenState = revision?.shards?.some(({ collection }) => collection !== HOSTS.name);
  if (revision?.content || hasUnwrittenState || !state || !settings.isIndexed) return false;
  const { index, ledger } = settings.state;
  const changes = await Promise.all([index.changesTo(state.index), ledger.changesTo(state.ledger)]);
  return changes.every(({ size }) => size === 0);
}

/**
 * The shards that the refused plan shares with the config that it was built on, but not with the published one. Nothing
 * refers to them, so they must be written again, or they could be collected.
 */
async function orphansIn(cluster: Cluster, plan: Plan, refused: Plan): Promise<Shard[]> {
  const { hosts, state } = refused.built;
  const rootsOf = ({ published, settings }: Reading): Root[] => [
    published?.hosts ?? [],
    settings.state.index.journal.root,
    settings.state.ledger.journal.root,
  ];
  const ours = [hosts, state?.index.journal.root, state?.ledger.journal.root];
  const found = [HOSTS, INDEX, LEDGER].map(async ({ name }, at) => {
    const [old, latest, built] = [rootsOf(refused)[at], rootsOf(plan)[at], ours[at]];
    const digests = (root: Root = []): Promise<Set<string>> => openMap(cluster, { name }, root).digests();
    if (isDeepStrictEqual(old, latest)) return [];
    const dropped = (await digests(old)).difference(await digests(latest));
    return readShards(cluster, name, dropped.intersection(await digests(built)));
  });
  return (await Promise.all(found)).flat();
}
