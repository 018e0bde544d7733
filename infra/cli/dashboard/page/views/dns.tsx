import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { FederationView } from "../../../../../shared/federation/describe.ts";
import type { DnsFault } from "../../../../../shared/protocol/dns.ts";
import { quoted } from "../../../../../shared/runtime/phrases.ts";
import { addressOf } from "../address.ts";
import { gather, useEach, versionOf } from "../data.ts";
import { useFleet } from "../fleet.ts";
import { percent } from "../parts/backends.tsx";
import { Ago, Badge, Bar, Card, Finding, lines } from "../parts/basics.tsx";
import { Command } from "../parts/command.tsx";
import { DnsRecords, DnsState, dnsTone } from "../parts/dns-name.tsx";
import { Search, searched } from "../parts/filters.tsx";
import { Answered, Empty } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";

export function Dns(): VNode {
  const { clusters, hasDns, federation, stack } = useFleet();
  const readings = useEach("status", hasDns ? clusters : []);
  const names = useMemo(() => {
    const federated = federation?.dns.map((name) => ({ ...name, cluster: "Federation" })) ?? [];
    // A cluster lists a name that federation keeps for it, which would only repeat federation's own row.
    const own = gather(readings, ({ dns }) => dns?.filter(({ state }) => state !== "federated"));
    const all = [...federated, ...own];
    return [...all.filter((name) => dnsTone(name) !== "good"), ...all.filter((name) => dnsTone(name) === "good")];
  }, [versionOf(readings), federation]);
  if (!hasDns) {
    return (
      <Empty icon="globe" title={stack ? "This stack has no hosted zone" : "DNS is unknown without AWS"}>
        <p>With hosted zones, Forecaddie keeps each host's records, and can serve one host from several clusters.</p>
      </Empty>
    );
  }
  const hasWords = searched();
  const faults: (DnsFault & { cluster?: string })[] = [
    ...(federation?.faults ?? []),
    ...gather(readings, ({ dnsFaults }) => dnsFaults),
  ];
  return (
    <>
      <div class="toolbar">
        <Search label="Search names and addresses" />
      </div>
      {faults.length > 0 && (
        <Card title="Needs attention">
          <ul>
            {faults.map(({ cluster, message }) => (
              <Finding key={`${cluster} ${message}`} tone="bad">
                <strong class="where">{cluster ?? "Federation"}</strong>
                {lines(message.split("\n"))}
              </Finding>
            ))}
          </ul>
        </Card>
      )}
      {federation && <Members federation={federation} />}
      {federation && <Records federation={federation} />}
      <Answered readings={readings}>
        <Card title="Names">
          <Table
            rows={names.filter(({ host, records }) => hasWords([host, ...records].join(" ").toLowerCase()))}
            empty={<Empty icon="globe" title={names.length > 0 ? "No name matches" : "No name has records yet"} />}
            keyOf={({ cluster, zone, host }) => `${cluster} ${zone} ${host}`}
            columns={{
              Name: ({ host }) => <a href={addressOf("/routes", { q: host })}>{host}</a>,
              State: (name) => <DnsState name={name} />,
              "Kept by": ({ cluster }) => cluster,
              Zone: ({ zone }) => zone,
              Records: (name) => <DnsRecords name={name} />,
            }}
          />
        </Card>
      </Answered>
    </>
  );
}

function Members({ federation: { hub, members } }: { federation: FederationView }): VNode {
  return (
    <Card title="Federation">
      <Table
        rows={members}
        pageParam="members"
        empty={<Empty icon="fleet" title="No cluster has been checked yet" />}
        keyOf={({ cluster }) => cluster}
        columns={{
          Cluster: ({ cluster }) => (
            <>
              <strong>{cluster}</strong> {cluster === hub && <Badge>hub</Badge>}
            </>
          ),
          State: ({ ready, drained, reason }) => (
            <>
              <Badge tone={ready ? "good" : "bad"}>{ready ? "ready" : "not ready"}</Badge>{" "}
              {drained && <Badge tone="warning">drained</Badge>}
              <small>{reason}</small>
            </>
          ),
          Changed: ({ since }) => <Ago time={since} />,
          Command: ({ cluster, drained }) => (
            <Command args={`cluster ${drained ? "undrain" : "drain"} ${quoted(cluster)}`} />
          ),
        }}
      />
    </Card>
  );
}

function Records({ federation: { records } }: { federation: FederationView }): VNode {
  const hasWords = searched();
  const found = records.filter(({ namespace, name, hosts, clusters }) =>
    hasWords([`${namespace}/${name}`, ...hosts, ...clusters.flatMap(({ addresses }) => addresses)].join(" ")),
  );
  return (
    <Card title="Federated hosts">
      <Table
        rows={found}
        pageParam="records"
        pageSize={20}
        empty={
          <Empty icon="globe" title={records.length > 0 ? "No host matches" : "The hub has no IngressDNSRecord"} />
        }
        keyOf={({ namespace, name }) => `${namespace}/${name}`}
        columns={{
          Hosts: ({ namespace, name, hosts }) => (
            <>
              {lines(hosts)}
              <small>
                IngressDNSRecord {namespace}/{name}
              </small>
            </>
          ),
          State: ({ state }) => <Badge tone={state === "served" ? "good" : "warning"}>{state}</Badge>,
          Weights: ({ clusters }) => <Weights clusters={clusters} />,
        }}
      />
    </Card>
  );
}

function Weights({ clusters }: Pick<FederationView["records"][number], "clusters">): VNode {
  const total = clusters.reduce((sum, { weight }) => sum + weight, 0);
  // Route 53 answers with every set alike if all their weights are 0.
  const shareOf = (weight: number): number => (total > 0 ? weight / total : 1 / clusters.length);
  return (
    <>
      {clusters.map(({ cluster, weight, addresses }) => (
        <p key={cluster} class="weight">
          <span>{cluster}</span>
          <span class="share">
            <Bar part={shareOf(weight)} /> {percent(shareOf(weight))}
          </span>
          <small>
            weight {weight}, at {addresses.join(", ")}
          </small>
        </p>
      ))}
    </>
  );
}
