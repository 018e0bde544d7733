import type { VNode } from "preact";
import type { HistoryItem, HistoryView } from "../../../../../shared/inspect/history.ts";
import { count, quoted } from "../../../../../shared/runtime/phrases.ts";
import { addressOf, param, setFilter } from "../address.ts";
import { isAwaited, useEach, useView } from "../data.ts";
import { useFleet } from "../fleet.ts";
import { Ago, Badge, Card, shortDigest } from "../parts/basics.tsx";
import { Command } from "../parts/command.tsx";
import { Answered, Caveat, Empty, Failed, Loading } from "../parts/states.tsx";
import { Table } from "../parts/table.tsx";

const MOST_CAUSES = 3;
const CHANGES: Record<string, string> = { "+": "good", "-": "bad", "~": "warning" };

export function History(): VNode {
  const { clusters } = useFleet();
  const cluster = param("cluster") || (clusters[0] ?? "");
  const readings = useEach("history", [cluster]);
  const history = readings[0]?.data;
  return (
    <>
      <nav class="tabs" aria-label="Clusters">
        {clusters.map((name) => (
          <a key={name} href={addressOf("/history", { cluster: name })} aria-current={name === cluster}>
            {name}
          </a>
        ))}
      </nav>
      <Answered readings={readings}>
        <Caveat text={history?.caveat} />
        {history?.entries.length ? (
          <Configs cluster={cluster} history={history} />
        ) : (
          <Empty icon="clock" title="No config has been published yet" />
        )}
      </Answered>
    </>
  );
}

function Configs({ cluster, history }: { cluster: string; history: HistoryView }): VNode {
  const { entries, current, pin } = history;
  const digests = entries.map(({ digest }) => shortDigest(digest));
  const to = param("to") || (digests[0] ?? "");
  const from = param("from") || digests[digests.indexOf(to) + 1];
  // A digest can occur twice, and the config before it tells which is meant.
  const exact = digests.findIndex((digest, index) => digest === to && digests[index + 1] === from);
  const selected = exact < 0 ? digests.indexOf(to) : exact;
  const published = entries.findIndex(({ digest }) => digest === current);
  return (
    <div class="history">
      <Card title="Published configs">
        <ol class="timeline">
          {entries.map((entry, index) => (
            <li key={`${entry.digest} ${entry.publishedAt}`}>
              <a
                href={addressOf("/history", { cluster, to: digests[index], from: digests[index + 1] })}
                aria-current={index === selected}
              >
                <code>{digests[index]}</code>
                {index === published && <Badge tone={pin ? "warning" : "good"}>{pin ? "pinned" : "current"}</Badge>}
                {entry.publishedAt && <Ago time={entry.publishedAt} />}
                <small>{describeCauses(entry)}</small>
              </a>
            </li>
          ))}
        </ol>
      </Card>
      <Card
        title={`Changes in ${to}`}
        aside={
          <select
            aria-label="Compare with"
            value={from ?? ""}
            onChange={({ currentTarget }) => setFilter({ cluster, to, from: currentTarget.value })}
          >
            {!from && <option value="">Compare with…</option>}
            {[...new Set(digests)].map(
              (digest) =>
                digest !== to && (
                  <option key={digest} value={digest}>
                    since {digest}
                  </option>
                ),
            )}
          </select>
        }
      >
        {from ? (
          <Diff cluster={cluster} from={from} to={to} />
        ) : (
          <Empty icon="clock" title="No earlier config is kept" />
        )}
        <footer class="padded">
          {to === digests[published] ? (
            <>
              <small>{pin ? "To publish changes again:" : "To keep this config, and publish no change:"}</small>
              <Command args={pin ? "resume" : "pause"} cluster={cluster} />
            </>
          ) : (
            selected >= 0 && (
              <>
                <small>To go back to this config, and pin it:</small>
                <Command args={`rollback --to ${quoted(to)}`} cluster={cluster} />
              </>
            )
          )}
        </footer>
      </Card>
    </div>
  );
}

function describeCauses({ causes, moreCauses = 0, note }: HistoryItem): string {
  const named = causes
    .slice(0, MOST_CAUSES)
    .map(
      ({ kind, namespace, name, deleted }) =>
        `${kind} ${namespace ? `${namespace}/` : ""}${name}${deleted ? " (deleted)" : ""}`,
    );
  const rest = causes.length - named.length + moreCauses;
  return [note, ...named, rest > 0 && `and ${rest} more`].filter(Boolean).join(", ");
}

function Diff({ cluster, from, to }: { cluster: string; from: string; to: string }): VNode {
  const reading = useView("diff", { cluster, from, to });
  const changes = reading.data?.changes;
  return (
    <div class="diff">
      {isAwaited(reading) && <Loading />}
      <Failed title="These configs cannot be compared" reading={reading} />
      {changes && (
        <Table
          rows={changes}
          pageSize={200}
          keyOf={String}
          empty={<Empty icon="check" title="No route differs between these configs" />}
          columns={{ [count(changes.length, "change")]: (line) => <code class={CHANGES[line.charAt(0)]}>{line}</code> }}
        />
      )}
    </div>
  );
}
