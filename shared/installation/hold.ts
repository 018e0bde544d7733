// A typo in the option `classNames` or `watchNamespaces` could take a whole cluster's hosts offline. So each published
// config records its selection, and a new selection that drops over half of the hosts is held until it is confirmed.
import { hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { compareText, type Ingress } from "../kube/objects.ts";
import type { JournaledMap } from "../shards/journal.ts";
import { ifDamaged } from "../shards/stored.ts";
import { type Selection, type ServedIngress, select } from "../translate/ingress/selection.ts";
import { CLUSTER, countOf, type IndexEntry, indexKey, nameIn } from "./partial/index-entry.ts";

/** With more namespaces than this, the counts are left out. An object's annotations may only take 256 KiB. */
const COUNTED_NAMESPACES = 1000;

const storedSchema = z.object({
  classes: z.array(z.string()),
  nginxClasses: z.array(z.string()),
  nginxLegacyClass: z.string().optional(),
  namespaces: z.array(z.string()),
  /** The number of served hosts in each namespace. In format 2 the index has them instead. */
  hosts: z.record(z.string(), z.number()).optional(),
});

/** What a published config records of the selection that it was made with. */
export type StoredSelection = z.infer<typeof storedSchema>;

export function encodeSelection(selection: Selection, served?: ServedIngress[]): string {
  if (!served) return JSON.stringify(selection);
  const counts = [...Map.groupBy(served, ({ ingress }) => ingress.metadata.namespace ?? "")]
    .map(([namespace, members]) => [namespace, hostsOf(members).size] as const)
    .sort(([a], [b]) => compareText(a, b));
  const hosts = counts.length <= COUNTED_NAMESPACES ? Object.fromEntries(counts) : undefined;
  return JSON.stringify({ ...selection, hosts } satisfies StoredSelection);
}

/** Undefined if the annotation is missing or damaged. No change is held then. */
export function decodeSelection(text = ""): StoredSelection | undefined {
  try {
    return storedSchema.parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** Adds the counts that `formerSelection` needs, from the index. All other namespaces count as one. */
export async function withCounts(
  stored: StoredSelection,
  wanted: Selection,
  index: JournaledMap<IndexEntry>,
): Promise<StoredSelection> {
  if (stored.hosts || wanted.namespaces.length === 0 || isDeepStrictEqual(stored.namespaces, wanted.namespaces)) {
    return stored;
  }
  const keys = wanted.namespaces.map((name) => indexKey("namespace", name));
  const entries = await index.get([CLUSTER, ...keys]).catch(ifDamaged(undefined));
  if (!entries || index.sharded.size + index.journal.recent.length === 0) return stored;
  const counts = keys.map((key) => [nameIn(key), countOf(entries.get(key), "hosts")] as const);
  const others = counts.reduce((left, [, count]) => left - count, countOf(entries.get(CLUSTER), "hosts"));
  return { ...stored, hosts: Object.fromEntries([...counts, ["", others]]) };
}

/** Returns the stored selection if `wanted` differs from it, and the operator has not confirmed that. */
export function formerSelection(
  stored: StoredSelection,
  wanted: Selection,
  confirmation?: string,
): Selection | undefined {
  const { hosts, ...former } = stored;
  // The functions lose access to a namespace once it is not watched, so its hosts are counted from the annotation.
  // If no more than half of the hosts go, the new namespaces are accepted, and only the classes remain to be compared.
  if (hosts && wanted.namespaces.length > 0) {
    const sum = (names: string[]): number => names.reduce((total, name) => total + (hosts[name] ?? 0), 0);
    const all = Object.keys(hosts);
    if (sum(all.filter((name) => !wanted.namespaces.includes(name))) * 2 <= sum(all))
      former.namespaces = wanted.namespaces;
  }
  return isDeepStrictEqual(former, wanted) || confirmation === confirmationToken(former, wanted) ? undefined : former;
}

/** A change of selection that waits for confirmation. */
export interface Hold {
  hosts: number;
  dropped: number;
}

/** The token depends on both selections, so a token that is left in the options cannot confirm a later change. */
export function confirmationToken(before: Selection, after: Selection): string {
  return `drop-${hash("sha256", JSON.stringify([before, after])).slice(0, 8)}`;
}

/** Applies a change of selection. If it would drop most hosts, what it adds is served and what it drops is kept. */
export function changeSelection(
  before: Selection,
  after: Selection,
  ingresses: Ingress[],
): { served: ServedIngress[]; hold?: Hold } {
  const [was, served] = [select(before, ingresses), select(after, ingresses)];
  const hosts = hostsOf(was);
  const dropped = hosts.difference(hostsOf(served)).size;
  if (dropped * 2 <= hosts.size) return { served };
  const kept = new Set(was.map(({ ingress }) => ingress));
  return {
    served: [...was, ...served.filter(({ ingress }) => !kept.has(ingress))],
    hold: { hosts: hosts.size, dropped },
  };
}

function hostsOf(served: ServedIngress[]): Set<string> {
  return new Set(served.flatMap(({ ingress }) => ingress.spec?.rules?.map(({ host }) => host ?? "") ?? [""]));
}
