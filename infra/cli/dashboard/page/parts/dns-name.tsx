import type { VNode } from "preact";
import type { DnsName } from "../../../../../shared/protocol/dns.ts";
import type { Tone } from "../../concerns.ts";
import { Badge } from "./basics.tsx";

const TONES: Partial<Record<DnsName["state"], Tone>> = {
  synced: "good",
  federated: "good",
  blocked: "bad",
  held: "bad",
};

export function dnsTone({ state }: DnsName): Tone {
  return TONES[state] ?? "warning";
}

export function DnsState({ name }: { name: DnsName }): VNode {
  return <Badge tone={dnsTone(name)}>{name.state}</Badge>;
}

export function DnsRecords({ name }: { name: DnsName }): VNode {
  return (
    <>
      {name.records.map((record) => (
        <p key={record}>
          <code>{record}</code>
        </p>
      ))}
      {name.detail && <small>{name.detail}</small>}
    </>
  );
}
