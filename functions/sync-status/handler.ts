import { readCurrentSettings, type Served, type Settings } from "../../shared/installation/served.ts";
import type { Cluster } from "../../shared/kube/cluster.ts";
import type { Handler } from "../../shared/lambda/handler.ts";
import type { Run } from "../../shared/lambda/run.ts";
import { isAboutChallenges } from "../../shared/protocol/challenges.ts";
import { type Outcome, outcomeOf, type Report } from "../../shared/protocol/outcome.ts";
import { reconciler } from "../../shared/reconciler/handler.ts";
import { concernsGateways, concernsIngresses } from "./concerns.ts";
import { syncGateways } from "./gateway/sync.ts";
import { describeWrite, fieldManagerOf, planStatus } from "./plan.ts";
import { readStatusInputs } from "./read.ts";
import { StatusWriter } from "./write.ts";

/** Without a limit, two controllers that disagree about a status would take turns until the deadline. */
const PASSES = 6;
const UP_TO_DATE = "Every status is up to date";

export const handler: Handler<Report> = reconciler((cluster, run) =>
  syncStatus(cluster, run).catch((error: unknown) => {
    run.metric("StatusFailed", 1);
    throw error;
  }),
);

/** Writes the status of Ingresses and of Gateway API's objects. `invoke --local` calls it too. */
export async function syncStatus(cluster: Cluster, run: Run): Promise<Outcome> {
  if (isAboutChallenges(run.trigger)) return outcomeOf("DNS challenges concern no status");
  const { change, dryRun } = run.trigger;
  const settings = await readCurrentSettings(cluster);
  const parts = [
    concernsIngresses(change) ? syncIngresses(cluster, run, settings) : outcomeOf(UP_TO_DATE),
    concernsGateways(change) ? syncGateways(cluster, run, settings) : [],
  ] as const;
  // If one part fails, the other still finishes.
  await Promise.allSettled(parts);
  const [outcome, changes] = await Promise.all(parts);
  if (changes.length === 0) return outcome;
  const count = `${changes.length} ${changes.length === 1 ? "change" : "changes"}`;
  const summary = `${dryRun ? "Would make" : "Made"} ${count} for Gateway API`;
  return outcomeOf(outcome.changed ? `${outcome.summary}. ${summary}` : summary, [
    ...outcome.changes,
    ...changes.sort(),
  ]);
}

/**
 * Writes the addresses of Caddy's Service into Ingress status. A pass that writes is followed by another: an address
 * may have changed back meanwhile, and the invocation for that found nothing to write.
 */
async function syncIngresses(cluster: Cluster, { trigger }: Run, settings: Settings): Promise<Outcome> {
  const writer = new StatusWriter(cluster);
  let idle = UP_TO_DATE;
  let known: Served | undefined;
  for (let pass = 0; pass <= PASSES; pass++) {
    const inputs = await readStatusInputs(cluster, trigger.change, settings, known);
    if (!inputs) return outcomeOf("Status is switched off");
    if (inputs.addresses.length === 0) idle = "Caddy's Service has no address yet, so statuses stay as they are";
    const writes = writer.withoutFailed(planStatus(inputs.view, inputs.addresses, fieldManagerOf(cluster.namespace)));
    if (trigger.dryRun) return summarize("Would write", writes.map(describeWrite), idle);
    if (writes.length === 0) break;
    if (pass < PASSES) known = await writer.write(inputs.view, writes);
    else writer.giveUp(writes, `still not up to date after ${PASSES} passes`);
  }
  return summarize("Wrote", writer.finish(), idle);
}

function summarize(verb: string, changes: string[], idle: string): Outcome {
  const count = `${changes.length} ${changes.length === 1 ? "Ingress" : "Ingresses"}`;
  return outcomeOf(changes.length > 0 ? `${verb} the status of ${count}` : idle, changes.sort());
}
