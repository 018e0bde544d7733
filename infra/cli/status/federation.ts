import type { Fleet } from "../../../functions/inspect/fleet.ts";
import { keyOf } from "../../../shared/kube/objects.ts";
import { ago } from "../../../shared/runtime/phrases.ts";
import { dim, green, indent, red, sections, table, yellow } from "../output.ts";
import { heading } from "./cluster.ts";
import { dnsSummary, faultLines } from "./dns.ts";

type Federation = NonNullable<Fleet["federation"]>;

export const RECORD_STATES = {
  served: "",
  unserved: "no cluster serves its hosts and lets them be published",
  frozen: "its clusters have dnsSync off, so its DNS stays as it is",
  waiting: "waits for an address",
  stranded: "none of its clusters is ready, so its DNS stays as it is",
};

/** A drained cluster may be down for maintenance, so its state does not count. */
export function federationIsWell({ members, faults = [] }: Federation): boolean {
  return faults.length === 0 && members.every(({ ready, reason, drained }) => drained || (ready && !reason));
}

export function federationLines(federation: Federation): string[] {
  const { hub, members, records, dns, faults } = federation;
  const memberRows = members.map(({ cluster, ready, since, reason = "", drained }) => [
    cluster,
    `${ready ? green("ready") : red("not ready")}${drained ? `, ${yellow("drained")}` : ""}`,
    dim(`changed ${ago(since)}`),
    red(reason),
  ]);
  return [
    heading("Federation", federationIsWell(federation)),
    ...sections({
      Hub: [hub],
      Faults: faultLines(faults),
      Members: table(memberRows),
      Records: records.length > 0 ? records.flatMap(recordLines) : ["none"],
      DNS: dnsSummary(dns),
    }),
  ];
}

function recordLines(record: Federation["records"][number]): string[] {
  const rows = record.clusters.map(({ cluster, addresses, weight }) => [
    cluster,
    addresses.join(", "),
    dim(`weight ${weight}`),
  ]);
  return [
    `${keyOf(record)}: ${record.hosts.join(", ")}`,
    ...indent([...table(rows), ...(record.state === "served" ? [] : [yellow(RECORD_STATES[record.state])])]),
  ];
}
