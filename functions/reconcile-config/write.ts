import { isDeepStrictEqual } from "node:util";
import { isStateKey } from "../../shared/installation/build-state.ts";
import { PORTS_KEY } from "../../shared/installation/gateway/port-record.ts";
import { HISTORY_KEY } from "../../shared/installation/history.ts";
import { readRecord, type StoredRecord } from "../../shared/installation/host-record.ts";
import { type Cluster, type Draft, writeIfUnchanged } from "../../shared/kube/cluster.ts";
import { CONFIG_NAME, HOSTS_NAME } from "../../shared/kube/names.ts";
import type { ConfigMap } from "../../shared/kube/objects.ts";
import type { Holding } from "../../shared/model/owners.ts";
import { wildcardOf } from "../../shared/options/addresses.ts";
import { ANNOTATIONS, encodePublished, type Packed } from "../../shared/protocol/published.ts";
import type { Trigger } from "../../shared/protocol/trigger.ts";
import { writeShards } from "../../shared/shards/cluster.ts";
import type { Shard } from "../../shared/shards/encoding.ts";
import type { Changes } from "../../shared/shards/journal.ts";
import { addToHistory, type Recorded, whyPublished } from "./history.ts";
import type { Plan } from "./plan.ts";
import { logTouched } from "./touched-log.ts";

/** A change to `forecaddie-config`. What it leaves out stays as it is. */
export interface Revision {
  content?: { config: Packed; previous?: Packed };
  /** Goes with `content`. */
  recorded?: Recorded;
  /** The index and the ledger. They outlast a rollback, so that the ledger still tells what was admitted. */
  state?: Record<string, string>;
  /** The new shards of `content` and `state`. */
  shards?: Shard[];
  /** An undefined value removes the annotation. */
  annotations: Record<string, string | undefined>;
}

/**
 * - `conflict`: another invocation wrote the manifest first. Our shards and owners are written.
 * - `contested`: another invocation gave a host or a port to someone else first.
 */
export type WriteResult = { status: "conflict" | "contested" } | { status: "written"; manifest: ConfigMap | undefined };

/**
 * Writes the manifest last. Until then nothing refers to the new shards, so a crash leaves the old config whole. And if
 * it came before the owners, a namespace could be served on a host that another can still claim.
 */
export async function applyPlan(cluster: Cluster, plan: Plan, trigger: Trigger): Promise<WriteResult> {
  const { current, revision, owners, settings } = plan;
  const recorded =
    revision?.content && addToHistory(current, { ...plan.built, digest: plan.digest }, whyPublished(plan, trigger));
  const [hasOwners] = await Promise.all([
    !owners || !settings.hostRecord || writeOwners(cluster, settings.hostRecord, owners, plan.ports),
    writeShards(cluster, revision?.shards ?? []),
    writeShards(cluster, recorded?.shards ?? []),
  ]);
  if (!hasOwners) return { status: "contested" };
  if (!revision) return { status: "written", manifest: current };
  const annotations = { ...revision.annotations, ...logTouched(current, [...plan.touched.keys()]) };
  const manifest = await writeIfUnchanged(
    cluster,
    CONFIG_NAME,
    revise(current, { ...revision, recorded, annotations }),
  );
  return manifest ? { status: "written", manifest } : { status: "conflict" };
}

/** A conflict over other hosts is retried here. Returns false if another invocation has decided one of ours otherwise. */
async function writeOwners(
  cluster: Cluster,
  read: StoredRecord,
  changes: Changes<Holding>,
  ports?: string,
): Promise<boolean> {
  const names = new Set([...changes.keys()].flatMap((host) => [host, wildcardOf(host) ?? host]));
  const tenants = (holding?: Holding): string | undefined =>
    JSON.stringify(holding, (key, value) => (key === "absentSince" ? undefined : value));
  let [stored, draft] = [read, await read.map.update(changes)];
  for (const ours = new Map(changes); ; ) {
    await writeShards(cluster, draft.shards);
    const data = { ...draft.map.data, [PORTS_KEY]: ports ?? portsIn(stored) } as Record<string, string>;
    const record = { metadata: stored.object?.metadata, data };
    if (await writeIfUnchanged(cluster, HOSTS_NAME, record)) return true;

    const latest = await readRecord(cluster);
    const lacksPorts = ports !== undefined && portsIn(latest) !== ports;
    if (lacksPorts && portsIn(latest) !== portsIn(read)) return false;
    const theirs = await stored.map.changesTo(latest.map);
    const isContested = ([host, holding]: [string, Holding | undefined]): boolean =>
      names.has(host) && (!ours.has(host) || tenants(holding) !== tenants(ours.get(host)));
    if ([...theirs].some(isContested)) return false;
    for (const host of theirs.keys()) ours.delete(host);
    if (ours.size === 0 && latest.object && !lacksPorts) return true;
    // Ours may be very many. While the shards under them stay the same, they need not be encoded again.
    const isSameRoot = isDeepStrictEqual(stored.map.journal.root, latest.map.journal.root);
    [stored, draft] = [latest, await (isSameRoot ? draft.map.update(theirs) : latest.map.update(ours))];
  }
}

function portsIn({ object }: StoredRecord): string | undefined {
  return object?.data?.[PORTS_KEY];
}

export function revise(current: ConfigMap | undefined, revision: Revision): Draft {
  const { content, recorded, state, annotations: changes } = revision;
  const stamp = recorded && { [ANNOTATIONS.publishedAt]: recorded.publishedAt };
  const history = recorded?.history && { [HISTORY_KEY]: recorded.history };
  const annotations = { ...current?.metadata.annotations, ...stamp, ...changes } as Record<string, string>;
  const entries = content && encodePublished(content.config, content.previous);
  const kept = Object.entries(current?.data ?? {}).filter(([key]) => (isStateKey(key) ? !state : !content));
  const data = { ...Object.fromEntries(kept), ...entries?.data, ...history, ...state };
  return { ...current, ...entries, data, metadata: { ...current?.metadata, annotations } };
}
