import { ownRegistry } from "../../shared/fleet/registry.ts";
import type { Cluster } from "../../shared/kube/cluster.ts";
import { BUILD_LEASE_NAME } from "../../shared/kube/names.ts";
import type { Handler } from "../../shared/lambda/handler.ts";
import type { Run } from "../../shared/lambda/run.ts";
import { isAboutChallenges } from "../../shared/protocol/challenges.ts";
import { configRequest } from "../../shared/protocol/config-request.ts";
import { type Outcome, outcomeOf, type Report } from "../../shared/protocol/outcome.ts";
import { parseRequest } from "../../shared/protocol/trigger.ts";
import { outcomeIfNoChart } from "../../shared/reconciler/awaited.ts";
import { reconciler } from "../../shared/reconciler/handler.ts";
import { inTurn, LEFT_TO_HOLDER } from "../../shared/reconciler/turn.ts";
import { describeOutcome } from "./changes.ts";
import { type Convergence, converge } from "./converge.ts";
import { checkPods, recordResync } from "./metrics.ts";
import { pinConfig } from "./pin.ts";
import { answerProbe, runProbe } from "./probe.ts";
import { isForUnusedServices, seedsOf } from "./seeds.ts";
import { tendShards } from "./tend.ts";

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
  const { pin, to, probe } = parseRequest(configRequest, trigger.request ?? {});
  if (probe) return runProbe(cluster, run, probe.waitSeconds);
  if (pin === "pause" || pin === "rollback") return pinConfig(cluster, pin, trigger.dryRun, to);

  if (isAboutChallenges(trigger)) return outcomeOf("DNS challenges concern no route");
  if (await isForUnusedServices(cluster, trigger)) return outcomeOf("No Ingress uses these Services");

  const isResync = trigger.cause === "resync";
  const build = (everything: boolean): Promise<Convergence> =>
    converge(cluster, run, everything ? undefined : seedsOf(trigger), pin === "resume");
  const builds = await inTurn(cluster, run, BUILD_LEASE_NAME, build).catch(async (error: unknown) => {
    // The alarm for an outage must also fire while nothing can be published, as when the options are invalid.
    if (isResync) await checkPods(cluster, run).catch(() => {});
    throw error;
  });
  const [first, last] = [builds[0], builds.at(-1)];
  if (!first || !last) return outcomeOf(LEFT_TO_HOLDER);
  const result = { ...last, before: first.before, wrote: builds.some(({ wrote }) => wrote) };
  await answerProbe(cluster, trigger);
  // The chart that first keeps a record of owners is also the first to grant the rights to shards.
  if (trigger.cause !== "change" && !trigger.dryRun && result.plan.settings.hostRecord) {
    await tendShards(cluster, run, result.whole?.shards ?? []);
  }
  if (isResync) recordResync(run, result.plan, await checkPods(cluster, run));
  return describeOutcome(cluster, result, trigger);
}
