import type { FederationView } from "../../../shared/federation/describe.ts";
import type { DnsFault, DnsName } from "../../../shared/protocol/dns.ts";
import { count } from "../../../shared/runtime/phrases.ts";
import type { Reader } from "../target/target.ts";
import type { Finding, Link } from "./walk.ts";

export function dnsLink(target: Reader, cluster: string): Link {
  return {
    name: "dns",
    remedy: `Mend that, then run \`forecaddie invoke sync-dns --cluster ${cluster}\`.`,
    async check(): Promise<Finding> {
      const { dns = [], dnsFaults } = await target.view(cluster, { view: "status" });
      throwFaults(dnsFaults);
      return describeNames(dns);
    },
  };
}

export function federationLink({ members, records, faults }: FederationView): Link {
  return {
    name: "federation",
    remedy: "Mend that, then run `forecaddie invoke federate`.",
    async check(): Promise<Finding> {
      throwFaults(faults);
      const ready = members.filter((member) => member.ready).length;
      const detail = `${count(records.length, "record")}; ${ready} of ${count(members.length, "cluster")} ready`;
      return { detail, remedy: ready < members.length ? "See `forecaddie status`." : undefined };
    },
  };
}

function throwFaults(faults: DnsFault[] = []): void {
  if (faults.length > 0) throw new Error(faults.map(({ message }) => message).join(" "));
}

/** A blocked name concerns only its own Ingress, so it does not fail the check. */
function describeNames(names: DnsName[]): Finding {
  const blocked = names.filter(({ state }) => state === "blocked").length;
  const detail = `sync-dns follows ${count(names.length, "name")}`;
  return blocked === 0
    ? { detail }
    : { detail: `${detail}, ${blocked} of them blocked`, remedy: "See `forecaddie status`." };
}
