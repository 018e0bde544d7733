// Counts backends' pods, from their Services' EndpointSlices.
import pMap from "p-map";
import type { Inputs } from "../installation/inputs.ts";
import { namespaceScopes, type Scope } from "../kube/client.ts";
import type { Cluster } from "../kube/cluster.ts";
import { hasStatus } from "../kube/errors.ts";
import { SERVICE_LABEL } from "../kube/names.ts";
import { type EndpointSlice, endpointSlices, keyOf } from "../kube/objects.ts";
import type { Backend, MissingBackend } from "../model/backend.ts";
import type { BackendState } from "./route-entry.ts";

export interface Weighted {
  weight: number;
  backend: Backend | MissingBackend;
}

export interface PodCounts {
  /** By `namespace/service`. Absent if the slices may not be listed. */
  slices?: Map<string, Slice[]>;
  caveat?: string;
}

/** What counting needs of an EndpointSlice. */
interface Slice {
  family: string;
  portNames: string[];
  all: string[];
  ready: string[];
}

/** Up to this many Services are asked for one by one. For more, one listing of everything is quicker. */
const FEW_SERVICES = 20;
const FORBIDDEN = "Pods are not counted, since listing EndpointSlices is not allowed. Upgrade the cluster's chart";

export async function countPods(
  cluster: Cluster,
  inputs: Pick<Inputs, "namespaces" | "services">,
  backends: readonly Weighted[],
): Promise<PodCounts> {
  const usable = backends.flatMap(({ backend }) => ("why" in backend ? [] : backend));
  const services = new Map(usable.map((it) => [`${it.namespace}/${it.service}`, it]));
  const scopes: Scope[] =
    services.size <= FEW_SERVICES
      ? [...services.values()].map(({ namespace, service }) => ({
          namespace,
          labelSelector: `${SERVICE_LABEL}=${service}`,
        }))
      : namespaceScopes(inputs.namespaces, cluster.namespace).map((namespace) => ({
          namespace,
          labelSelector: SERVICE_LABEL,
        }));
  const slices = new Map<string, Slice[]>([...services.keys()].map((key) => [key, []]));
  const read = async (scope: Scope): Promise<void> => {
    for await (const { items } of cluster.kube.pages(endpointSlices, scope)) {
      for (const item of items)
        slices.get(`${item.metadata.namespace}/${item.metadata.labels?.[SERVICE_LABEL]}`)?.push(compact(item));
    }
  };
  try {
    await pMap(scopes, read, { concurrency: 10 });
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    return { caveat: FORBIDDEN };
  }
  // With no slice, Kubernetes knows nothing of what is behind the ClusterIP, and Caddy dials it.
  for (const { metadata, spec } of inputs.services) {
    const isOpaque = spec?.clusterIP !== "None" && slices.get(keyOf(metadata))?.length === 0;
    if (isOpaque) slices.delete(keyOf(metadata));
  }
  return { slices };
}

function compact({ addressType, ports, endpoints }: EndpointSlice): Slice {
  const addressesOf = (some: EndpointSlice["endpoints"]): string[] =>
    (some ?? []).flatMap(({ addresses }) => addresses[0] ?? []);
  return {
    family: addressType,
    portNames: (ports ?? []).map(({ name }) => name ?? ""),
    all: addressesOf(endpoints),
    ready: addressesOf((endpoints ?? []).filter(({ conditions }) => conditions?.ready !== false)),
  };
}

export function statesOf(backends: readonly Weighted[], { slices }: PodCounts): BackendState[] {
  const total = backends.reduce((sum, { weight }) => sum + weight, 0);
  return backends.map(({ backend, weight }) => {
    const share = total > 0 ? weight / total : 0;
    if ("why" in backend) return { service: backend.service, share, missing: backend.why };
    const { namespace, service, port, type, address, portName } = backend;
    if (type === "externalName") return { namespace, service, port, share, externalName: address };
    const own = slices?.get(`${namespace}/${service}`)?.filter(({ portNames }) => portNames.includes(portName));
    return { namespace, service, port, share, pods: own && { ready: count(own, "ready"), total: count(own, "all") } };
  });
}

/** A dual-stack pod is listed once in each family, and a pod that moves between slices is in both for a moment. */
function count(slices: Slice[], which: "ready" | "all"): number {
  const families = [...Map.groupBy(slices, ({ family }) => family).values()];
  return Math.max(0, ...families.map((own) => new Set(own.flatMap((slice) => slice[which])).size));
}

function isDown({ missing, pods }: BackendState): boolean {
  return missing !== undefined || pods?.ready === 0;
}

/** Whether no request gets through to any of these backends. */
export function areDown(backends: BackendState[]): boolean {
  return backends.length > 0 && backends.every((backend) => backend.share === 0 || isDown(backend));
}

/** For an Ingress's route: while its canary has no ready pod, the main backend gets all the requests. */
export function afterFallback(backends: BackendState[]): BackendState[] {
  if (backends[1]?.pods?.ready !== 0) return backends;
  return backends.map((backend, index) => ({ ...backend, share: index === 0 ? 1 : 0 }));
}

/** What is wrong with a backend that gets requests, and what to do. */
export function backendFault({ namespace, service, share, pods, missing }: BackendState): string | undefined {
  if (share === 0) return undefined;
  if (missing) return `${missing.replace(/\.$/, "")}. Correct the rule's backend, or the Service.`;
  if (pods?.ready !== 0) return undefined;
  const name = `Service ${namespace}/${service}`;
  if (pods.total === 0) return `${name} has no pods. Check its selector, and that its workload has replicas.`;
  return `${name} has no ready pod, out of ${pods.total}. \`kubectl -n ${namespace} get pods\` shows their state.`;
}
