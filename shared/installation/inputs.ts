import { namespaceScopes } from "../kube/client.ts";
import type { Cluster } from "../kube/cluster.ts";
import { hasStatus, messageOf } from "../kube/errors.ts";
import type { ConfigMap, Ingress, KubeObject, Resource, Service } from "../kube/objects.ts";
import { ingresses, services } from "../kube/objects.ts";
import { storedEntries } from "../protocol/published.ts";
import { isAbandoned } from "../protocol/report.ts";
import { readMapsOf } from "./config-maps.ts";
import { readGateways } from "./gateway/read.ts";
import { readReports } from "./reports.ts";
import { howToConfirm, readStored, type Served, type Settings, serve } from "./served.ts";

/** All that the config is made from. */
export type Inputs = Served & { services: Service[] };

/** Lists every Ingress and Service, and Gateway API's objects. Call this after reading `published`. */
export async function readInputs(
  cluster: Cluster,
  published: ConfigMap | undefined,
  settings: Settings,
): Promise<Inputs> {
  const listing = listObjects(cluster, settings).catch((cause: unknown) => {
    if (!settings.former || !hasStatus(cause, 403)) throw cause;
    const held =
      "A change of namespaces would drop most served hosts, which can no longer be read, so the config stays.";
    throw new Error(`${held} ${howToConfirm(settings.former, settings.wanted)} (${messageOf(cause)})`, { cause });
  });
  const [objects, stored, gateway] = await Promise.all([
    listing,
    readStored(settings),
    readGateways(cluster, settings),
  ]);
  const options = { ...settings.options, configFormats: await readableFormats(cluster, settings, published) };
  return { ...serve(settings, objects.ingresses, stored, gateway), services: objects.services, options };
}

/** The objects come without their `managedFields`, which would take most of the memory. */
export async function listObjects(
  cluster: Cluster,
  settings: Settings,
): Promise<{ ingresses: Ingress[]; services: Service[] }> {
  const list = async <T extends KubeObject>(resource: Resource<T>): Promise<T[]> => {
    const found: T[] = [];
    const listIn = async (namespace: string | undefined): Promise<void> => {
      for await (const { items } of cluster.kube.pages(resource, { namespace })) {
        for (const { metadata } of items) metadata.managedFields = undefined;
        found.push(...items);
      }
    };
    await Promise.all(namespaceScopes(settings.namespaces).map(listIn));
    return found;
  };
  const found = await Promise.all([list(ingresses), list(services)]);
  return { ingresses: await readMapsOf(cluster, settings, found[0]), services: found[1] };
}

/**
 * An upgraded chart lists a new format before its pods have been replaced, and a rollout can get stuck. So a newer
 * format is used only once every pod reports that it can read it.
 */
async function readableFormats(cluster: Cluster, { options }: Settings, published?: ConfigMap): Promise<number[]> {
  const inUse = Number(storedEntries(published).format ?? Math.min(...options.configFormats));
  if (options.configFormats.every((format) => format <= inUse)) return options.configFormats;
  const pods = (await readReports(cluster)).filter((report) => !isAbandoned(report) && report.formats.length > 0);
  return options.configFormats.filter((format) => format <= inUse || pods.every((pod) => pod.formats.includes(format)));
}
