// Follows some Ingresses or routes to their hosts, and those hosts to all the objects that ask for them.
import type { Entry, NameIndex } from "../../shared/dns/store/name-index.ts";
import { keyOfRoute } from "../../shared/installation/partial/gateway-links.ts";
import {
  type IndexEntry,
  indexKey,
  isKind,
  isServedKind,
  linkedTo,
  objectsOf,
} from "../../shared/installation/partial/index-entry.ts";
import { sourcesOf } from "../../shared/installation/partial/sources.ts";
import type { Settings } from "../../shared/installation/served.ts";
import type { Cluster } from "../../shared/kube/cluster.ts";
import { ROUTE_KINDS } from "../../shared/kube/gateway.ts";
import { type Ingress, ingresses, isInNamespaces, type ObjectKey } from "../../shared/kube/objects.ts";
import { namespaceOf } from "../../shared/model/dns.ts";
import { NO_OWNERS } from "../../shared/model/owners.ts";
import type { JournaledMap } from "../../shared/shards/journal.ts";
import { requestsOf } from "../../shared/translate/dns/requests.ts";
import { attachRoutes } from "../../shared/translate/gateway/attach.ts";
import { type GatewayInputs, NO_GATEWAY_OBJECTS } from "../../shared/translate/gateway/inputs.ts";
import { select } from "../../shared/translate/ingress/selection.ts";

/** With more objects than this, all are listed. */
export const PART_LIMIT = 100;
/** The kinds that can be read one by one. */
export const PART_KINDS = [ingresses.kind, ...ROUTE_KINDS];

export type Asker = ObjectKey & { kind: string };

export interface Found {
  all: Ingress[];
  gateway?: GatewayInputs;
  /** What was looked for, whether or not it exists. */
  looked: Asker[];
}

/** Reads on from `start`, and adds the hosts to `covers`. Undefined if everything must be listed. */
export async function readCoupled(
  cluster: Cluster,
  settings: Settings,
  { index, ...start }: Found & { index: JournaledMap<IndexEntry> },
  { entries }: NameIndex,
  covers: Set<string>,
): Promise<Found | undefined> {
  let found: Found = start;
  for (;;) {
    const known = new Set(found.looked.map(keyInIndex));
    const namespaces = new Set(found.looked.map(({ namespace }) => namespace));
    // Any object of its namespace may be the one that keeps a name's records.
    const wasTheirs = (entry: Entry): boolean =>
      askersOf(entry).some((it) => known.has(keyInIndex(it))) ||
      (!!entry.spared && namespaces.has(namespaceOf(entry.resource)));
    for (const { host } of entries.filter(wasTheirs)) covers.add(host);
    const served = select(settings.wanted, found.all);
    for (const { hosts, keeps, attached } of requestsOf({
      ...settings,
      served,
      gateway: found.gateway,
      owners: NO_OWNERS,
    }))
      for (const host of attached ? [...hosts, ...keeps] : hosts) covers.add(host);

    const hosts = await index.get([...covers].map((host) => indexKey("host", host)));
    const users = [...hosts.values()].flatMap((entry) => [linkedTo(entry, "serves"), linkedTo(entry, "lists")]);
    if (users.includes(undefined)) return undefined;
    const former = entries.filter(({ host }) => covers.has(host)).flatMap(askersOf);
    const wanted = new Set([...users.flatMap((it) => it ?? []), ...former.map(keyInIndex)]);
    const more = askersIn([...wanted.difference(known)].filter(isServedKind)).filter((it) =>
      isInNamespaces(it, settings.namespaces),
    );
    if (more.length === 0) return found;
    if (found.looked.length + more.length > PART_LIMIT) return undefined;
    found = await withMore(cluster, settings, found, more);
  }
}

async function withMore(
  cluster: Cluster,
  settings: Settings,
  { all, gateway, looked }: Found,
  more: Asker[],
): Promise<Found> {
  const [sources, keys] = [sourcesOf(cluster, settings), more.map(keyInIndex)];
  const routeKeys = keys.filter((key) => isKind("route", key));
  const [further, routes, frame] = await Promise.all([
    sources.ingresses(objectsOf("ingress", keys)),
    sources.routes(routeKeys),
    gateway?.frame ?? (routeKeys.length > 0 ? sources.frame() : undefined),
  ]);
  const earlier = gateway?.found ?? NO_GATEWAY_OBJECTS;
  const found = {
    httpRoutes: [...earlier.httpRoutes, ...routes.httpRoutes],
    grpcRoutes: [...earlier.grpcRoutes, ...routes.grpcRoutes],
  };
  return {
    all: [...all, ...further],
    gateway: frame && { frame, found, routes: attachRoutes(found, frame, settings.options) },
    looked: [...looked, ...more],
  };
}

/** The objects that asked for a name when it was last planned. One of another kind than ours keeps its lower case. */
export function askersOf({ wish, resource, others = [] }: Entry): Asker[] {
  return [wish?.resource ?? resource ?? "", ...others].filter(Boolean).map((text) => {
    const [kind = "", namespace, name = ""] = text.split("/");
    return { kind: PART_KINDS.find((it) => it.toLowerCase() === kind) ?? kind, namespace, name };
  });
}

/** Empty for a kind that the index does not have. */
function keyInIndex(asker: Asker): string {
  return asker.kind === ingresses.kind ? indexKey("ingress", asker) : (keyOfRoute(asker) ?? "");
}

function askersIn(keys: string[]): Asker[] {
  return PART_KINDS.flatMap((kind) => {
    const own =
      kind === ingresses.kind
        ? objectsOf("ingress", keys)
        : objectsOf(
            "route",
            keys.filter((key) => key.endsWith(`/${kind}`)),
          );
    return own.map((key) => ({ ...key, kind }));
  });
}
