import { refuseSharedOwner } from "../../shared/dns/ownership/other-owners.ts";
import { faultsOf, reportFaults, syncFailing } from "../../shared/dns/report/faults.ts";
import { DNS_IS_OFF, outcomeOf, throwFailures } from "../../shared/dns/report/outcome.ts";
import type { View } from "../../shared/dns/source.ts";
import { type DnsStack, dnsStack } from "../../shared/dns/stack.ts";
import { clearFailure, noteFailure, readFailure } from "../../shared/dns/store/failures.ts";
import type { NameIndex } from "../../shared/dns/store/name-index.ts";
import { syncRecords } from "../../shared/dns/sync/sync.ts";
import { describeZone } from "../../shared/dns/zones.ts";
import type { Cluster } from "../../shared/kube/cluster.ts";
import { messageOf } from "../../shared/kube/errors.ts";
import { configMaps } from "../../shared/kube/objects.ts";
import { referenceTo, titleOf } from "../../shared/kube/problem.ts";
import { listWarnings, reconcileWarnings } from "../../shared/kube/warnings.ts";
import type { Handler } from "../../shared/lambda/handler.ts";
import type { Run } from "../../shared/lambda/run.ts";
import { isWithin } from "../../shared/model/dns.ts";
import { isAboutChallenges } from "../../shared/protocol/challenges.ts";
import { DELETIONS_HELD, type DnsFault } from "../../shared/protocol/dns.ts";
import { type Outcome, outcomeOf as plainOutcome, type Report } from "../../shared/protocol/outcome.ts";
import { reconciler } from "../../shared/reconciler/handler.ts";
import { answerChallenges } from "./challenges.ts";
import { partReader, readForDns } from "./read.ts";
import { clusterSource } from "./source.ts";

const FAILURE_REPORTER = "sync-dns-failures";

export const handler: Handler<Report> = reconciler(async (cluster, run) => {
  const stack = dnsStack();
  if (!stack) return DNS_IS_OFF;
  const { change, dryRun } = run.trigger;
  if (isAboutChallenges(run.trigger)) return outcomeOfChallenges(await answerChallenges(stack, cluster, run));
  const records = syncDns(stack, cluster, run);
  // Challenges do not wait for a mass change of records, nor depend on its success.
  const mayConcernChallenges = !dryRun && (!change || change.kind === configMaps.kind);
  const [, challenges] = await Promise.allSettled([
    records,
    mayConcernChallenges && answerChallenges(stack, cluster, run),
  ]);
  const outcome = await records;
  if (challenges.status === "rejected") throw challenges.reason;
  return outcome;
});

function outcomeOfChallenges(changes: string[]): Outcome {
  return plainOutcome(`DNS challenges: ${changes.length} written`, changes);
}

/** Keeps Route 53 in step with one cluster's Ingresses and routes. A failure that lasts is recorded, and reported as an Event. */
async function syncDns(stack: DnsStack, cluster: Cluster, run: Run): Promise<Outcome> {
  if (run.trigger.dryRun) return (await sync(stack, cluster, run)).outcome;
  const subject = { work: "sync-dns", cluster: cluster.name } as const;
  const { outcome, hasRead } = await sync(stack, cluster, run).catch(async (error: unknown) => {
    run.metric("DnsSyncFailing", 1);
    const failure = await noteFailure(stack.table, subject, error);
    const reporting = failure && reportFaults(cluster, FAILURE_REPORTER, [syncFailing(failure)]);
    await reporting?.catch((cause: unknown) => run.log.warn(`The failure got no Event: ${messageOf(cause)}`));
    throw error;
  });
  // An invocation that did only a part of the work cannot tell whether the rest succeeds, so it clears no failure.
  if (!hasRead && (run.trigger.cause === "change" || (await readFailure(stack.table, subject, run.signal)))) {
    return outcome;
  }
  const hadFailed = hasRead && (await clearFailure(stack.table, subject, run.signal));
  // If the table itself was failing, there may be an Event with no failure item. So every resync clears the Events.
  if (hadFailed || run.trigger.cause !== "change") await reportFaults(cluster, FAILURE_REPORTER, []);
  return outcome;
}

async function sync(stack: DnsStack, cluster: Cluster, run: Run): Promise<{ outcome: Outcome; hasRead: boolean }> {
  const source = clusterSource(stack, cluster.name, () => readForDns(cluster, run), run, partReader(cluster, run));
  const startedAt = Date.now();
  const result = await syncRecords(stack, source, run);
  const { view, index } = result;
  const outcome = outcomeOf(result, run);
  if (!view) {
    throwFailures(result);
    return { outcome, hasRead: false };
  }
  const { optionsObject, options, namespaces } = view.inputs;
  const faults = faultsOf(index, `sync-dns --cluster ${cluster.name}`);
  const object = referenceTo(configMaps, optionsObject);
  const problems = [
    ...outcome.problems,
    ...[...faults, ...domainsWithoutZone(view, index)].map((it) => ({ object, ...it })),
  ];
  if (!run.trigger.dryRun) {
    // Held deletions have an alarm of their own.
    if (faults.some(({ reason }) => reason !== DELETIONS_HELD)) run.metric("DnsSyncFailing", 1);
    const reporter = { component: "sync-dns", installation: cluster.namespace, namespaces };
    const { looked } = view.inputs;
    const inView = looked && new Set([...looked, object].map(titleOf));
    const events = await listWarnings(cluster.kube, reporter, looked && [...looked, object]);
    const own = events.filter(
      ({ involvedObject: { kind = "", namespace, name = "" } }) =>
        inView?.has(titleOf({ kind, namespace, name })) !== false,
    );
    await reconcileWarnings(cluster.kube, reporter, problems, own);
  }
  throwFailures(result);
  // Two clusters that take one owner id at the same moment see each other only once both have stored their index.
  const hasListed = index.zones.some(({ listedAt }) => listedAt >= startedAt);
  const subject = { work: "sync-dns", cluster: cluster.name } as const;
  if (view.isTakenOver && (hasListed || (await readFailure(stack.table, subject, run.signal)))) {
    await refuseSharedOwner(stack, cluster.name, view, run.signal);
  }
  const preview = run.trigger.dryRun ? `. If it were on: ${outcome.summary}` : "";
  const summary = options.dnsSync ? outcome.summary : `DNS sync is off: dnsSync is false${preview}`;
  return { outcome: { ...outcome, problems, summary }, hasRead: !view.covers };
}

/** Warns of a configured domain that overlaps no zone, which is most likely a typo. */
function domainsWithoutZone({ setup }: View, { zones }: NameIndex): DnsFault[] {
  if (zones.length === 0) return [];
  return Object.entries({ dnsDomains: setup.domains, dnsExcludeDomains: setup.excluded }).flatMap(([option, domains]) =>
    domains
      .filter((domain) => !zones.some(({ name }) => isWithin(domain, name) || isWithin(name, domain)))
      .map((domain) => ({
        reason: "NoDnsZone",
        message: `Option ${option} has "${domain}", which matches none of this cluster's zones: ${zones.map(describeZone).join(", ")}.`,
      })),
  );
}
