// What the functions that follow reconcile-config read for a change, instead of every Ingress.
import { type Cluster, readPublished } from "../../kube/cluster.ts";
import { type Ingress, ingresses, keyOf, type ObjectKey } from "../../kube/objects.ts";
import { wildcardOf } from "../../options/addresses.ts";
import type { ChangeDetail } from "../../protocol/events.ts";
import { pause } from "../../runtime/backoff.ts";
import type { JournaledMap } from "../../shards/journal.ts";
import { ifDamaged } from "../../shards/stored.ts";
import { attachRoutes } from "../../translate/gateway/attach.ts";
import type { Frame } from "../../translate/gateway/frame.ts";
import type { GatewayInputs } from "../../translate/gateway/inputs.ts";
import { parseIngresses } from "../../translate/ingress/parse.ts";
import { select } from "../../translate/ingress/selection.ts";
import { routeKey } from "../budget/routes.ts";
import { type BuildState, hasIndex, openState } from "../build-state.ts";
import { readHoldings } from "../host-record.ts";
import type { Settings, Stored } from "../served.ts";
import { frameDigest, keyOfRoute, linksOfRoute, routeDigests } from "./gateway-links.ts";
import { FRAME, type IndexEntry, indexKey, linkedTo, namesOf, objectsOf } from "./index-entry.ts";
import { ingressDigest, linksOf } from "./links.ts";
import { sourcesOf } from "./sources.ts";

/** The same event has woken reconcile-config. Waiting for it to decide the owners is cheaper than a listing. */
const WAITS_MS = [100, 200, 400, 800, 1500];
/** A listing of routes needs their Services too. Many of those at once would slow reconcile-config down further. */
const ROUTE_WAITS_MS = [...WAITS_MS, 3000, 4000, 5000];

/**
 * The Ingresses that an event names, and those of other namespaces that they may have let onto a host, or shut out.
 * Returns undefined if all must be listed.
 */
export async function readNeighbours(
  cluster: Cluster,
  settings: Settings,
  change: ChangeDetail | undefined,
): Promise<Ingress[] | undefined> {
  if (change?.kind !== ingresses.kind || change.overflow || settings.former) return undefined;
  const sources = sourcesOf(cluster, settings);
  if (!settings.hostRecord) return sources.ingresses(change.objects);
  const read = async (): Promise<Ingress[] | undefined> => {
    const found = await readOnceIndexed(cluster, settings, change.objects);
    const others = found && (await neighboursOf(found.index, found.named));
    if (!others || others.length > sources.limit) return undefined;
    return [...found.named, ...(await sources.ingresses(others))];
  };
  return read().catch(ifDamaged(undefined));
}

/** Reads these Ingresses, with an index that has them as they are. Undefined if there is none, or not soon. */
export async function readOnceIndexed(
  cluster: Cluster,
  settings: Settings,
  keys: ObjectKey[],
): Promise<{ named: Ingress[]; index: JournaledMap<IndexEntry> } | undefined> {
  const sources = sourcesOf(cluster, settings);
  const found = await onceIndexed(cluster, settings, WAITS_MS, async ({ index }) => {
    const named = await sources.ingresses(keys);
    return (await hasAsTheyAre(index, named, settings)) ? named : undefined;
  });
  if (!found || (await mayAdmitOthers(found.state.ledger, keys))) return undefined;
  return { named: found.result, index: found.state.index };
}

/** The same for routes. The index must also have the frame as it is. */
export async function readRoutesOnceIndexed(
  cluster: Cluster,
  settings: Settings,
  frame: Frame,
  named: (ObjectKey & { kind: string })[],
): Promise<{ gateway: GatewayInputs; state: BuildState } | undefined> {
  const [sources, keys] = [sourcesOf(cluster, settings), named.flatMap((it) => keyOfRoute(it) ?? [])];
  // While the index is behind, only one route that it lacks is read again.
  let awaited = keys.at(-1);
  const readIfIndexed = async ({ index }: BuildState, some: string[]): Promise<GatewayInputs | undefined> => {
    const [found, entries] = await Promise.all([sources.routes(some), index.get(some)]);
    const routes = attachRoutes(found, frame, settings.options);
    const digests = routeDigests(routes);
    awaited = some.findLast((key) => entries.get(key)?.digest !== digests.get(key));
    return awaited ? undefined : { frame, routes, found };
  };
  const indexed = await onceIndexed(cluster, settings, ROUTE_WAITS_MS, async (state) => {
    if ((await state.index.get([FRAME])).get(FRAME)?.digest !== frameDigest(frame)) return false;
    if (awaited && keys.length > 1 && !(await readIfIndexed(state, [awaited]))) return undefined;
    return readIfIndexed(state, keys);
  });
  if (!indexed?.result || (await mayAdmitOthers(indexed.state.ledger, named))) return undefined;
  return { gateway: indexed.result, state: indexed.state };
}

