import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { RouteEntry, RoutesView } from "../../../../../shared/inspect/route-entry.ts";
import { compareText } from "../../../../../shared/kube/objects.ts";
import type { Tone } from "../../concerns.ts";
import { addressOf } from "../address.ts";
import { type ClusterReading, gather, useEach, versionOf } from "../data.ts";
import { useChosenClusters } from "../fleet.ts";
import { nameOf, percent, Readiness } from "../parts/backends.tsx";
import { Badge, Card, Chips } from "../parts/basics.tsx";
import { Expiry } from "../parts/expiry.tsx";
import { Choice, ClusterChoice, chosen, Search, searched } from "../parts/filters.tsx";
import { Answered, Caveat, Empty } from "../parts/states.tsx";
import { figure, Table } from "../parts/table.tsx";

interface Row {
  cluster: string;
  route: RouteEntry;
  /** What the search looks through. It starts with the host and path, so the rows are sorted by it too. */
  text: string;
}

export const STATE_TONES: Record<RouteEntry["state"], Tone> = { failing: "bad", degraded: "warning", ok: "good" };
const STATES = Object.keys(STATE_TONES);

export function Routes(): VNode {
  const readings = useEach("routes", useChosenClusters());
  const { rows, namespaces, kinds } = useMemo(() => indexOf(readings), [versionOf(readings)]);
  const [hasWords, inNamespace, ofKind, inState] = [searched(), chosen("namespace"), chosen("kind"), chosen("state")];
  const found = rows.filter(
    ({ route: { source, state }, text }) =>
      inState(state) && inNamespace(source.namespace) && ofKind(source.kind) && hasWords(text),
  );
  const empty =
    rows.length > 0 ? (
      <Empty title="No route matches">
        <a href="/routes">Clear the filters</a>
      </Empty>
    ) : (
      <Empty icon="routes" title="No route is served yet">
        <p>An Ingress or HTTPRoute of a class that Forecaddie serves will show here.</p>
      </Empty>
    );
  const total = found.length < rows.length ? `${figure(found.length)} of ${figure(rows.length)}` : figure(rows.length);
  return (
    <>
      <div class="toolbar">
        <Search label="Search hosts, paths, objects and Services" />
        <ClusterChoice />
        <Choice name="namespace" any="All namespaces" options={namespaces} />
        <Choice name="kind" any="All kinds" options={kinds} />
        <Choice name="state" any="Any state" options={STATES} />
      </div>
      <Answered readings={readings}>
        {readings.map(({ cluster, data }) => (
          <Caveat key={cluster} text={data?.caveat && `${cluster}: ${data.caveat}`} />
        ))}
        <Card title={`${total} ${rows.length === 1 ? "route" : "routes"}`}>
          <Table
            rows={found}
            keyOf={({ cluster, route }) => `${cluster} ${route.id}`}
            columns={COLUMNS}
            empty={empty}
          />
        </Card>
      </Answered>
    </>
  );
}

/** Done once for each answer, so that a keystroke only has to filter. What is unwell comes first. */
function indexOf(readings: ClusterReading<RoutesView>[]): { rows: Row[]; namespaces: string[]; kinds: string[] } {
  const rows = gather(readings, ({ routes }) => routes.map((route) => ({ route, text: textOf(route) })));
  const rank = ({ route }: Row): number => STATES.indexOf(route.state);
  rows.sort((a, b) => rank(a) - rank(b) || compareText(a.text, b.text));
  const distinct = (field: "namespace" | "kind"): string[] =>
    [...new Set(rows.map(({ route }) => route.source[field]))].sort();
  return { rows, namespaces: distinct("namespace"), kinds: distinct("kind") };
}

function textOf({ host, path, source, backends, guards, listener }: RouteEntry): string {
  const words = [host + path, `${source.namespace}/${source.name}`, ...backends.map(nameOf), ...guards];
  return [...words, listener?.gateway].join(" ").toLowerCase();
}

export function RouteName({ route }: { route: RouteEntry }): VNode {
  return (
    <>
      {route.host || <em>any host </em>}
      <span class="path">{route.path}</span>
    </>
  );
}

const COLUMNS: Record<string, (row: Row) => VNode | null | undefined> = {
  Route: ({ cluster, route }) => (
    <>
      <a href={addressOf("/routes/one", { cluster, id: route.id })}>
        <RouteName route={route} />
      </a>
      <small>{[route.pathType, ...(route.conditions ?? [])].join(", ")}</small>
    </>
  ),
  State: ({ route }) => <Badge tone={STATE_TONES[route.state]}>{route.state}</Badge>,
  Cluster: ({ cluster }) => <span class="whole">{cluster}</span>,
  Source: ({ route: { source, listener } }) => (
    <>
      {source.namespace}/{source.name}
      <small>{listener ? `${source.kind} on ${listener.gateway}:${listener.port}` : source.kind}</small>
    </>
  ),
  Backend: ({ route: { backends, answer } }) => (
    <>
      {answer}
      {backends.map((backend) => (
        <p key={nameOf(backend)}>
          <code>{nameOf(backend)}</code> {backend.share < 1 && <span class="muted">{percent(backend.share)} </span>}
          <Readiness backend={backend} />
        </p>
      ))}
    </>
  ),
  Guards: ({ route }) => <Chips items={route.guards} />,
  Certificate: ({ route: { certificate } }) => certificate && <Expiry certificate={certificate} />,
};
