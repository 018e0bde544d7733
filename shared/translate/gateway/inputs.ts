import type {
  BackendTlsPolicy,
  Gateway,
  GatewayClass,
  GrpcRoute,
  HttpRoute,
  ListenerSet,
  ReferenceGrant,
} from "../../kube/gateway.ts";
import type { KubeObject } from "../../kube/objects.ts";

/** The objects of every class, in any order. A kind whose CRD is not installed has none. */
export interface GatewayObjects {
  classes: GatewayClass[];
  gateways: Gateway[];
  listenerSets: ListenerSet[];
  httpRoutes: HttpRoute[];
  grpcRoutes: GrpcRoute[];
  grants: ReferenceGrant[];
  policies: BackendTlsPolicy[];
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
