import type { VNode } from "preact";
import { count } from "../../../../../shared/runtime/phrases.ts";
import type { StatusAnswer } from "../../api.ts";
import type { Concern, Tone } from "../../concerns.ts";
import { addressOf } from "../address.ts";
import { gather, useEach } from "../data.ts";
import { useFleet } from "../fleet.ts";
import { Badge, Card, Finding, lines, Prose } from "../parts/basics.tsx";
import { Command } from "../parts/command.tsx";
import { certificateTone } from "../parts/expiry.tsx";
import { figure, Table } from "../parts/table.tsx";
import { ClusterCard, rank, type Status, verdictOf } from "./cluster-card.tsx";

type Placed = Concern & { cluster?: string; href?: string };

const MOST_CONCERNS = 30;

export function Fleet(): VNode {
  const fleet = useFleet();
  const statuses = useEach("status", fleet.clusters);
  const concerns = [...statuses.flatMap(concernsOf), ...fleet.concerns].sort((a, b) => rank(a.tone) - rank(b.tone));
  const sorted = statuses.toSorted((a, b) => rank(verdictOf(a).tone) - rank(verdictOf(b).tone));
  return (
    <>
      <Totals statuses={statuses} />
      {concerns.length > 0 && <Concerns concerns={concerns} />}
      <div class="clusters">
        {sorted.map((status) => (
          <ClusterCard key={status.cluster} status={status} />
        ))}
      </div>
      <Problems statuses={statuses} />
    </>
  );
}

function concernsOf({ cluster, data, failure }: Status): Placed[] {
  // A failure without a status is the dashboard's own, and no cluster's.
  if (failure?.status) {
    return [{ cluster, tone: "bad", text: "The cluster cannot be read", details: [failure.error], command: "doctor" }];
  }
  const certificates = (["bad", "warning"] as const).flatMap((tone) => {
    const { length } = data?.certificates?.filter((it) => certificateTone(it) === tone) ?? [];
    const text = `${count(length, "certificate")} ${tone === "bad" ? "missing or expired" : "close to expiry"}`;
    return length > 0 ? { tone, text, href: addressOf("/certificates", { cluster }) } : [];
  });
  return [...(data?.concerns ?? []), ...certificates].map((concern) => ({ ...concern, cluster }));
}

function Totals({ statuses }: { statuses: Status[] }): VNode {
  const pods = gather(statuses, (data) => data.pods);
  const sum = (of: (data: StatusAnswer) => number): number =>
    statuses.reduce((total, { data }) => total + (data ? of(data) : 0), 0);
  const healthy = statuses.filter((status) => verdictOf(status).tone === "good").length;
  const serving = gather(
    statuses.filter(({ failure }) => !failure),
    (data) => data.pods.filter(({ tone }) => tone === "good"),
  ).length;
  const problems = sum((data) => data.problems.length);
  const totals: [label: string, value: number, of?: number, tone?: Tone][] = [
    [
      "Healthy clusters",
      healthy,
      statuses.length,
      statuses.some((it) => verdictOf(it).tone === "bad") ? "bad" : "good",
    ],
    ["Pods up to date", serving, pods.length],
    ["Ingresses and routes", sum((data) => data.ingresses + (data.gatewayApi?.routes ?? 0))],
    ["Problems in objects", problems, undefined, problems > 0 ? "warning" : undefined],
  ];
  const known = statuses.some(({ data }) => data);
  return (
    <dl class="totals">
      {totals.map(([label, value, of, tone]) => (
        <div key={label} class="card">
          <dt>{label}</dt>
          <dd class={known ? tone : undefined}>
            {known ? figure(value) : "–"}
            {known && of !== undefined && <small> of {figure(of)}</small>}
          </dd>
        </div>
      ))}
    </dl>
  );
}

function Concerns({ concerns }: { concerns: Placed[] }): VNode {
  const more = concerns.length - MOST_CONCERNS;
  return (
    <Card title="Needs attention" aside={<Badge tone={concerns[0]?.tone}>{concerns.length}</Badge>}>
      <ul>
        {concerns.slice(0, MOST_CONCERNS).map(({ tone, cluster, text, details, command, href }) => (
          <Finding
            key={`${cluster} ${text}`}
            tone={tone}
            aside={command && <Command args={command} cluster={cluster} />}
          >
            <strong class="where">{cluster ?? "Federation"}</strong>
            {href ? <a href={href}>{text}</a> : <Prose text={text} />}
            <small>{lines(details)}</small>
          </Finding>
        ))}
        {more > 0 && (
          <Finding tone="neutral" aside={<Command args="status" />}>
            And {more} more
          </Finding>
        )}
      </ul>
    </Card>
  );
}

function Problems({ statuses }: { statuses: Status[] }): VNode | null {
  const problems = gather(statuses, (data) => data.problems).map((problem, index) => ({ ...problem, index }));
  if (problems.length === 0) return null;
  return (
    <Card title="Problems in objects">
      <Table
        rows={problems}
        pageSize={20}
        keyOf={({ index }) => String(index)}
        columns={{
          Object: ({ cluster, object }) => (
            <>
              <a href={addressOf("/routes", { cluster, q: `${object.namespace}/${object.name}` })}>
                {object.namespace}/{object.name}
              </a>
              <small>{object.kind}</small>
            </>
          ),
          Cluster: ({ cluster }) => <span class="whole">{cluster}</span>,
          Reason: ({ reason }) => <Badge tone="warning">{reason}</Badge>,
          Problem: ({ message }) => <Prose text={message} />,
        }}
      />
    </Card>
  );
}
