// Waits until the index has routes as they are. The waits are long, since a listing needs Services too.
import { type Cluster, readPublished } from "../../kube/cluster.ts";
import type { ObjectKey } from "../../kube/objects.ts";
import { pinOf } from "../../protocol/published.ts";
import { pause } from "../../runtime/backoff.ts";
import { attachRoutes } from "../../translate/gateway/attach.ts";
import type { Frame } from "../../translate/gateway/frame.ts";
import type { GatewayInputs } from "../../translate/gateway/inputs.ts";
import { readGateways } from "../gateway/read.ts";
import { readSettings, type Settings } from "../served.ts";
import { frameDigest, keyOfRoute, routeDigests } from "./gateway-links.ts";
import { FRAME, type IndexEntry, isKind } from "./index-entry.ts";
import { type Indexed, LONG_WAITS_MS, onceIndexed } from "./once-indexed.ts";
import { type Known, sourcesOf } from "./sources.ts";

type RouteKey = ObjectKey & { kind: string };

/** Reads these routes, with an index that has them and `frame`. Undefined if there is none, or not soon. */
export function readRoutesOnceIndexed(
  cluster: Cluster,
  settings: Settings,
  frame: Frame,
  keys: RouteKey[],
): Promise<Indexed<{ gateway: GatewayInputs; known: Known }> | undefined> {
  return onceIndexed(cluster, settings, { keys, waitsMs: LONG_WAITS_MS }, async (some, { index }) => {
    const names = some.map((key) => keyOfRoute(key) ?? "");
    const entries = await index.get([FRAME, ...names]);
    const last = some.at(-1);
    if (last && !hasFrame(entries, frame)) return { lacking: last };
    const known: Known = new Map();
    const found = await sourcesOf(cluster, settings, settings.state, known).routes(names);
    const routes = attachRoutes(found, frame, settings.options);
    const digests = routeDigests(routes);
    const lacking = some[names.findLastIndex((name) => entries.get(name)?.digest !== digests.get(name))];
    return lacking ? { lacking } : { found: { gateway: { frame, routes, found }, known } };
  });
}

/**
 * Waits until the index has the options, the frame and every route as they are. Returns false if that is not soon, or
 * once `isLate`.
 */
export async function awaitIndexed(cluster: Cluster, isLate: () => boolean): Promise<boolean> {
  let compared: string | undefined;
  for (const waitMs of [0, ...LONG_WAITS_MS]) {
    if (isLate()) break;
    await pause(waitMs, cluster.kube.signal);
    const manifest = await readPublished(cluster);
    if (pinOf(manifest)) break;
    if (manifest?.metadata.resourceVersion === compared) continue;
    compared = manifest?.metadata.resourceVersion;
    const settings = await readSettings(cluster, manifest);
    if (settings.isIndexed && (await hasEveryRoute(cluster, settings))) return true;
  }
  return false;
}

async function hasEveryRoute(cluster: Cluster, settings: Settings): Promise<boolean> {
  const [listed, index] = await Promise.all([readGateways(cluster, settings), settings.state.index.all()]);
  if (!listed || !hasFrame(index, listed.frame)) return false;
  const digests = routeDigests(listed.routes);
  const keys = [...digests.keys(), ...index.keys().filter((key) => isKind("route", key))];
  return keys.every((key) => index.get(key)?.digest === digests.get(key));
}

function hasFrame(entries: ReadonlyMap<string, IndexEntry>, frame: Frame): boolean {
  return entries.get(FRAME)?.digest === frameDigest(frame);
}
