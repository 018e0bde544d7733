// Adds each config that is published to the history, with what caused it.
import { isDeepStrictEqual } from "node:util";
import { isRouteKey } from "../../shared/installation/budget/routes.ts";
import { hasIndex } from "../../shared/installation/build-state.ts";
import {
  type Cause,
  decodeHistory,
  encodeHistory,
  type HistoryEntry,
  type HistoryItem,
  structureOf,
} from "../../shared/installation/history.ts";
import { isKind, nameIn } from "../../shared/installation/partial/index-entry.ts";
import { ROUTE_KINDS } from "../../shared/kube/gateway.ts";
import { type ConfigMap, ingresses, services } from "../../shared/kube/objects.ts";
import { type Published, pinOf, publishedAtOf, tryDecodePublished } from "../../shared/protocol/published.ts";
import type { Trigger } from "../../shared/protocol/trigger.ts";
import type { Shard } from "../../shared/shards/encoding.ts";
import type { Plan } from "./plan.ts";

export type Why = Pick<HistoryItem, "causes" | "moreCauses" | "note">;

/** A publication's entry in the history. Write its shards before the manifest. */
export interface Recorded {
  history?: string;
  publishedAt: string;
  shards: Shard[];
}

const MOST_CAUSES = 8;
const INDEXED_KINDS = [ingresses.kind, ...ROUTE_KINDS, services.kind];

/** In format 1 there is no history: a config is then up to a megabyte, and the chart allows no shards. */
export function addToHistory(manifest: ConfigMap | undefined, config: Omit<Published, "body">, why: Why): Recorded {
  const publishedAt = new Date().toISOString();
  if (config.format === 1) return { publishedAt, shards: [] };
  const entries = decodeHistory(manifest);
  const shards: Shard[] = [];
  const add = ({ digest, format, hosts, json }: typeof config, item: Omit<HistoryItem, "digest">): void => {
    const structure = structureOf(json);
    if (!isDeepStrictEqual(structure.root, entries[0]?.structure)) shards.push(...structure.shards);
    entries.unshift({ digest, ...item, format, hosts, structure: structure.root } satisfies HistoryEntry);
  };
  // The config that is being replaced may be older than the history.
  const outgoing = entries.length === 0 ? tryDecodePublished(manifest) : undefined;
  if (outgoing && outgoing.format > 1) add(outgoing, { publishedAt: publishedAtOf(manifest), causes: [] });
  add(config, { publishedAt, ...why });
  return { history: encodeHistory(entries), publishedAt, shards };
}

/** The index tells which objects have changed, even if their events were lost. Only the event knows of other kinds. */
export function whyPublished(plan: Plan, { change }: Trigger): Why {
  const { touched } = plan;
  const named = (change?.objects ?? []).map(({ namespace, name, deleted }) => {
    return { kind: String(change?.kind), namespace, name, deleted };
  });
  const changed = (isWanted: (key: string) => boolean, usualKind: string): Cause[] =>
    [...touched]
      .filter(([key]) => isWanted(key))
      .flatMap(([key, digest]) => {
        // A route's key ends in its kind.
        const [namespace, name, kind = usualKind] = nameIn(key).split("/");
        return name ? { kind, namespace, name, deleted: digest === undefined || undefined } : [];
      });
  const sources = changed((key) => isKind("ingress", key) || isRouteKey(key), ingresses.kind);
  const others = named.filter(({ kind }) => !INDEXED_KINDS.includes(kind));
  // A Service also counts as touched when a rule first names it.
  const backends = sources.length === 0 ? changed((key) => isKind("service", key), services.kind) : [];
  const found = [...others, ...sources, ...backends];
  const causes = found.length > 0 ? found : named;
  const moreCauses = causes.length > MOST_CAUSES ? causes.length - MOST_CAUSES : undefined;
  return { causes: causes.slice(0, MOST_CAUSES), moreCauses, note: noteOn(plan) };
}

function noteOn({ current, published, built }: Plan): string | undefined {
  if (!current) return "the first config";
  if (pinOf(current)) return "resume";
  if (built.basis && hasIndex(current) && !hasIndex(current, built.basis)) return "the options or the classes changed";
  if (!published) return "the config before was damaged";
  return published.json === built.json ? undefined : "the options or the release changed";
}
