import type * as k8s from "@kubernetes/client-node";

/** A type of @kubernetes/client-node as it is in raw JSON, where timestamps are strings and not Dates. */
export type Wire<T> = T extends Date
  ? string
  : T extends (infer Item)[]
    ? Wire<Item>[]
    : T extends object
      ? { [Key in keyof T]: Wire<T[Key]> }
      : T;

export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: Wire<k8s.V1ObjectMeta> & { name: string };
}

type Stored<T> = Omit<Wire<T>, "metadata"> & KubeObject;

export type ConfigMap = Stored<k8s.V1ConfigMap>;
export type DaemonSet = Stored<k8s.V1DaemonSet>;
export type Deployment = Stored<k8s.V1Deployment>;
export type EndpointSlice = Stored<k8s.V1EndpointSlice>;
export type Ingress = Stored<k8s.V1Ingress>;
export type IngressClass = Stored<k8s.V1IngressClass>;
export type KubeEvent = Stored<k8s.CoreV1Event>;
export type KubeNode = Stored<k8s.V1Node>;
export type Lease = Stored<k8s.V1Lease>;
export type Pod = Stored<k8s.V1Pod>;
export type Secret = Stored<k8s.V1Secret>;
export type Service = Stored<k8s.V1Service>;

export interface ObjectKey {
  namespace?: string;
  name: string;
}

/** A kind, with what is needed to build its URLs. */
export interface Resource<T extends KubeObject = KubeObject> {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
  /** Never set: it carries the object's type to the client's methods. */
  object?: T;
}

export function resource<T extends KubeObject>(apiVersion: string, kind: string, plural: string): Resource<T> {
  return { apiVersion, kind, plural, namespaced: true };
}

export const configMaps = resource<ConfigMap>("v1", "ConfigMap", "configmaps");
export const daemonSets = resource<DaemonSet>("apps/v1", "DaemonSet", "daemonsets");
export const deployments = resource<Deployment>("apps/v1", "Deployment", "deployments");
export const endpointSlices = resource<EndpointSlice>("discovery.k8s.io/v1", "EndpointSlice", "endpointslices");
export const ingresses = resource<Ingress>("networking.k8s.io/v1", "Ingress", "ingresses");
export const kubeEvents = resource<KubeEvent>("v1", "Event", "events");
export const leases = resource<Lease>("coordination.k8s.io/v1", "Lease", "leases");
export const pods = resource<Pod>("v1", "Pod", "pods");
export const secrets = resource<Secret>("v1", "Secret", "secrets");
export const services = resource<Service>("v1", "Service", "services");
export const nodes = { ...resource<KubeNode>("v1", "Node", "nodes"), namespaced: false };
export const ingressClasses = {
  ...resource<IngressClass>("networking.k8s.io/v1", "IngressClass", "ingressclasses"),
  namespaced: false,
};

/** `namespace/name`, or the bare name of a cluster-scoped object. */
export function keyOf({ namespace, name }: ObjectKey): string {
  return namespace ? `${namespace}/${name}` : name;
}

/** The reverse of `keyOf`. */
export function parseKey(text: string): ObjectKey {
  const [name = "", namespace] = text.split("/").reverse();
  return { namespace, name };
}

/** A time as a Lease must have it, in microseconds. */
export function microTime(time: Date): string {
  return time.toISOString().replace("Z", "000Z");
}

/** Orders by code unit, so that no result depends on the locale. */
export function compareText(a: string, b: string): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

/**
 * A string that differs between any two states of an object. The resourceVersion alone is not enough, because an etcd
 * that was restored from a backup hands out old ones again. The time of the last write tells such states apart.
 */
export function versionOf({ uid, resourceVersion, generation, managedFields = [] }: KubeObject["metadata"]): string {
  const written = Math.max(0, ...managedFields.map(({ time }) => Date.parse(time ?? "") || 0));
  return [uid, resourceVersion, generation, written].join();
}

/** Whether an object is in one of these namespaces. An empty list means every namespace. */
export function isInNamespaces({ namespace = "" }: ObjectKey, namespaces: string[]): boolean {
  return namespaces.length === 0 || namespaces.includes(namespace);
}
