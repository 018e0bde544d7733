import type { VNode } from "preact";
import { count } from "../../../../../shared/runtime/phrases.ts";
import type { StatusAnswer } from "../../api.ts";
import type { Tone } from "../../concerns.ts";
import { addressOf } from "../address.ts";
import { type ClusterReading, isAwaited } from "../data.ts";
import { useFleet } from "../fleet.ts";
import { Ago, Badge, Card, Facts, lines, shortDigest } from "../parts/basics.tsx";
import { Loading } from "../parts/states.tsx";

export type Status = ClusterReading<StatusAnswer>;

const BY_URGENCY: Tone[] = ["bad", "warning", "neutral", "good"];
const MOST_PODS = 5;

export const rank = (tone: Tone): number => BY_URGENCY.indexOf(tone);

export function verdictOf({ data, failure }: Status): { tone: Tone; text: string } {
  if (failure) return failure.status ? { tone: "bad", text: "unreachable" } : { tone: "neutral", text: "unknown" };
  if (!data) return { tone: "neutral", text: "reading…" };
  return data.well ? { tone: "good", text: "healthy" } : { tone: "bad", text: "needs attention" };
}

export function ClusterCard({ status }: { status: Status }): VNode {
  const { cluster, data, failure, at } = status;
  const { federation } = useFleet();
  const { tone, text } = verdictOf(status);
  const marks = (
    <>
      {federation?.hub === cluster && <Badge>hub</Badge>}
      {federation?.members.some((it) => it.cluster === cluster && it.drained) && <Badge tone="warning">drained</Badge>}
      <Badge tone={tone}>{text}</Badge>
    </>
  );
  return (
    <Card title={cluster} aside={marks}>
      {isAwaited(status) && <Loading />}
      {failure && (
        <p class="padded muted">
          {at ? (
            <>
              As it was <Ago time={new Date(at).toISOString()} />:
            </>
          ) : (
            failure.error
          )}
        </p>
      )}
      {data && <ClusterFacts cluster={cluster} data={data} />}
    </Card>
  );
}

function ClusterFacts({ cluster, data }: { cluster: string; data: StatusAnswer }): VNode {
  const { published, pin, pods, lastResync, ingresses, hosts, gatewayApi, health } = data;
  const facts = {
    Config: published && (
      <>
        <a href={addressOf("/history", { cluster })}>
          <code>{shortDigest(published.digest)}</code>
        </a>{" "}
        {pin && <Badge tone="warning">pinned</Badge>}
        {published.publishedAt && (
          <small>
            published <Ago time={published.publishedAt} />
          </small>
        )}
      </>
    ),
    Pods: pods.length > 0 ? <Pods pods={pods} /> : "none",
    Serves: (
      <a href={addressOf("/routes", { cluster })}>
        <p>
          {count(ingresses, "Ingress", "Ingresses")} on {count(hosts, "host")}
        </p>
        {!!gatewayApi?.gateways.length &&
          `${count(gatewayApi.routes, "route")} on ${count(gatewayApi.gateways.length, "Gateway")}`}
      </a>
    ),
    Address: lines(health?.address.summary),
    Resync: lastResync ? <Ago time={lastResync} /> : lastResync === null ? "none lately" : "unknown",
  };
  return <Facts of={facts} />;
}

function Pods({ pods }: Pick<StatusAnswer, "pods">): VNode {
  const shown = pods.toSorted((a, b) => rank(a.tone) - rank(b.tone)).slice(0, MOST_PODS);
  return (
    <>
      {shown.map(({ pod, tone, text }) => (
        <p key={pod} class={`dotted ${tone}`} title={text}>
          {pod}
          {tone !== "good" && <small>{text}</small>}
        </p>
      ))}
      {pods.length > shown.length && <small>and {pods.length - shown.length} more</small>}
    </>
  );
}
