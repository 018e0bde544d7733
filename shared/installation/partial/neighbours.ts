// What the functions that follow reconcile-config read for a change, instead of every Ingress.
import type { Cluster } from "../../kube/cluster.ts";
import { type Ingress, ingresses, keyOf, type ObjectKey } from "../../kube/objects.ts";
import { wildcardOf } from "../../options/addresses.ts";
import type { ChangeDetail } from "../../protocol/events.ts";
import type { JournaledMap } from "../../shards/journal.ts";
import { ifDamaged } from "../../shards/stored.ts";
import type { GatewayInputs } from "../../translate/gateway/inputs.ts";
import { parseIngresses } from "../../translate/ingress/parse.ts";
import { type ServedIngress, select } from "../../translate/ingress/selection.ts";
import { routeKey } from "../budget/routes.ts";
import { readHoldings } from "../host-record.ts";
import type { Settings, Stored } from "../served.ts";
import { linksOfRoute } from "./gateway-links.ts";
import { type IndexEntry, indexKey, linkedTo, namesOf, objectsOf } from "./index-entry.ts";
import { ingressDigest, linksOf } from "./links.ts";
import { type Indexed, LONG_WAITS_MS, onceIndexed, WAITS_MS } from "./once-indexed.ts";
import { sourcesOf } from "./sources.ts";

/** In entries. From about this size, a listing takes seconds. */
const LARGE_INDEX = 20_000;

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
    const named = await readOnceIndexed(cluster, settings, change.objects);
    const others = named && (await neighboursOf(named.state.index, named.ingresses));
    if (!others || others.length > sources.limit) return undefined;
    return [...named.ingresses, ...(await sources.ingresses(others))];
  };
  return read().catch(ifDamaged(undefined));
}

/** Reads these Ingresses, with an index that has them as they are. Undefined if there is none, or not soon. */
export function readOnceIndexed(
  cluster: Cluster,
  settings: Settings,
  keys: ObjectKey[],
): Promise<Indexed<{ ingresses: Ingress[] }> | undefined> {
  const sources = sourcesOf(cluster, settings);
  const waitsMs = settings.state.index.sharded.size > LARGE_INDEX ? LONG_WAITS_MS : WAITS_MS;
  return onceIndexed(cluster, settings, { keys, waitsMs }, async (some, { index }) => {
    const found = await sources.ingresses(some);
    const served = select(settings.wanted, found);
    const entries = await index.get(served.map(indexKeyOf));
    const lacking = served.findLast(
      (one) => entries.get(indexKeyOf(one))?.digest !== ingressDigest(one, settings.options),
    );
    return lacking ? { lacking: lacking.ingress.metadata } : { found: { ingresses: found } };
  });
}

function indexKeyOf({ ingress }: ServedIngress): string {
  return indexKey("ingress", ingress.metadata);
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
