import pMap from "p-map";
import type { KubeClient } from "../../../shared/kube/client.ts";
import { hasStatus } from "../../../shared/kube/errors.ts";
import { namespaces } from "../../../shared/kube/gateway.ts";
import { LEGACY_CLASS } from "../../../shared/kube/ingress-class.ts";
import {
  type ConfigMap,
  configMaps,
  daemonSets,
  deployments,
  type Ingress,
  type IngressClass,
  ingressClasses,
  ingresses,
  type KubeObject,
  keyOf,
  type ObjectKey,
  type Resource,
  resource,
  type Service,
  services,
} from "../../../shared/kube/objects.ts";
import type { Options } from "../../../shared/options/options.ts";
import { contentsOf, mapsUsedBy, withMaps } from "../../../shared/translate/ingress/annotations/config-maps.ts";
import { isDefaultClass } from "../../../shared/translate/ingress/selection.ts";
import { CliError, EXIT } from "../errors.ts";
import type { Manifests } from "../manifests/manifests.ts";

/** What `migrate` reads, from a cluster or from files. */
export interface Objects {
  /** True for a cluster. Files may leave out objects that exist. */
  complete: boolean;
  ingresses: Ingress[];
  ingressClasses: IngressClass[];
  services: Service[];
  workloads: KubeObject[];
  /** Kinds that only some old controllers use. Undefined if the cluster does not let them be listed. */
  list(kind: Resource): Promise<KubeObject[] | undefined>;
  /** The ConfigMaps among the files. It is empty for a cluster, whose ConfigMaps are only fetched by name. */
  configMaps: ConfigMap[];
  configMap(key: ObjectKey): Promise<ConfigMap | undefined>;
}

const WORKLOADS: Resource[] = [deployments, daemonSets];

export const autoscalers = resource("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers");
export const disruptionBudgets = resource("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets");
export const networkPolicies = resource("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies");

export const MIGRATED_KINDS: Resource[] = [
  ...[ingresses, ingressClasses, services, configMaps, ...WORKLOADS],
  ...[autoscalers, disruptionBudgets, networkPolicies, namespaces],
];

export const specOf = (object: KubeObject): unknown => (object as { spec?: unknown }).spec;

export async function objectsInCluster(kube: KubeClient): Promise<Objects> {
  const explainDenial = (error: unknown): never => {
    if (!hasStatus(error, 403)) throw error;
    const remedy =
      "migrate lists Ingresses, IngressClasses, Services, Deployments and DaemonSets, and gets ConfigMaps. Or pass files.";
    throw new CliError((error as Error).message, EXIT.unavailable, remedy);
  };
  const [found, classes, backends, workloads] = await Promise.all([
    kube.list(ingresses),
    kube.list(ingressClasses),
    kube.list(services),
    Promise.all(WORKLOADS.map((kind) => kube.list(kind))),
  ]).catch(explainDenial);
  return {
    complete: true,
    ingresses: found,
    ingressClasses: classes,
    services: backends,
    workloads: workloads.flat(),
    list: (kind) => kube.list(kind).catch((error) => (hasStatus(error, 403) ? undefined : Promise.reject(error))),
    configMaps: [],
    configMap: (key) => kube.get(configMaps, key).catch(explainDenial),
  };
}

export function objectsInFiles(manifests: Manifests): Objects {
  const classes = manifests.list(ingressClasses);
  const maps = manifests.list(configMaps);
  const byDefault = classes.findLast(isDefaultClass);
  // The API server gives a new Ingress the default class. One that has a uid has been through that already.
  const admitted = (ingress: Ingress): Ingress =>
    byDefault &&
    !ingress.spec?.ingressClassName &&
    ingress.metadata.annotations?.[LEGACY_CLASS] === undefined &&
    !ingress.metadata.uid
      ? { ...ingress, spec: { ...ingress.spec, ingressClassName: byDefault.metadata.name } }
      : ingress;
  return {
    complete: false,
    ingresses: manifests.list(ingresses).map(admitted),
    ingressClasses: classes,
    services: manifests.list(services),
    workloads: WORKLOADS.flatMap((kind) => manifests.list(kind)),
    list: async (kind) => manifests.list(kind),
    configMaps: maps,
    configMap: async (key) => maps.find(({ metadata }) => keyOf(metadata) === keyOf(key)),
  };
}

/** The Ingresses, each with the ConfigMaps that it names. */
export async function withTheirMaps(found: Ingress[], options: Options, objects: Objects): Promise<Ingress[]> {
  const keys = new Map(found.flatMap((ingress) => mapsUsedBy(ingress, options)).map((key) => [keyOf(key), key]));
  const maps = await pMap(keys.values(), objects.configMap, { concurrency: 16 });
  const contents = contentsOf(maps.filter((map) => map !== undefined));
  return found.map((ingress) => withMaps(ingress, options, contents));
}
