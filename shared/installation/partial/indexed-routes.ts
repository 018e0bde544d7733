// Waits until the index has an event's routes as they are. The waits are long, since a listing needs Services too.
import { type Cluster, readPublished } from "../../kube/cluster.ts";
import type { ObjectKey } from "../../kube/objects.ts";
import { pinOf } from "../../protocol/published.ts";
import { pause } from "../../runtime/backoff.ts";
import { attachRoutes } from "../../translate/gateway/attach.ts";
import type { Frame } from "../../translate/gateway/frame.ts";
import type { GatewayInputs } from "../../translate/gateway/inputs.ts";
import type { BuildState } from "../build-state.ts";
import { readFrame } from "../gateway/read.ts";
import { readSettings, type Settings } from "../served.ts";
import { frameDigest, keyOfRoute, routeDigests } from "./gateway-links.ts";
import { FRAME } from "./index-entry.ts";
import { LONG_WAITS_MS, mayAdmitOthers, onceIndexed } from "./once-indexed.ts";
import { sourcesOf } from "./sources.ts";

type RouteKey = ObjectKey & { kind: string };

/** Reads these routes, with an index that has them and `frame`. Undefined if there is none, or not soon. */
export async function readRoutesOnceIndexed(
  cluster: Cluster,
  settings: Settings,
  frame: Frame,
  named: RouteKey[],
): Promise<{ gateway: GatewayInputs; state: BuildState } | undefined> {
  const readIfIndexed = routeReader(cluster, named);
  const indexed = await onceIndexed(
    cluster,
    settings,
    LONG_WAITS_MS,
    async (state) => (await hasFrame(state, frame)) && readIfIndexed({ ...settings, state }, frame),
  );
  if (!indexed?.result || (await mayAdmitOthers(indexed.state.ledger, named))) return undefined;
  return { gateway: indexed.result, state: indexed.state };
}

/** This also waits for the index to follow new options or a new frame. Returns false if that is not soon. */
export async function awaitIndexed(cluster: Cluster, named: RouteKey[]): Promise<boolean> {
  const readIfIndexed = routeReader(cluster, named);
  for (const waitMs of [0, ...LONG_WAITS_MS]) {
    await pause(waitMs, cluster.kube.signal);
    const manifest = await readPublished(cluster);
    if (pinOf(manifest)) break;
    const settings = await readSettings(cluster, manifest);
    const frame = settings.isIndexed && (await readFrame(cluster, settings));
    if (frame && (await hasFrame(settings.state, frame)) && (await readIfIndexed(settings, frame))) return true;
  }
  return false;
}

async function hasFrame({ index }: BuildState, frame: Frame): Promise<boolean> {
  return (await index.get([FRAME])).get(FRAME)?.digest === frameDigest(frame);
}

/** The reader gives the routes if the index has them all. While it is behind, only one that it lacks is read again. */
function routeReader(
  cluster: Cluster,
  named: RouteKey[],
): (settings: Settings, frame: Frame) => Promise<GatewayInputs | undefined> {
  const keys = named.flatMap((it) => keyOfRoute(it) ?? []);
  let awaited = keys.at(-1);
  const read = async (some: string[], settings: Settings, frame: Frame): Promise<GatewayInputs | undefined> => {
    const sources = sourcesOf(cluster, settings);
    const [found, entries] = await Promise.all([sources.routes(some), sources.index(some)]);
    const routes = attachRoutes(found, frame, settings.options);
    const digests = routeDigests(routes);
    awaited = some.findLast((key) => entries.get(key)?.digest !== digests.get(key));
    return awaited ? undefined : { frame, routes, found };
  };
  return async (settings, frame) => {
    if (awaited && keys.length > 1 && !(await read([awaited], settings, frame))) return undefined;
    return read(keys, settings, frame);
  };
}
