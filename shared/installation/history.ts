// The latest published configs, under one key of `forecaddie-config`. That key is written with the config itself, so it
// costs no further request and cannot disagree with it. An entry holds only the roots of its shards, and of those only
// what the next newer entry does not have.
import * as z from "zod";
import type { ConfigMap } from "../kube/objects.ts";
import type { Collection } from "../shards/encoding.ts";
import { buildMap, type MapDraft, parseRoot, type Root } from "../shards/tree.ts";

export const HISTORY_KEY = "history";
/** The published config, and the 20 before it. */
export const HISTORY_LENGTH = 21;
/** A map with one key, which holds a config's structure. It changes only with the options, or with the release. */
export const STRUCTURE: Collection<string> = { name: "structure" };
export const STRUCTURE_KEY = "json";

const VERSION = 1;

const cause = z.object({
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
  deleted: z.boolean().optional(),
});

const item = z.object({
  digest: z.string(),
  publishedAt: z.string().optional(),
  /** The objects whose changes it took in. It may be empty, as when only the options changed. */
  causes: z.array(cause),
  /** How many further objects changed. */
  moreCauses: z.int().optional(),
  /** A cause that is no object, such as `rollback` or `resume`. */
  note: z.string().optional(),
});

/** In a stored root, a number stands for the branch at that index in the next newer entry's root. */
const storedRoot = z.array(z.unknown());
const stored = z.object({
  version: z.literal(VERSION),
  entries: z.array(item.extend({ format: z.int(), hosts: storedRoot, structure: storedRoot })),
});

export type Cause = z.infer<typeof cause>;
export type HistoryItem = z.infer<typeof item>;

export interface HistoryEntry extends HistoryItem {
  format: number;
  hosts: Root;
  structure: Root;
}

export function structureOf(json: string): MapDraft {
  return buildMap(STRUCTURE, [[STRUCTURE_KEY, json]]);
}

/** `entries` is newest first. The oldest are dropped. */
export function encodeHistory(entries: HistoryEntry[]): string {
  const shorten = (root: Root, newer: Root = []): unknown[] => {
    const places = new Map(newer.map(({ prefix, digests }, index) => [`${prefix} ${digests}`, index]));
    return root.map((branch) => places.get(`${branch.prefix} ${branch.digests}`) ?? branch);
  };
  const kept = entries.slice(0, HISTORY_LENGTH).map((entry, index) => ({
    ...entry,
    hosts: shorten(entry.hosts, entries[index - 1]?.hosts),
    structure: shorten(entry.structure, entries[index - 1]?.structure),
  }));
  return JSON.stringify({ version: VERSION, entries: kept });
}

/** Newest first. A history that is damaged, or of a later version, is empty: it must never stop a change. */
export function decodeHistory(manifest: ConfigMap | undefined): HistoryEntry[] {
  const restore = (root: unknown[], newer: Root = []): Root =>
    parseRoot(root.map((branch) => (typeof branch === "number" ? newer[branch] : branch)));
  const entries: HistoryEntry[] = [];
  try {
    for (const { hosts, structure, ...rest } of stored.parse(JSON.parse(manifest?.data?.[HISTORY_KEY] ?? "")).entries) {
      const newer = entries.at(-1);
      entries.push({ ...rest, hosts: restore(hosts, newer?.hosts), structure: restore(structure, newer?.structure) });
    }
    return entries;
  } catch {
    return [];
  }
}