/** Calls `read` with ever newer states of the published config, until it has a result. Undefined if that is not soon. */
async function onceIndexed<T>(
  cluster: Cluster,
  settings: Settings,
  waitsMs: number[],
  read: (state: BuildState) => Promise<T | undefined>,
): Promise<{ result: T; state: BuildState } | undefined> {
  let state = settings.isIndexed ? settings.state : undefined;
  for (let waits = 0; state; waits++) {
    const result = await read(state);
    if (result !== undefined) return { result, state };
    if (waits === waitsMs.length) break;
    await pause(waitsMs[waits] ?? 0, cluster.kube.signal);
    const manifest = await readPublished(cluster);
    state = hasIndex(manifest) ? openState(cluster, manifest) : undefined;
  }
  return undefined;
}

/** Room in a namespace's budget goes to Ingresses that the event does not name. */
async function mayAdmitOthers(ledger: BuildState["ledger"], keys: ObjectKey[]): Promise<boolean> {
  const totals = await ledger.get([...new Set(keys.flatMap(({ namespace }) => namespace ?? []))]);
  return totals.values().some(({ tally, admittedLate }) => admittedLate || tally.waiting);
}

async function hasAsTheyAre(index: JournaledMap<IndexEntry>, named: Ingress[], settings: Settings): Promise<boolean> {
  const served = new Map(select(settings.wanted, named).map((one) => [indexKey("ingress", one.ingress.metadata), one]));
  const entries = await index.get([...served.keys()]);
  return [...served].every(([key, one]) => entries.get(key)?.digest === ingressDigest(one, settings.options));
}

/** Undefined if they are too many to be listed. */
async function neighboursOf(index: JournaledMap<IndexEntry>, named: Ingress[]): Promise<ObjectKey[] | undefined> {
  const own = named.map(({ metadata }) => indexKey("ingress", metadata));
  const hostKeys = [...(await index.get(own)).values()].flatMap(({ links }) => links?.serves ?? []);
  const hosts = [...(await index.get(hostKeys)).values()];
  const under = hosts.map((entry) => linkedTo(entry, "under"));
  const covered = await index.get(under.flatMap((keys) => keys ?? []));
  const servers = [...hosts, ...covered.values()].map((entry) => linkedTo(entry, "serves"));
  if ([...under, ...servers].includes(undefined)) return undefined;
  const others = objectsOf("ingress", new Set(servers.flatMap((keys) => keys ?? [])).difference(new Set(own)));
  const namespaces = new Set(named.map(({ metadata }) => metadata.namespace));
  return others.filter(({ namespace }) => namespaces.size > 1 || !namespaces.has(namespace));
}

/** The parts of the record of owners and of the ledger that tell whether these Ingresses and routes are served. */
export async function readStoredFor(
  { hostRecord, state, wanted, options }: Settings,
  found: Ingress[],
  { routes = [] }: Partial<GatewayInputs> = {},
): Promise<Stored> {
  const parsed = parseIngresses(select(wanted, found), options);
  const hosts = namesOf(
    "host",
    [...parsed.map((one) => linksOf(one, new Map())), ...routes.map(linksOfRoute)].flatMap(({ serves = [] }) => serves),
  );
  const names = hosts.flatMap((host) => [host, wildcardOf(host) ?? host]);
  const keys = [
    ...parsed.flatMap(({ object }) => [keyOf(object), object.namespace]),
    ...routes.flatMap(({ object }) => [routeKey(object), object.namespace]),
  ];
  const [record, entries] = await Promise.all([
    hostRecord && readHoldings(hostRecord, names),
    state.ledger.get(keys).catch(ifDamaged(new Map())),
  ]);
  return { record: record ?? new Map(), ledger: { map: state.ledger, entries }, isWhole: false };
}
