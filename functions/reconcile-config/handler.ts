import { ownRegistry } from "../../shared/fleet/registry.ts";
import type { Cluster } from "../../shared/kube/cluster.ts";
import { reportProblems } from "../../shared/kube/warnings.ts";
import type { Handler } from "../../shared/lambda/handler.ts";
import type { Run } from "../../shared/lambda/run.ts";
import { configRequest } from "../../shared/protocol/config-request.ts";
import type { Outcome, Report } from "../../shared/protocol/outcome.ts";
import { parseRequest } from "../../shared/protocol/trigger.ts";
import { outcomeIfNoChart } from "../../shared/reconciler/awaited.ts";
import { reconciler } from "../../shared/reconciler/handler.ts";
import { WarmCache } from "./cache.ts";
import { describeOutcome } from "./changes.ts";
import { converge } from "./converge.ts";
import { checkPods, recordResync } from "./metrics.ts";
import { pinConfig } from "./pin.ts";
import { answerProbe, runProbe } from "./probe.ts";
import { tendShards } from "./tend.ts";

const cache = new WarmCache();

export const handler: Handler<Report> = reconciler(async (cluster, run) => {
  if (run.trigger.awaitsChart) {
    const waiting = await outcomeIfNoChart(cluster);
    if (waiting) return waiting;
    await ownRegistry().noteInstalled(cluster.name, run.signal);
  }
  return reconcileConfig(cluster, run);
});

/** Publishes the config for the cluster's Ingresses, and reports their problems. `invoke --local` calls it too. */
export async function reconcileConfig(cluster: Cluster, run: Run): Promise<Outcome> {
  const { trigger } = run;
  const { pin, probe } = parseRequest(configRequest, trigger.request ?? {});
  if (probe) return runProbe(cluster, run, probe.waitSeconds);
  if (pin === "pause" || pin === "rollback") return pinConfig(cluster, pin, trigger.dryRun);

  const isResync = trigger.cause === "resync";
  const result = await converge(cluster, run, cache, pin === "resume").catch(async (error: unknown) => {
    // The alarm for an outage must also fire while nothing can be published, as when the options are invalid.
    if (isResync) await checkPods(cluster, run).catch(() => {});
    throw error;
  });
  const { inputs, problems, upToDate } = result.plan;
  if (upToDate && inputs.listed && !trigger.dryRun) {
    const reporter = { component: "reconcile-config", installation: cluster.namespace, namespaces: inputs.namespaces };
    await reportProblems(cluster.kube, reporter, problems);
  }
  await answerProbe(cluster, trigger);
  // The chart that first keeps a record of owners is also the first to grant the rights to shards.
  if (trigger.cause !== "change" && !trigger.dryRun && inputs.hostRecord) {
    await tendShards(cluster, run, result.plan.draft.hosts.shards);
  }
  if (isResync) recordResync(run, result.plan, await checkPods(cluster, run));
  return describeOutcome(cluster, result, trigger);
}
