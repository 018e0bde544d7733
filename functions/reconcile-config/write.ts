import { type Cluster, readConfigMap } from "../../shared/kube/cluster.ts";
import { ignoreStatus } from "../../shared/kube/errors.ts";
import { CONFIG_NAME, HOSTS_NAME } from "../../shared/kube/names.ts";
import { type ConfigMap, configMaps } from "../../shared/kube/objects.ts";
import { ANNOTATIONS, encodePublished, type Packed } from "../../shared/protocol/published.ts";
import { writeShards } from "../../shared/shards/cluster.ts";
import type { Shard } from "../../shared/shards/encoding.ts";
import { rootKey } from "../../shared/shards/roots.ts";
import type { Root } from "../../shared/shards/tree.ts";
import { encodeRecord } from "../../shared/translate/ingress/ownership/record.ts";
import type { Plan } from "./plan.ts";

/** A change to `forecaddie-config`. What it leaves out stays as it is. */
export interface Revision {
  /** Replaces all the data, and so drops the roots that `roots` does not give again: they describe the old config. */
  content?: { config: Packed; previous?: Packed };
  /** The roots of maps that only the functions read, by collection. */
  roots?: Record<string, Root>;
  /** The new shards of `content` and `roots`. */
  shards?: Shard[];
  /** An undefined value removes the annotation. */
  annotations: Record<string, string | undefined>;
}

export interface WriteResult {
  /** `conflict` means that another invocation wrote first. */
  status: "unneeded" | "written" | "conflict";
  /** The published config as we wrote it. Absent if only the owners needed a write. */
  published?: ConfigMap;
}

/** A ConfigMap to write. Its `metadata` is that of the one that was read, and is absent if there was none. */
type Draft = Omit<ConfigMap, "metadata"> & { metadata?: Partial<ConfigMap["metadata"]> };

/**
 * Writes the manifest last. Until then nothing refers to the new shards, so a crash leaves the old config whole. And if
 * it came before the owners, a namespace could be served on a host that another can still claim.
 */
export async function applyPlan(cluster: Cluster, plan: Plan): Promise<WriteResult> {
  const { current, revision } = plan;
  const [hasOwners] = await Promise.all([writeOwners(cluster, plan), writeShards(cluster, revision?.shards ?? [])]);
  if (!hasOwners) return { status: "conflict" };
  if (!revision) return { status: plan.ownersChanged ? "written" : "unneeded" };
  const published = await writeIfUnchanged(cluster, CONFIG_NAME, revise(current, revision));
  return { status: published ? "written" : "conflict", published };
}

/** Returns false after a conflict. */
async function writeOwners(cluster: Cluster, { ownersChanged, inputs }: Plan): Promise<boolean> {
  if (!ownersChanged) return true;
  const record = { metadata: inputs.hostRecord?.object?.metadata, ...encodeRecord(inputs.owners.record) };
  return (await writeIfUnchanged(cluster, HOSTS_NAME, record)) !== undefined;
}

export function revise(current: ConfigMap | undefined, { content, roots = {}, annotations: changes }: Revision): Draft {
  const stamp = content && { [ANNOTATIONS.publishedAt]: new Date().toISOString() };
  const annotations = { ...current?.metadata.annotations, ...stamp, ...changes } as Record<string, string>;
  const entries = content && encodePublished(content.config, content.previous);
  const data = { ...(entries ?? current)?.data };
  for (const [collection, root] of Object.entries(roots)) data[rootKey(collection)] = JSON.stringify(root);
  return { ...current, ...entries, data, metadata: { ...current?.metadata, annotations } };
}

/** Reads a ConfigMap and writes what `edit` makes of it, starting over after a conflict. Undefined means no write. */
export async function updateConfigMap(
  cluster: Cluster,
  name: string,
  edit: (current: ConfigMap | undefined) => Promise<Draft | undefined> | Draft | undefined,
): Promise<void> {
  for (;;) {
    const draft = await edit(await readConfigMap(cluster, name));
    if (!draft || (await writeIfUnchanged(cluster, name, draft))) return;
  }
}

/** Returns undefined if someone has created, changed or deleted the ConfigMap since it was read. */
function writeIfUnchanged({ kube, namespace }: Cluster, name: string, draft: Draft): Promise<ConfigMap | undefined> {
  const next = { ...draft, metadata: { ...draft.metadata, namespace, name } };
  if (!draft.metadata?.resourceVersion) return kube.create(configMaps, next).catch(ignoreStatus(409));
  return kube.replace(configMaps, next).catch(ignoreStatus(404, 409));
}
