import pMap, { pMapSkip } from "p-map";
import type { Cluster } from "../../kube/cluster.ts";
import { grpcRoutes, httpRoutes } from "../../kube/gateway.ts";
import { NAMESPACE_NAME } from "../../kube/names.ts";
import type { KubeObject, ObjectKey, Resource } from "../../kube/objects.ts";
import { ingresses, isInNamespaces, services } from "../../kube/objects.ts";
import type { Frame } from "../../translate/gateway/frame.ts";
import type { BuildState } from "../build-state.ts";
import { readMapsOf } from "../config-maps.ts";
import { readFrame, servesGateways } from "../gateway/read.ts";
import { wellFormed } from "../gateway/shapes.ts";
import { readHoldings } from "../host-record.ts";
import type { Settings } from "../served.ts";
import { keyOfRoute } from "./gateway-links.ts";
import { FRAME, indexKey, objectsOf } from "./index-entry.ts";
import type { Sources } from "./scope.ts";

const CONCURRENCY = 16;
/** Fetching an object costs about as much as listing and building this many. */
const FETCH_COST = 10;
const LIMIT = { least: 200, most: 5000 };

/** By key in the index: objects that have been read, and the frame. Undefined for an object that was not there. */
export type Known = Map<string, KubeObject | Frame | undefined>;

/**
 * Reads objects from the cluster one by one, and what was stored about them from `state`. With `known`, it reads only
 * the objects that are not in there, and adds them.
 */
export function sourcesOf(
  cluster: Cluster,
  settings: Settings,
  state: BuildState = settings.state,
  known?: Known,
): Sources {
  const { options, wanted, namespaces, hostRecord } = settings;
  const once = async <T extends KubeObject | Frame | undefined>(key: string, read: () => Promise<T>): Promise<T> => {
    const found = known?.has(key) ? (known.get(key) as T) : await read();
    known?.set(key, found);
    return found;
  };
  const fetch = <T extends KubeObject>(resource: Resource<T>, keys: ObjectKey[]): Promise<T[]> => {
    const watched = keys.filter((key) => isInNamespaces(key, namespaces) && NAMESPACE_NAME.test(key.namespace ?? ""));
    const get = async (key: ObjectKey) =>
      (await once(keyInIndex(resource.kind, key), () => cluster.kube.get(resource, key))) ?? pMapSkip;
    return pMap(watched, get, { concurrency: CONCURRENCY });
  };
  return {
    options,
    selection: wanted,
    limit: Math.min(LIMIT.least + state.index.sharded.size / FETCH_COST, LIMIT.most),
    index: (keys) => state.index.get(keys),
    ledger: (keys) => state.ledger.get(keys),
    holdings: async (names) => (hostRecord ? readHoldings(hostRecord, names) : new Map()),
    ingresses: async (keys) => readMapsOf(cluster, settings, await fetch(ingresses, keys)),
    frame: async () => (servesGateways(settings) ? once(FRAME, () => readFrame(cluster, settings)) : undefined),
    routes: async (keys) => {
      const ofKind = async <T extends KubeObject>(resource: Resource<T>): Promise<T[]> => {
        const wanted = servesGateways(settings) ? keys.filter((key) => key.endsWith(`/${resource.kind}`)) : [];
        return wellFormed(resource, await fetch(resource, objectsOf("route", wanted)));
      };
      const found = await Promise.all([ofKind(httpRoutes), ofKind(grpcRoutes)]);
      return { httpRoutes: found[0], grpcRoutes: found[1] };
    },
    // An annotation can name a Service that no URL can. A Service's name has the form of a namespace's.
    services: (keys) =>
      fetch(
        services,
        keys.filter(({ name }) => NAMESPACE_NAME.test(name)),
      ),
  };
}

function keyInIndex(kind: string, key: ObjectKey): string {
  return keyOfRoute({ ...key, kind }) ?? indexKey(kind === ingresses.kind ? "ingress" : "service", key);
}
