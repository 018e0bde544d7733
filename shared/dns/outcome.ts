import { messageOf } from "../kube/errors.ts";
import type { Problem } from "../kube/problem.ts";
import type { Outcome, Run } from "../lambda/run.ts";
import type { View } from "./agenda.ts";
import { netEffect } from "./batches.ts";
import type { Converged } from "./converge.ts";
import { countHosts } from "./guard.ts";
import type { Entry, Name, NameIndex } from "./name-index.ts";
import { describeZone } from "./names.ts";
import { type DnsRecord, describeRecord } from "./records.ts";
import type { Demand } from "./source.ts";
import type { Step } from "./steps.ts";

export const DNS_IS_OFF: Outcome = {
  changed: false,
  summary: "DNS sync is off: the stack has no dnsZones",
  changes: [],
  problems: [],
};

/** Tells people what happened, and raises the alarm for as long as deletions are held. */
export function outcomeOf(converged: Converged<View & Demand>, run: Run): Outcome {
  const { index, applied, view, isCutShort } = converged;
  const { dryRun } = run.trigger;
  const inState = (state: Entry["state"]): Entry[] => index.entries.filter((entry) => entry.state === state);
  const held = inState("held");
  if (held.length > 0 && !dryRun) run.metric("DnsDeletionsHeld", countHosts(held));
  const counts: [number, string][] = [
    [countHosts(applied), dryRun ? "to change" : "changed"],
    [countHosts(inState("pending")), "pending"],
    [countHosts(inState("blocked")), "blocked"],
    [countHosts(inState("federated")), "federated"],
    [countHosts(held), "to delete, held until --force"],
  ];
  const owned = countHosts(index.entries.filter(({ records }) => records.length > 0));
  const notes = counts.filter(([count]) => count > 0).map((count) => count.join(" "));
  if (isCutShort) notes.push("out of time, so the next invocation goes on");
  return {
    changed: applied.length > 0,
    summary: `DNS: ${[`${owned} ${owned === 1 ? "host" : "hosts"} owned`, ...notes].join(", ")}`,
    changes: [
      ...applied.flatMap((step) => diffOf(step, index)),
      ...held.map((entry) => `~ ${entry.host}: its deletion is held until --force${inZone(entry, index)}`),
    ],
    problems: view ? [...view.problems, ...index.entries.flatMap((entry) => problemsOf(entry, view, index))] : [],
  };
}

export function throwFailures({ failures }: Converged<View>): void {
  if (failures.length > 0) throw new Error(failures.map(messageOf).join("; "), { cause: failures[0] });
}

function diffOf(step: Step, index: NameIndex): string[] {
  const { deletes, creates } = netEffect(step.plan);
  const line = (sign: string, record: DnsRecord): string =>
    `${sign} ${record.name} ${describeRecord(record)}${inZone(step, index)}`;
  return [...deletes.map((record) => line("-", record)), ...creates.map((record) => line("+", record))];
}

function problemsOf(entry: Entry, { askers }: Demand, index: NameIndex): Problem[] {
  if (!entry.detail) return [];
  const message = `Host "${entry.host}"${inZone(entry, index)} ${entry.detail}.`;
  const reason = entry.state === "blocked" ? "DnsNameBlocked" : "DnsNameIncomplete";
  return askers.get(entry.host)?.map((object) => ({ object, reason, message })) ?? [];
}

function inZone({ zoneId }: Name, { zones }: NameIndex): string {
  const zone = zones.find(({ id }) => id === zoneId);
  return zone && zones.length > 1 ? ` in zone ${describeZone(zone)}` : "";
}
