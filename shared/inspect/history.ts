// The views `history` and `diff`, and the search for a config that `rollback --to` shares with them.
import {
  decodeHistory,
  type HistoryEntry,
  type HistoryItem,
  STRUCTURE,
  STRUCTURE_KEY,
} from "../installation/history.ts";
import { readConfig } from "../installation/stored-config.ts";
import { type Cluster, readPublished } from "../kube/cluster.ts";
import type { ConfigMap } from "../kube/objects.ts";
import type { Config } from "../protocol/hosts.ts";
import {
  type Pin,
  type Published,
  pack,
  pinOf,
  publishedAtOf,
  shortDigest,
  storedEntries,
  tryDecodePublished,
} from "../protocol/published.ts";
import { openMap } from "../shards/cluster.ts";
import { ShardError } from "../shards/stored.ts";
import { describeRoutes, diffRoutes } from "./route-diff.ts";

export type { HistoryItem };

export interface HistoryView {
  /** Newest first. A digest occurs again if the cluster came back to that config. */
  entries: HistoryItem[];
  /** The digest of the published config. */
  current?: string;
  pin?: Pin;
  /** Why there are fewer entries than usual. */
  caveat?: string;
}

export interface DiffView {
  /** Whole digests. */
  from: string;
  to: string;
  /** Lines that start with `+ `, `- ` or `~ `, sorted by host and path. */
  changes: string[];
}

/** A config that is in the history, or that only the manifest's own slots have. */
type Known = HistoryEntry | (HistoryItem & { published: Published });

const FORMAT_1 = "Format 1 keeps only the published config and the one before. Upgrade the cluster's chart";

export async function readHistory(cluster: Cluster): Promise<HistoryView> {
  const manifest = await readPublished(cluster);
  const { digest: current, format } = storedEntries(manifest);
  const entries = knownConfigs(manifest).map(({ digest, publishedAt, causes, moreCauses, note }) => {
    return { digest, publishedAt, causes, moreCauses, note };
  });
  return { entries, current, pin: pinOf(manifest), caveat: format === "1" ? FORMAT_1 : undefined };
}

export async function diffConfigs(cluster: Cluster, { from, to }: { from?: string; to?: string }): Promise<DiffView> {
  const known = knownConfigs(await readPublished(cluster));
  const after = find(known, to ?? known[0]?.digest ?? "");
  const before = from === undefined ? known[known.indexOf(after) + 1] : find(known, from);
  if (!before)
    throw new Error(`Config ${shortDigest(after.digest)} is the oldest that is kept, so name one to compare it with`);
  const digests = { from: before.digest, to: after.digest };
  if (before.digest === after.digest) return { ...digests, changes: [] };
  const read = async (one: Known): Promise<Config> =>
    readConfig(cluster, await restore(cluster, one)).catch(asLost(one));
  const [was, is] = await Promise.all([read(before), read(after)]);
  return { ...digests, changes: diffRoutes(describeRoutes(was), describeRoutes(is)) };
}

/** The config whose digest starts with `start`. Its hosts' shards are not checked. */
export function findConfig(cluster: Cluster, manifest: ConfigMap, start: string): Promise<Published> {
  return restore(cluster, find(knownConfigs(manifest), start));
}

/** Newest first. The history lacks the manifest's own configs if they are in format 1, or older than the history. */
function knownConfigs(manifest: ConfigMap | undefined): Known[] {
  const known: Known[] = decodeHistory(manifest);
  const [current, previous] = [tryDecodePublished(manifest), tryDecodePublished(manifest, "previous")];
  if (current && known[0]?.digest !== current.digest)
    known.unshift({ digest: current.digest, publishedAt: publishedAtOf(manifest), causes: [], published: current });
  if (previous && !known.some(({ digest }) => digest === previous.digest))
    known.push({ digest: previous.digest, causes: [], published: previous });
  return known;
}

function find(known: Known[], start: string): Known {
  const [first, ...others] = known.filter(({ digest }) => digest.startsWith(start));
  if (!first) throw new Error(`No config "${start}" is kept. \`forecaddie history\` lists those that are`);
  if (others.some(({ digest }) => digest !== first.digest)) throw new Error(`Several digests start with "${start}"`);
  return first;
}

async function restore(cluster: Cluster, known: Known): Promise<Published> {
  if ("published" in known) return known.published;
  const structure = await openMap(cluster, STRUCTURE, known.structure).all().catch(asLost(known));
  const json = structure.get(STRUCTURE_KEY) ?? "";
  const packed = pack(json, known.format, known.hosts);
  if (packed.digest !== known.digest) throw new Error(`Config ${shortDigest(known.digest)} does not match its digest`);
  return { ...packed, json };
}

function asLost({ digest }: Known): (error: unknown) => never {
  return (error) => {
    throw error instanceof ShardError ? new Error(`Config ${shortDigest(digest)} is lost: ${error.message}`) : error;
  };
}
