// Reads Gateway API's objects. A kind whose CRD is not installed, or is too old to serve v1, has none.
import pMap from "p-map";
import { namespaceScopes } from "../../kube/client.ts";
import type { Cluster } from "../../kube/cluster.ts";
import { ignoreStatus } from "../../kube/errors.ts";
import * as api from "../../kube/gateway.ts";
import { configMaps, type KubeObject, keyOf, type ObjectKey, type Resource } from "../../kube/objects.ts";
import { awaitsUpgrade } from "../../options/upgrade.ts";
import { attachRoutes } from "../../translate/gateway/attach.ts";
import { buildFrame, type Frame } from "../../translate/gateway/frame.ts";
import {
  authoritiesNamedBy,
  authorityIn,
  type GatewayInputs,
  type GatewayObjects,
  NO_GATEWAY_OBJECTS,
  type RouteObjects,
  selectorsIn,
} from "../../translate/gateway/inputs.ts";
import type { Settings } from "../served.ts";
import { readPortState } from "./port-record.ts";
import { wellFormed } from "./shapes.ts";

const CONCURRENCY = 16;

export function servesGateways({ options }: Pick<Settings, "options">): boolean {
  return options.gatewayApi && !awaitsUpgrade(options);
}

/** Lists everything. Undefined if Gateway API is switched off. */
export async function readGateways(cluster: Cluster, settings: Settings): Promise<GatewayInputs | undefined> {
  if (!servesGateways(settings)) return undefined;
  // Routes first: their status is written with a precondition, and must not come from older inputs than it replaces.
  const routes = await listRoutes(cluster, settings);
  const frame = await readFrame(cluster, settings);
  return { frame, routes: attachRoutes(routes, frame, settings.options), found: routes };
}

export async function listRoutes(cluster: Cluster, settings: Settings): Promise<RouteObjects> {
  const [httpRoutes, grpcRoutes] = await Promise.all([
    listKind(cluster, settings, api.httpRoutes),
    listKind(cluster, settings, api.grpcRoutes),
  ]);
  return { httpRoutes, grpcRoutes };
}

/** Lists all but the routes. */
export async function readFrame(cluster: Cluster, settings: Settings): Promise<Frame> {
  const [classes, gateways, listenerSets, grants, policies, ports] = await Promise.all([
    listKind(cluster, settings, api.gatewayClasses),
    listKind(cluster, settings, api.gateways),
    listKind(cluster, settings, api.listenerSets),
    listKind(cluster, settings, api.referenceGrants),
    listKind(cluster, settings, api.backendTlsPolicies),
    readPortState(cluster, settings.hostRecord?.object),
  ]);
  const listed = { ...NO_GATEWAY_OBJECTS, classes, gateways, listenerSets, grants, policies };
  const [namespaces, authorities] = await Promise.all([
    selectorsIn(listed).length > 0 ? cluster.kube.list(api.namespaces, { metadataOnly: true }) : [],
    readAuthorities(cluster, authoritiesNamedBy(listed, settings.options)),
  ]);
  return buildFrame({ ...listed, namespaces, authorities }, settings.options, ports);
}

export async function listKind<T extends KubeObject>(
  { kube }: Cluster,
  settings: Settings,
  resource: Resource<T>,
): Promise<T[]> {
  const scopes = resource.namespaced ? namespaceScopes(settings.namespaces) : [];
  return wellFormed(resource, (await kube.listIn(resource, scopes).catch(ignoreStatus(404))) ?? []);
}

async function readAuthorities({ kube }: Cluster, keys: ObjectKey[]): Promise<GatewayObjects["authorities"]> {
  const authorities = new Map<string, string>();
  const read = async (key: ObjectKey): Promise<void> => {
    const found = await kube.get(configMaps, key);
    if (found) authorities.set(keyOf(key), authorityIn(found));
  };
  await pMap(keys, read, { concurrency: CONCURRENCY });
  return authorities;
}
