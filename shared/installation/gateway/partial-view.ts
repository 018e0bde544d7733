// The view for one change. It has the routes that the change concerns, and takes the sums over all routes from the index.

import { type Cluster, readPublished } from "../../kube/cluster.ts";
import { GATEWAY_CONTROLLER_NAME, type GatewayRoute, grpcRoutes, httpRoutes } from "../../kube/gateway.ts";
import { leases, services } from "../../kube/objects.ts";
import { HostOwners } from "../../model/owners.ts";
import type { ChangeDetail } from "../../protocol/events.ts";
import type { Frame } from "../../translate/gateway/frame.ts";
import { KIND_CONFLICT } from "../../translate/gateway/kinds.ts";
import { type Counts, gatewayResults } from "../../translate/gateway/results.ts";
import { hasIndex, openState } from "../build-state.ts";
import { keyOfRoute } from "../partial/gateway-links.ts";
import { countOf, FRAME, indexKey, isKind, linkedTo } from "../partial/index-entry.ts";
import { readRoutesOnceIndexed } from "../partial/indexed-routes.ts";
import { Scope } from "../partial/scope.ts";
import { type Known, sourcesOf } from "../partial/sources.ts";
import type { Settings } from "../served.ts";
import { listKind, readFrame } from "./read.ts";
import { withStoredCounts } from "./stored-counts.ts";
import type { GatewayView } from "./view.ts";

/** Undefined if everything must be listed. */
export async function readPartialView(
  cluster: Cluster,
  settings: Settings,
  change: ChangeDetail,
): Promise<GatewayView | undefined> {
  const isForRoutes = change.kind === httpRoutes.kind;
  const isNarrow = change.kind === leases.kind || (!change.overflow && (isForRoutes || change.kind === services.kind));
  if (!isNarrow || !settings.isIndexed) return undefined;
  const found = await (isForRoutes ? forRoutes : forServices)(cluster, settings, change);
  if (!found) return undefined;
  const { frame, keys, known } = found;
  // The index is read after the Gateways, so that a status that passes its precondition never has older sums.
  const manifest = await readPublished(cluster);
  if (!hasIndex(manifest)) return undefined;
  const state = openState(cluster, manifest);
  const scope = new Scope(sourcesOf(cluster, settings, state, new Map(known).set(FRAME, frame)));
  const ofGateways = frame.gateways.map(({ object }) => indexKey("gateway", object));
  const [isRead, sums] = await Promise.all([
    scope.add([FRAME, ...keys, ...namedPortTargets(frame)]),
    state.index.get(ofGateways),
  ]);
  const { gateway } = scope.admission;
  if (!isRead || !gateway || scope.hasNewFrame) return undefined;
  const counts: Counts = (key, mark) => countOf(sums.get(indexKey("gateway", key)), mark);
  const results = gatewayResults(gateway, [...scope.services.values()], settings.options, counts);
  return {
    ...(isForRoutes ? results : withStoredCounts(results)),
    objects: { ...frame.objects, ...gateway.found },
    isWhole: false,
    owners: new HostOwners(scope.holdings, settings.options.sharedHosts),
  };
}

/** A change of no route. Its view has no routes, and takes listeners' counts from the index. */
export const ONLY_COUNTS: ChangeDetail = {
  version: 1,
  apiVersion: httpRoutes.apiVersion,
  kind: httpRoutes.kind,
  statusOnly: false,
  ownNamespace: false,
  objects: [],
};

/** The frame, and routes by their keys in the index. */
interface Concerned {
  frame: Frame;
  keys: string[];
  /** Those of the routes that have been read. */
  known?: Known;
}

/** The same event has woken reconcile-config. This waits until that has the routes as they are. */
async function forRoutes(
  cluster: Cluster,
  settings: Settings,
  { kind, objects }: ChangeDetail,
): Promise<Concerned | undefined> {
  const named = objects.map((key) => ({ ...key, kind }));
  if (named.length > sourcesOf(cluster, settings).limit) return undefined;
  const frame = await readFrame(cluster, settings);
  if (named.length === 0) return { frame, keys: [] };
  const [indexed, rivals] = await Promise.all([
    readRoutesOnceIndexed(cluster, settings, frame, named),
    listKind(cluster, settings, grpcRoutes),
  ]);
  if (!indexed) return undefined;
  // A route that has left a hostname has no link any more to the GRPCRoute that it kept from it.
  const freed = rivals.filter(hasLostHostname).map(({ metadata }) => ({ ...metadata, kind: grpcRoutes.kind }));
  return {
    // During a wait, another invocation may have written a count that lacks these routes.
    frame: indexed.state === settings.state ? frame : await readFrame(cluster, settings),
    keys: [...named, ...freed].flatMap((route) => keyOfRoute(route) ?? []),
    known: indexed.known,
  };
}

/** A pod's report concerns no route. */
async function forServices(
  cluster: Cluster,
  settings: Settings,
  { kind, objects }: ChangeDetail,
): Promise<Concerned | undefined> {
  const named = kind === services.kind ? objects.map((key) => indexKey("service", key)) : [];
  const users = [...(await settings.state.index.get(named)).values()].map((entry) => linkedTo(entry, "uses"));
  if (users.includes(undefined)) return undefined;
  const keys = users.flatMap((some) => some ?? []).filter((key) => isKind("route", key));
  return { frame: await readFrame(cluster, settings), keys };
}

function hasLostHostname({ status }: GatewayRoute): boolean {
  const ours = status?.parents?.filter(({ controllerName }) => controllerName === GATEWAY_CONTROLLER_NAME) ?? [];
  return ours.some(({ conditions }) => conditions?.some(({ reason }) => reason === KIND_CONFLICT));
}

/** The Services of which a policy names a port. Its status says whether that exists. */
function namedPortTargets({ policies }: Frame): string[] {
  return policies.all.flatMap(({ source, object: { namespace } }) =>
    source.spec.targetRefs.flatMap(({ name, sectionName }) =>
      sectionName ? indexKey("service", { namespace, name }) : [],
    ),
  );
}
