// Reads the ConfigMaps that Ingresses and options name. Each is fetched by name: the functions may not list them.
import pMap from "p-map";
import type { Cluster } from "../kube/cluster.ts";
import { hasStatus } from "../kube/errors.ts";
import { configMaps, type Ingress, keyOf, type ObjectKey } from "../kube/objects.ts";
import type { Options } from "../options/options.ts";
import {
  contentOf,
  type IngressWithMaps,
  type MapContent,
  mapsUsedBy,
  withMaps,
} from "../translate/ingress/annotations/config-maps.ts";
import type { Selection } from "../translate/ingress/selection.ts";
import { select } from "../translate/ingress/selection.ts";

const CONCURRENCY = 16;

/** Returns a lookup of these ConfigMaps' contents. */
export async function readMaps({ kube }: Cluster, keys: ObjectKey[]): Promise<(key: ObjectKey) => MapContent> {
  const contents = new Map<string, MapContent>();
  const read = async (key: ObjectKey): Promise<void> => {
    const orForbidden = (error: unknown) => (hasStatus(error, 403) ? ("forbidden" as const) : Promise.reject(error));
    contents.set(keyOf(key), await kube.get(configMaps, key).then(contentOf, orForbidden));
  };
  await pMap(new Map(keys.map((key) => [keyOf(key), key])).values(), read, { concurrency: CONCURRENCY });
  return (key) => contents.get(keyOf(key)) ?? "missing";
}

/** Gives those of the Ingresses that either selection serves their ConfigMaps. */
export async function readMapsOf(
  cluster: Cluster,
  { options, wanted, former }: { options: Options; wanted: Selection; former?: Selection },
  found: Ingress[],
): Promise<IngressWithMaps[]> {
  const users = found.filter((ingress) => mapsUsedBy(ingress, options).length > 0);
  const served = new Set([wanted, former ?? wanted].flatMap((it) => select(it, users)).map(({ ingress }) => ingress));
  const find = await readMaps(
    cluster,
    [...served].flatMap((ingress) => mapsUsedBy(ingress, options)),
  );
  return found.map((ingress) => (served.has(ingress) ? withMaps(ingress, options, find) : ingress));
}
