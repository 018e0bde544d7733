import { federationSettings } from "../../shared/federation/settings.ts";
import { Store } from "../../shared/federation/store.ts";
import { connect } from "../../shared/fleet/connect.ts";
import { lambda } from "../../shared/lambda/handler.ts";
import type { Run } from "../../shared/lambda/run.ts";
import { fitReport } from "../../shared/lambda/size.ts";
import { isAboutChallenges } from "../../shared/protocol/challenges.ts";
import type { Report } from "../../shared/protocol/outcome.ts";
import { confirmDrain, drainRequestOf, type FederateOutcome, setDrained } from "./drain.ts";
import { joined, reportHealth } from "./health.ts";
import type { Pass } from "./pass.ts";
import { publish } from "./publish.ts";
import { refresh } from "./refresh.ts";

const NOTHING_NEW = { summary: "Nothing federated has changed", problems: [] };

export const handler = lambda(federate);

/**
 * Refreshes the stored state, and publishes it to Route 53 and the hub. A cluster's resync checks only that cluster,
 * and publishes only if it changed. The hub's resync always publishes, and comes from AWS even if the hub is down.
 */
async function federate(run: Run): Promise<Report<FederateOutcome>> {
  const settings = federationSettings();
  if (!settings) throw new Error('Federation is off: deploy the stack with --param "hub=CLUSTER"');
  const { trigger, signal } = run;
  const cluster = trigger.cluster ?? settings.hub;
  if (isAboutChallenges(trigger)) return { dryRun: false, clusters: [] };
  // Refuses a cluster that is not in the fleet.
  await connect(cluster, signal);

  const failures: unknown[] = [];
  const pass: Pass = {
    ...settings,
    run,
    store: new Store({ signal, dryRun: trigger.dryRun }),
    checking: AbortSignal.timeout(Math.max(0, Math.floor(run.remainingMs() / 2))),
    changes: [],
    attempt: (step) => step.catch((error: unknown) => void failures.push(error)),
  };
  const isDrain = trigger.request !== undefined;
  const done = await pass.attempt(isDrain ? drain(pass, cluster) : reconcile(pass, cluster));
  if (!isDrain && !trigger.dryRun) await pass.attempt(reportHealth(pass, cluster, done !== undefined, failures));
  if (failures.length > 0) throw joined(failures);
  const { changes } = pass;
  const outcome = { ...NOTHING_NEW, ...done, changed: changes.length > 0, changes };
  run.log.info(outcome.summary, { changed: outcome.changed, problems: outcome.problems.length });
  return fitReport({ dryRun: trigger.dryRun, clusters: [{ cluster, ...outcome }] });
}

type Summary = Pick<FederateOutcome, "summary" | "problems" | "remaining">;

async function reconcile(pass: Pass, cluster: string): Promise<Summary | undefined> {
  if (!(await refresh(pass, cluster))) return undefined;
  const { summary, problems } = await publish(pass);
  return { summary, problems };
}

async function drain(pass: Pass, cluster: string): Promise<Summary> {
  const { drained } = drainRequestOf(pass.run.trigger);
  await setDrained(pass, cluster, drained);
  // The `--force` of a drain must not confirm held deletions.
  const run = { ...pass.run, trigger: { ...pass.run.trigger, force: false } };
  const { summary, problems, dns } = await publish({ ...pass, run });
  return { summary, problems, remaining: drained ? await confirmDrain(pass, cluster, dns) : undefined };
}
