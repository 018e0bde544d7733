import * as api from "../../kube/gateway.ts";
import {
  type ConfigMap,
  configMaps,
  type KubeObject,
  keyOf,
  type ObjectKey,
  type Resource,
} from "../../kube/objects.ts";
import { referenceTo } from "../../kube/problem.ts";
import type { Options } from "../../options/options.ts";
import { oldestFirst } from "../ingress/selection.ts";
import type { AttachedRoute } from "./attach.ts";
import { isFault } from "./conditions.ts";
import type { Frame } from "./frame.ts";
import { MOST_AUTHORITIES, References } from "./references.ts";

/** The objects of every class, in any order. A kind whose CRD is not installed has none. */
export interface GatewayObjects {
  classes: api.GatewayClass[];
  gateways: api.Gateway[];
  listenerSets: api.ListenerSet[];
  httpRoutes: api.HttpRoute[];
  grpcRoutes: api.GrpcRoute[];
  grants: api.ReferenceGrant[];
  policies: api.BackendTlsPolicy[];
  /** For their labels. One that is left out has only the label that Kubernetes gives every namespace. */
  namespaces: KubeObject[];
  /** By `namespace/name`: the key `ca.crt` of each ConfigMap that is named as an authority, or "" if it has none. */
  authorities: ReadonlyMap<string, string>;
}

export const NO_GATEWAY_OBJECTS: GatewayObjects = {
  classes: [],
  gateways: [],
  listenerSets: [],
  httpRoutes: [],
  grpcRoutes: [],
  grants: [],
  policies: [],
  namespaces: [],
  authorities: new Map(),
};

export type RouteObjects = Pick<GatewayObjects, "httpRoutes" | "grpcRoutes">;

/** What the model's ports and their hosts are built from. */
export interface GatewayInputs {
  frame: Frame;
  /** Oldest first. */
  routes: AttachedRoute[];
  /** Every route that was read, whoever serves it. */
  found: RouteObjects;
}

/** Sorts objects of any kinds, such as those of manifests. Each must have its `apiVersion` and `kind`. */
export function gatewayObjectsIn(objects: KubeObject[]): GatewayObjects {
  const groupOf = (apiVersion = ""): string => apiVersion.replace(/[^/]*$/, "");
  const all = <T extends KubeObject>({ apiVersion, kind }: Resource<T>): T[] =>
    objects.filter((it) => it.kind === kind && groupOf(it.apiVersion) === groupOf(apiVersion)) as T[];
  return {
    classes: all(api.gatewayClasses),
    gateways: all(api.gateways),
    listenerSets: all(api.listenerSets),
    httpRoutes: all(api.httpRoutes),
    grpcRoutes: all(api.grpcRoutes),
    grants: all(api.referenceGrants),
    policies: all(api.backendTlsPolicies),
    namespaces: all(api.namespaces),
    authorities: new Map(all(configMaps).map((it) => [keyOf(referenceTo(configMaps, it)), authorityIn(it)])),
  };
}

export function authorityIn({ data, binaryData }: ConfigMap): string {
  return data?.["ca.crt"] ?? Buffer.from(binaryData?.["ca.crt"] ?? "", "base64").toString();
}

export function isOurClass({ metadata, spec }: api.GatewayClass, { gatewayClassNames: names }: Options): boolean {
  return spec.controllerName === api.GATEWAY_CONTROLLER_NAME && (names.length === 0 || names.includes(metadata.name));
}

/** The ConfigMaps that policies and our Gateways name as authorities, and may use. */
export function authoritiesNamedBy(objects: GatewayObjects, options: Options): ObjectKey[] {
  const classes = new Set(objects.classes.filter((it) => isOurClass(it, options)).map(({ metadata }) => metadata.name));
  const gateways = objects.gateways.filter(({ spec }) => classes.has(spec.gatewayClassName)).sort(oldestFirst);
  const ofGateways = gateways.flatMap((gateway) =>
    validationsOf(gateway).flatMap(({ caCertificateRefs }) =>
      caCertificateRefs.map((ref) => ({ ref, object: referenceTo(api.gateways, gateway) })),
    ),
  );
  const ofPolicies = (gateways.length > 0 ? objects.policies.toSorted(oldestFirst) : []).flatMap((policy) =>
    (policy.spec.validation.caCertificateRefs ?? []).map((ref) => ({
      ref,
      object: referenceTo(api.backendTlsPolicies, policy),
    })),
  );
  const references = new References(objects);
  const named = new Map<string, Map<string, ObjectKey>>();
  for (const { ref, object } of [...ofGateways, ...ofPolicies]) {
    const key = references.resolve(ref, { object, field: [] }, { kind: "ConfigMap", otherwise: "" });
    const own = named.get(object.namespace) ?? new Map<string, ObjectKey>();
    // A reference can have a name that no object can, and that a URL would read as something else.
    if (isFault(key) || !/^[a-z0-9][-a-z0-9.]*$/.test(key.name) || own.size === MOST_AUTHORITIES) continue;
    named.set(object.namespace, own.set(keyOf(key), key));
  }
  return [...new Map([...named.values()].flatMap((own) => [...own])).values()];
}

/** How a Gateway checks clients' certificates, by default and on single ports. */
export function validationsOf({ spec }: api.Gateway): NonNullable<api.FrontendTls["validation"]>[] {
  const { default: byDefault, perPort = [] } = spec.tls?.frontend ?? {};
  return [byDefault, ...perPort.map(({ tls }) => tls)].flatMap((tls) => tls?.validation ?? []);
}

/** The selectors by which Gateways and ListenerSets pick namespaces. */
export function selectorsIn({
  gateways,
  listenerSets,
}: Pick<GatewayObjects, "gateways" | "listenerSets">): api.LabelSelector[] {
  const ofListeners = [...gateways, ...listenerSets].flatMap(({ spec }) =>
    spec.listeners.map((it) => it.allowedRoutes),
  );
  const allowed = [...gateways.map(({ spec }) => spec.allowedListeners), ...ofListeners].map((it) => it?.namespaces);
  return allowed.flatMap((it) => (it?.from === "Selector" && it.selector) || []);
}
