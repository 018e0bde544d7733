// Reads the server's views, and keeps those on the screen fresh. Each reading invokes a function that reads a whole
// cluster, so nothing is asked for a view that is not shown, or while the tab is hidden.
import { useEffect, useReducer } from "preact/hooks";
import type { Answers } from "../api.ts";
import { addressOf, type Params } from "./address.ts";
import { authorization } from "./token.ts";

export interface Failure {
  error: string;
  remedy?: string;
  /** Absent if the server did not answer. */
  status?: number;
}

/** After a failure, `data` is the last good answer. With neither, the first answer is awaited. */
export interface Reading<Data> {
  data?: Data;
  /** When `data` was asked for. */
  at?: number;
  failure?: Failure;
}

export type ClusterReading<Data> = Reading<Data> & { cluster: string };

interface Entry {
  view: keyof Answers;
  reading: Reading<unknown>;
  watchers: Set<() => void>;
  busy: boolean;
  answeredAt: number;
}

const REFRESH_SECONDS: Record<keyof Answers, number> = {
  fleet: 15,
  status: 15,
  routes: 30,
  history: 30,
  explain: 30,
  doctor: 60,
  diff: 60,
};
/** A view that was left is kept this long, so that going back shows it at once. */
const KEPT_MS = 10 * 60_000;
const PATIENCE_MS = 180_000;

const entries = new Map<string, Entry>();
const shown = (): [string, Entry][] => [...entries].filter(([, { watchers }]) => watchers.size > 0);

async function ask(path: string): Promise<Reading<unknown>> {
  const at = Date.now();
  try {
    const headers = { authorization: authorization() };
    const response = await fetch(path, { headers, signal: AbortSignal.timeout(PATIENCE_MS) });
    const body = await response.json();
    return response.ok ? { data: body, at, failure: undefined } : { failure: { ...body, status: response.status } };
  } catch {
    const remedy = "Run `forecaddie dashboard` again, and open the address that it prints.";
    return { failure: { error: "The dashboard's command does not answer", remedy } };
  }
}

async function load(path: string, entry: Entry): Promise<void> {
  if (entry.busy) return;
  entry.busy = true;
  entry.reading = { ...entry.reading, ...(await ask(path)) };
  entry.busy = false;
  entry.answeredAt = Date.now();
  for (const redraw of entry.watchers) redraw();
}

function refreshDue(): void {
  if (document.hidden) return;
  for (const [path, entry] of entries) {
    const age = Date.now() - entry.answeredAt;
    if (entry.watchers.size > 0 && age >= REFRESH_SECONDS[entry.view] * 1000) void load(path, entry);
    if (entry.watchers.size === 0 && !entry.busy && age > KEPT_MS) entries.delete(path);
  }
}

export function startRefreshing(): void {
  setInterval(refreshDue, 1000);
  document.addEventListener("visibilitychange", refreshDue);
}

export async function refreshNow(): Promise<void> {
  await Promise.all(shown().map(([path, entry]) => load(path, entry)));
}

/** When the oldest data on the screen was read. What cannot be read says its own age, and counts only if all is so. */
export function oldestShown(): number | undefined {
  const readings = shown().map(([, { reading }]) => reading);
  const fresh = readings.filter(({ failure }) => !failure);
  const times = (fresh.length > 0 ? fresh : readings).flatMap(({ at }) => at ?? []);
  return times.length > 0 ? Math.min(...times) : undefined;
}

function useReadings<View extends keyof Answers>(view: View, queries: Params[]): Reading<Answers[View]>[] {
  const paths = queries.map((query) => addressOf(`/api/${view}`, query));
  const [, dispatch] = useReducer<number, void>((turn) => turn + 1, 0);
  useEffect(() => {
    const redraw = (): void => dispatch();
    const own = paths.map((path) => {
      const entry = entries.get(path) ?? { view, reading: {}, watchers: new Set(), busy: false, answeredAt: 0 };
      entries.set(path, entry);
      entry.watchers.add(redraw);
      return entry;
    });
    // An answer may have come between the drawing and this effect.
    redraw();
    refreshDue();
    return () => {
      for (const { watchers } of own) watchers.delete(redraw);
    };
  }, [paths.join()]);
  return paths.map((path) => (entries.get(path)?.reading ?? {}) as Reading<Answers[View]>);
}

export function useView<View extends keyof Answers>(view: View, query: Params = {}): Reading<Answers[View]> {
  return useReadings(view, [query])[0] ?? {};
}

/** A view of each of these clusters. */
export function useEach<View extends keyof Answers>(
  view: View,
  clusters: string[],
  query: Params = {},
): ClusterReading<Answers[View]>[] {
  const queries = clusters.map((cluster) => ({ cluster, ...query }));
  return useReadings(view, queries).map((reading, index) => ({ ...reading, cluster: clusters[index] ?? "" }));
}

export const isAwaited = ({ data, failure }: Reading<unknown>): boolean => !data && !failure;

/** The items of every cluster that has answered, each with its cluster's name. */
export function gather<Data, Item>(
  readings: ClusterReading<Data>[],
  itemsOf: (data: Data) => Item[] | undefined,
): (Item & { cluster: string })[] {
  return readings.flatMap(({ cluster, data }) => ((data && itemsOf(data)) ?? []).map((item) => ({ ...item, cluster })));
}

/** Changes when any of the readings gets new data. For the dependencies of `useMemo`. */
export function versionOf(readings: ClusterReading<unknown>[]): string {
  return readings.map(({ cluster, at }) => `${cluster} ${at}`).join();
}
