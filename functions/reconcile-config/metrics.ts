// The metrics that each resync records, on which the stack's alarms are based.
import { type CaddyPod, isServing, judgeCaddyPods } from "../../shared/installation/health/caddy-pods.ts";
import { STARTUP_MS, since } from "../../shared/installation/health/pod.ts";
import { readPodSnapshot } from "../../shared/installation/health/snapshot.ts";
import { describeOutage } from "../../shared/installation/health/workloads.ts";
import { type Cluster, readConfigMap } from "../../shared/kube/cluster.ts";
import { LOADED_NAME, OPTIONS_NAME } from "../../shared/kube/names.ts";
import type { ConfigMap } from "../../shared/kube/objects.ts";
import type { Run } from "../../shared/lambda/run.ts";
import { decodePublished, pinOf, publishedAtOf } from "../../shared/protocol/published.ts";
import type { Plan } from "./plan.ts";

/** Loading takes a second or so. A pod that has not loaded a config this old is stuck. */
const BEHIND_AFTER_MS = 30_000;

/** Judges Caddy's pods as `forecaddie status` does, and records `NoPodServing` if none serves. */
export async function checkPods(cluster: Cluster, run: Run): Promise<CaddyPod[]> {
  const pods = judgeCaddyPods(await readPodSnapshot(cluster));
  if (!pods.some(isServing) && !(await isFirstStart(cluster))) {
    run.log.warn(describeOutage(pods));
    run.metric("NoPodServing", 1);
  }
  return pods;
}

export function recordResync(run: Run, { current, hold }: Plan, pods: CaddyPod[]): void {
  if (pinOf(current)) run.metric("ConfigPinned", 1);
  if (hold) run.metric("SelectionHeld", 1);
  const behind = current ? podsBehind(current, pods) : [];
  if (behind.length > 0) {
    run.log.warn("Pods are behind the published config", { pods: behind });
    run.metric("PodsBehind", behind.length);
  }
  run.metric("ResyncSucceeded", 1);
}

function podsBehind(config: ConfigMap, pods: CaddyPod[]): CaddyPod[] {
  const { digest } = decodePublished(config);
  const overdue = since(publishedAtOf(config), Date.now()) > BEHIND_AFTER_MS;
  const reporting = pods.filter(({ renewedAt, state }) => renewedAt && state !== "leaving");
  return reporting.filter((pod) => pod.digest !== digest && (overdue || pod.error || pod.stale));
}

/** The chart was installed moments ago, and no Caddy has accepted a config yet. */
async function isFirstStart(cluster: Cluster): Promise<boolean> {
  const read = (name: string) => readConfigMap(cluster, name, { metadataOnly: true });
  const [options, loaded] = await Promise.all([read(OPTIONS_NAME), read(LOADED_NAME)]);
  return !loaded && since(options?.metadata.creationTimestamp, Date.now()) < STARTUP_MS;
}
