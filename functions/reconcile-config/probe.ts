// A probe tests the whole path of a change, without changing the config. It is a number that only grows. It is written
// to `forecaddie-probe`, and comes back to this function through the forwarder and the bus. The function copies it to
// an annotation of `forecaddie-config`, and each sidecar copies it from there into its report.
import { readReports } from "../../shared/installation/reports.ts";
import { type Cluster, readConfigMap, readPublished, updateConfigMap } from "../../shared/kube/cluster.ts";
import { CONFIG_NAME, PROBE_NAME } from "../../shared/kube/names.ts";
import { configMaps } from "../../shared/kube/objects.ts";
import type { Run } from "../../shared/lambda/run.ts";
import { PROBE_LOGGED, type ProbeOutcome } from "../../shared/protocol/config-request.ts";
import { outcomeOf } from "../../shared/protocol/outcome.ts";
import { ANNOTATIONS } from "../../shared/protocol/published.ts";
import type { Trigger } from "../../shared/protocol/trigger.ts";
import { pause } from "../../shared/runtime/backoff.ts";
import { revise } from "./write.ts";

/** Sends a probe and times each stage. All times are taken here, so the clocks of the pods do not matter. */
export async function runProbe(cluster: Cluster, run: Run, waitSeconds: number): Promise<ProbeOutcome> {
  if (run.trigger.dryRun) return { ...outcomeOf("Would send a probe"), pods: [] };
  const outcome = await timeProbe(cluster, run, waitSeconds);
  run.log.info(PROBE_LOGGED, { waitSeconds, configMs: outcome.configMs, pods: outcome.pods });
  return outcome;
}

async function timeProbe(cluster: Cluster, run: Run, waitSeconds: number): Promise<ProbeOutcome> {
  const id = Math.max(Date.now(), (await answeredProbe(cluster)) + 1);
  const waitMs = Math.min(waitSeconds * 1000, run.remainingMs() - 2000);
  const start = performance.now();
  const elapsed = (): number => Math.round(performance.now() - start);
  const until = async (arrived: () => Promise<boolean>): Promise<boolean> => {
    while (!(await arrived())) {
      if (elapsed() > waitMs) return false;
      // Keeps the timing within 5%, without flooding the API server during a long wait.
      await pause(Math.max(10, elapsed() / 20), run.signal);
    }
    return true;
  };

  await writeProbe(cluster, id);
  if (!(await until(async () => (await answeredProbe(cluster)) >= id))) {
    return { ...outcomeOf("The probe did not come back through the bus"), pods: [] };
  }
  const configMs = elapsed();
  let pods: ProbeOutcome["pods"] = [];
  const complete = await until(async () => {
    const earlier = new Map(pods.map(({ pod, ms }) => [pod, ms]));
    pods = (await readReports(cluster, { leaving: false })).map(({ pod, probe }) => ({
      pod,
      ms: earlier.get(pod) ?? (Number(probe) >= id ? elapsed() : undefined),
    }));
    return pods.every(({ ms }) => ms !== undefined);
  });
  const summary = complete ? `The probe went round in ${elapsed()} ms` : "The probe did not reach every pod";
  return { ...outcomeOf(summary), configMs, pods };
}

/** Copies the probe to the config, on the probe's own event only. Doing it on a resync would hide a dead forwarder. */
export async function answerProbe(cluster: Cluster, { change }: Trigger): Promise<void> {
  if (change?.kind !== configMaps.kind) return;
  if (!change.objects.some(({ namespace, name }) => name === PROBE_NAME && namespace === cluster.namespace)) return;
  await updateConfigMap(cluster, CONFIG_NAME, async (config) => {
    const id = (await readConfigMap(cluster, PROBE_NAME))?.data?.id;
    if (!config || !id || config.metadata.annotations?.[ANNOTATIONS.probe] === id) return undefined;
    return revise(config, { annotations: { [ANNOTATIONS.probe]: id } });
  });
}

async function answeredProbe(cluster: Cluster): Promise<number> {
  const config = await readPublished(cluster, { metadataOnly: true });
  return parseId(config?.metadata.annotations?.[ANNOTATIONS.probe]);
}

/** Never lowers the number, so that two probes at once are both answered. */
function writeProbe(cluster: Cluster, id: number): Promise<void> {
  return updateConfigMap(cluster, PROBE_NAME, (current) => {
    return { ...current, data: { id: String(Math.max(id, parseId(current?.data?.id) + 1)) } };
  });
}

function parseId(text: string | undefined): number {
  return Number.isSafeInteger(Number(text) + 1) ? Number(text) : 0;
}
