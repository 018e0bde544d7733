import { readCurrentSettings, type Served, type Settings } from "../../shared/installation/served.ts";
import type { Cluster } from "../../shared/kube/cluster.ts";
import { STATUS_LEASE_NAME } from "../../shared/kube/names.ts";
import type { Handler } from "../../shared/lambda/handler.ts";
import type { Run } from "../../shared/lambda/run.ts";
import { isAboutChallenges } from "../../shared/protocol/challenges.ts";
import type { ChangeDetail } from "../../shared/protocol/events.ts";
import { type Outcome, outcomeOf, type Report } from "../../shared/protocol/outcome.ts";
import type { Trigger } from "../../shared/protocol/trigger.ts";
import { reconciler } from "../../shared/reconciler/handler.ts";
import { inTurn, LEFT_TO_HOLDER } from "../../shared/reconciler/turn.ts";
import { count } from "../../shared/runtime/phrases.ts";
import { concernsGateways, concernsIngresses } from "./concerns.ts";
import { recount, syncGateways } from "./gateway/sync.ts";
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
  const { trigger } = run;
  if (isAboutChallenges(trigger)) return outcomeOf("DNS challenges concern no status");
  const rounds = await inTurn(cluster, run, STATUS_LEASE_NAME, (everything) =>
    syncBoth(cluster, run, everything ? undefined : trigger.change),
  );
  const last = rounds.at(-1);
  if (!last) return outcomeOf(LEFT_TO_HOLDER);
  const ofIngresses = rounds.flatMap(({ ingresses }) => ingresses.changes).sort();
  const ofGateways = rounds.flatMap(({ gateways }) => gateways.changes);
  if (trigger.change && last.gateways.hasListedRoutes) ofGateways.push(...(await recount(cluster, run)));
  return summarize(trigger, ofIngresses, [...new Set(ofGateways)].sort(), last.ingresses.idle);
}

interface Round {
  /** `idle` says why nothing was written, if that is not because every status is up to date. */
  ingresses: { changes: string[]; idle?: string };
  gateways: Awaited<ReturnType<typeof syncGateways>>;
}

/** With no `change`, it checks every status. */
async function syncBoth(cluster: Cluster, run: Run, change: ChangeDetail | undefined): Promise<Round> {
  const settings = await readCurrentSettings(cluster);
  const parts = [
    concernsIngresses(change) ? syncIngresses(cluster, run, settings, change) : { changes: [] },
    concernsGateways(change) ? syncGateways(cluster, run, settings, change) : { changes: [] },
  ] as const;
  // If one part fails, the other still finishes.
  await Promise.allSettled(parts);
  const [ingresses, gateways] = await Promise.all(parts);
  return { ingresses, gateways };
}

/**
 * Writes the addresses of Caddy's Service into Ingress status. A pass that writes is followed by another: an address
 * may have changed back meanwhile, and the invocation for that found nothing to write.
 */
async function syncIngresses(
  cluster: Cluster,
  { trigger }: Run,
  settings: Settings,
  change: ChangeDetail | undefined,
): Promise<Round["ingresses"]> {
  const writer = new StatusWriter(cluster);
  let idle: string | undefined;
  let known: Served | undefined;
  for (let pass = 0; pass <= PASSES; pass++) {
    const inputs = await readStatusInputs(cluster, change, settings, known);
    if (!inputs) return { changes: [], idle: "Status is switched off" };
    if (inputs.addresses.length === 0) idle = "Caddy's Service has no address yet, so statuses stay as they are";
    const writes = writer.withoutFailed(planStatus(inputs.view, inputs.addresses, fieldManagerOf(cluster.namespace)));
    if (trigger.dryRun) return { changes: writes.map(describeWrite), idle };
    if (writes.length === 0) break;
    if (pass < PASSES) known = await writer.write(inputs.view, writes);
    else writer.giveUp(writes, `still not up to date after ${PASSES} passes`);
  }
  return { changes: writer.finish(), idle };
}

function summarize({ dryRun }: Trigger, ofIngresses: string[], ofGateways: string[], idle = UP_TO_DATE): Outcome {
  const sentences = [
    ofIngresses.length > 0 &&
      `${dryRun ? "Would write" : "Wrote"} the status of ${count(ofIngresses.length, "Ingress", "Ingresses")}`,
    ofGateways.length > 0 && `${dryRun ? "Would make" : "Made"} ${count(ofGateways.length, "change")} for Gateway API`,
  ];
  return outcomeOf(sentences.filter(Boolean).join(". ") || idle, [...ofIngresses, ...ofGateways]);
}
