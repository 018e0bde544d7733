// Gateway API's objects, with the fields that we read or write. A field that the CRD gives a default is optional here,
// since objects are also read from files.
import type { GrpcRule, HttpRule } from "./gateway-rules.ts";
import { PREFIX } from "./names.ts";
import { type KubeObject, type Resource, resource } from "./objects.ts";

export const GATEWAY_GROUP = "gateway.networking.k8s.io";
export const GATEWAY_API_VERSION = `${GATEWAY_GROUP}/v1`;

/** `spec.controllerName` of the GatewayClasses that we serve. */
export const GATEWAY_CONTROLLER_NAME = `${PREFIX}/gateway-controller`;

/** The label on a Gateway's Service that names the Gateway. */
export const GATEWAY_NAME_LABEL = `${GATEWAY_GROUP}/gateway-name`;

export interface Condition {
  type: string;
  status: "True" | "False" | "Unknown";
  reason: string;
  message: string;
  observedGeneration?: number;
  lastTransitionTime?: string;
}

/** What an absent field stands for depends on where the reference is. */
export interface Reference {
  group?: string;
  kind?: string;
  namespace?: string;
  name: string;
}

export interface ParentReference extends Reference {
  sectionName?: string;
  port?: number;
}

export interface LabelSelector {
  matchLabels?: Record<string, string>;
  matchExpressions?: { key: string; operator: string; values?: string[] }[];
}

export interface AllowedNamespaces {
  from?: "All" | "Same" | "Selector" | "None";
  selector?: LabelSelector;
}

export interface RouteKind {
  group?: string;
  kind: string;
}

export interface GatewayClass extends KubeObject {
  spec: { controllerName: string; parametersRef?: Reference; description?: string };
  status?: { conditions?: Condition[]; supportedFeatures?: { name: string }[] };
}

export interface GatewayListener {
  name: string;
  port: number;
  protocol: string;
  hostname?: string;
  tls?: { mode?: "Terminate" | "Passthrough"; certificateRefs?: Reference[]; options?: Record<string, string> };
  allowedRoutes?: { namespaces?: AllowedNamespaces; kinds?: RouteKind[] };
}

export interface ListenerStatus {
  name: string;
  supportedKinds?: RouteKind[];
  attachedRoutes: number;
  conditions: Condition[];
}

export interface FrontendTls {
  validation?: { caCertificateRefs: Reference[]; mode?: "AllowValidOnly" | "AllowInsecureFallback" };
}

export interface Gateway extends KubeObject {
  spec: {
    gatewayClassName: string;
    listeners: GatewayListener[];
    addresses?: { type?: string; value?: string }[];
    infrastructure?: {
      labels?: Record<string, string>;
      annotations?: Record<string, string>;
      parametersRef?: Reference;
    };
    allowedListeners?: { namespaces?: AllowedNamespaces };
    tls?: {
      backend?: { clientCertificateRef?: Reference };
      frontend?: { default?: FrontendTls; perPort?: { port: number; tls: FrontendTls }[] };
    };
  };
  status?: {
    addresses?: { type?: string; value: string }[];
    conditions?: Condition[];
    listeners?: ListenerStatus[];
    attachedListenerSets?: number;
  };
}

export interface ListenerSet extends KubeObject {
  spec: { parentRef: Reference; listeners: GatewayListener[] };
  status?: { conditions?: Condition[]; listeners?: ListenerStatus[] };
}

export interface RouteParentStatus {
  parentRef: ParentReference;
  controllerName: string;
  conditions: Condition[];
}

interface RouteOf<Rule> extends KubeObject {
  spec: { parentRefs?: ParentReference[]; hostnames?: string[]; rules?: Rule[] };
  status?: { parents?: RouteParentStatus[] };
}

export type HttpRoute = RouteOf<HttpRule>;
export type GrpcRoute = RouteOf<GrpcRule>;
export type GatewayRoute = HttpRoute | GrpcRoute;

export interface ReferenceGrant extends KubeObject {
  spec: {
    from: { group: string; kind: string; namespace: string }[];
    to: { group: string; kind: string; name?: string }[];
  };
}

export interface PolicyAncestorStatus {
  ancestorRef: ParentReference;
  controllerName: string;
  conditions: Condition[];
}

export interface BackendTlsPolicy extends KubeObject {
  spec: {
    targetRefs: (Reference & { sectionName?: string })[];
    validation: {
      hostname: string;
      caCertificateRefs?: Reference[];
      wellKnownCACertificates?: string;
      subjectAltNames?: { type: string; hostname?: string; uri?: string }[];
    };
    options?: Record<string, string>;
  };
  status?: { ancestors?: PolicyAncestorStatus[] };
}

export const gatewayClasses = {
  ...resource<GatewayClass>(GATEWAY_API_VERSION, "GatewayClass", "gatewayclasses"),
  namespaced: false,
};
export const gateways = resource<Gateway>(GATEWAY_API_VERSION, "Gateway", "gateways");
export const listenerSets = resource<ListenerSet>(GATEWAY_API_VERSION, "ListenerSet", "listenersets");
export const httpRoutes = resource<HttpRoute>(GATEWAY_API_VERSION, "HTTPRoute", "httproutes");
export const grpcRoutes = resource<GrpcRoute>(GATEWAY_API_VERSION, "GRPCRoute", "grpcroutes");
export const ROUTE_KINDS = [httpRoutes.kind, grpcRoutes.kind];
export const backendTlsPolicies = resource<BackendTlsPolicy>(
  GATEWAY_API_VERSION,
  "BackendTLSPolicy",
  "backendtlspolicies",
);
/** Older CRDs serve this kind only as v1beta1, and the present ones serve that too. */
export const referenceGrants = resource<ReferenceGrant>(
  `${GATEWAY_GROUP}/v1beta1`,
  "ReferenceGrant",
  "referencegrants",
);

/** Listeners select routes by their namespace's labels. */
export const namespaces = { ...resource<KubeObject>("v1", "Namespace", "namespaces"), namespaced: false };

export const GATEWAY_RESOURCES: Resource[] = [
  gatewayClasses,
  gateways,
  listenerSets,
  httpRoutes,
  grpcRoutes,
  referenceGrants,
  backendTlsPolicies,
];

export function isRouteKind(kind: string | undefined): kind is string {
  return ROUTE_KINDS.includes(kind ?? "");
}
