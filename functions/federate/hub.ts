import { isDeepStrictEqual } from "node:util";
import type { Member } from "../../shared/federation/member.ts";
import { lacksAnswer } from "../../shared/federation/placement.ts";
import { assignments, statusOf } from "../../shared/federation/plan.ts";
import { type IngressDNSRecord, ingressDnsRecords } from "../../shared/federation/record.ts";
import { RECORDS } from "../../shared/federation/store.ts";
import { connect } from "../../shared/fleet/connect.ts";
import { listClusters } from "../../shared/fleet/registry.ts";
import { readCurrentSettings } from "../../shared/installation/served.ts";
import type { Cluster } from "../../shared/kube/cluster.ts";
import { hasStatus } from "../../shared/kube/errors.ts";
import { keyOf } from "../../shared/kube/objects.ts";
import type { Problem } from "../../shared/kube/problem.ts";
import { reportProblems } from "../../shared/kube/warnings.ts";
import { type Processor, processObjects } from "../../shared/reconciler/objects-process.ts";
import { within } from "../../shared/runtime/within.ts";
import { until } from "./check.ts";
import { copyRecords } from "./copy-records.ts";
import { updateMembers } from "./members.ts";
import type { Pass } from "./pass.ts";

interface Hub extends Cluster {
  /** The namespaces that it watches for records. Empty means all. */
  namespaces: string[];
  /** How many hosts a namespace may federate. */
  budget: number;
}

const READ_MS = 10_000;
const ROUNDS = 4;

/** Updates the stored copy of the hub's records, then asks the reachable clusters about any new records and hosts. */
export async function copyFromHub(pass: Pass): Promise<void> {
  const { store } = pass;
  const hub = await openHub(pass);
  const { after = [] } = await store.update(RECORDS, async (previous) => {
    const assigned = assignments({ records: previous, members: (await store.readFleet()).members });
    const holders = new Map([...assigned].map(([host, { record }]) => [host, record.namespace]));
    const records = copyRecords(await listRecords(hub, pass), { records: previous ?? [], holders }, hub.budget);
    // On the first run, or after the table was lost, healthy clusters become ready at once, without the usual delay.
    if (!previous) {
      await updateMembers(pass, await listClusters(pass.run.signal), { delays: { availableMs: 0, unavailableMs: 0 } });
    }
    return records;
  });
  const { members } = await store.readFleet();
  const isBehind = (member: Member): boolean =>
    (member.verdict === "healthy" || member.verdict === "no-pods") &&
    after.some((record) => lacksAnswer(member, keyOf(record), record.hosts));
  const behind = [...members].flatMap(([name, member]) => (isBehind(member) ? name : []));
  await updateMembers(pass, behind);
}

/** Writes each record's status and Warnings. If `problems` is undefined, the Warnings stay as they are. */
export async function reportToHub(pass: Pass, problems: Problem[] | undefined): Promise<void> {
  const hub = await openHub(pass);
  // Another run may write an older status meanwhile, so this repeats until a round finds nothing to write.
  for (let round = 0; round < ROUNDS; round++) {
    if ((await writeStatuses(hub, pass)) === 0 || pass.run.trigger.dryRun) break;
  }
  if (!problems || pass.run.trigger.dryRun) return;
  const reporter = { component: "federate", installation: hub.namespace, namespaces: hub.namespaces };
  await reportProblems(hub.kube, reporter, problems);
}

/** Returns how many records were out of date. */
async function writeStatuses(hub: Hub, pass: Pass): Promise<number> {
  const { store, run, changes } = pass;
  const objects = await listRecords(hub, pass);
  const { records = [], members } = await store.readFleet();
  const copied = new Map(records.map((record) => [keyOf(record), record]));
  const stale = objects.filter(({ metadata, status }) => {
    const record = copied.get(keyOf(metadata));
    const wanted = record && statusOf(record, members);
    return wanted && !isDeepStrictEqual(wanted, status);
  });
  if (run.trigger.dryRun) {
    changes.push(...stale.map(({ metadata }) => `~ ${ingressDnsRecords.kind} ${keyOf(metadata)}: status`));
    return stale.length;
  }
  const processor: Processor<IngressDNSRecord> = {
    async process({ metadata }, { attempt, setStatus }): Promise<void> {
      const record = copied.get(keyOf(metadata));
      const status = record && statusOf(record, attempt === 0 ? members : (await store.readFleet()).members);
      if (!status) return;
      // A conflict is left to the next round, which handles all of them with one read of the fleet.
      await setStatus(status).catch((error: unknown) => {
        if (!hasStatus(error, 409)) throw error;
      });
    },
  };
  const tasks = stale.map((listed) => ({ key: listed.metadata, listed }));
  changes.push(...(await processObjects(hub, run, { resource: ingressDnsRecords, tasks, processor })));
  return stale.length;
}

async function openHub({ hub, run }: Pass): Promise<Hub> {
  const cluster = await connect(hub, run.signal);
  const { namespaces, options } = await within(READ_MS, run.signal, (limit) =>
    readCurrentSettings(until(cluster, limit)),
  );
  return { ...cluster, namespaces, budget: options.dnsNamesPerNamespace };
}

async function listRecords({ name, kube, namespaces }: Hub, { run }: Pass): Promise<IngressDNSRecord[]> {
  try {
    return await within(READ_MS, run.signal, (limit) => kube.until(limit).listIn(ingressDnsRecords, namespaces));
  } catch (cause) {
    if (!hasStatus(cause, 403, 404)) throw cause;
    const remedy = "install its chart with federation.hub=true";
    throw new Error(`The hub "${name}" does not let us list IngressDNSRecords: ${remedy}`, { cause });
  }
}
