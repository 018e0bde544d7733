// What translation makes of each Gateway API object. Status, Gateways' Services, DNS and `explain` all come from this.
import type {
  BackendTlsPolicy,
  Condition,
  Gateway,
  GatewayClass,
  GatewayListener,
  GatewayRoute,
  ListenerSet,
  ParentReference,
  RouteKind,
} from "../../kube/gateway.ts";
import type { ObjectKey } from "../../kube/objects.ts";
import type { ObjectReference } from "../../kube/problem.ts";

/**
 * Only objects of our classes have a result, and each list has the oldest first. The conditions are those that the
 * objects alone decide. They have no times or generations, and lack `Programmed` and all that depends on a Secret.
 */
export interface GatewayResults {
  classes: ClassResult[];
  gateways: GatewayResult[];
  listenerSets: ListenerSetResult[];
  routes: RouteResult[];
  policies: PolicyResult[];
}

interface Result<T> {
  /** As it was read, with its status. */
  source: T;
  object: ObjectReference;
}

export interface ClassResult extends Result<GatewayClass> {
  conditions: Condition[];
}

export interface GatewayResult extends Result<Gateway> {
  /** `Accepted` and `ResolvedRefs`. Where they apply, `InsecureFrontendValidationMode` and a false `Programmed`. */
  conditions: Condition[];
  /** Its own, in the order of its spec. */
  listeners: ListenerResult[];
  /** The ports that its Service must have, for its own listeners and its ListenerSets'. Empty if it is not accepted. */
  ports: GatewayPort[];
  attachedListenerSets: number;
  /** The Secret whose certificate it shows to backends, if the reference is allowed. */
  clientCertificate?: Required<ObjectKey>;
}

export interface GatewayPort {
  port: number;
  protocol: "HTTP" | "HTTPS";
  /** The port of Caddy's pods that serves it. Absent until `reconcile-config` has allocated one. */
  podPort?: number;
}

export interface ListenerSetResult extends Result<ListenerSet> {
  gateway: ObjectReference;
  /** `Accepted`. */
  conditions: Condition[];
  /** Empty if the Gateway does not allow the set, or is not accepted itself. */
  listeners: ListenerResult[];
}

export interface ListenerResult {
  spec: GatewayListener;
  /** The Gateway or ListenerSet that has it. */
  owner: ObjectReference;
  gateway: ObjectReference;
  /** `Accepted`, `ResolvedRefs` and `Conflicted`, and `OverlappingTLSConfig` where it applies. */
  conditions: Condition[];
  supportedKinds: RouteKind[];
  attachedRoutes: number;
  /** If not, it is never `Programmed`. */
  isServed: boolean;
  /** As in `GatewayPort`. */
  podPort?: number;
  /** What the pods call it in their reports, once they serve it as it is now. Absent without a `podPort`. */
  id?: string;
  /** The Secrets of its certificates, where the reference is allowed. Only the sidecars know whether they are usable. */
  secrets: Required<ObjectKey>[];
}

export interface RouteResult extends Result<GatewayRoute> {
  /** One for each `parentRef` that names a Gateway or ListenerSet of ours. */
  parents: ParentResult[];
  /** It is cert-manager's route for one challenge, and asks for no DNS record. */
  isSolver: boolean;
}

export interface ParentResult {
  /** As the route has it. */
  parentRef: ParentReference;
  gateway: ObjectReference;
  /** `Accepted` and `ResolvedRefs`, and `PartiallyInvalid` where it applies. */
  conditions: Condition[];
  /** Empty if the parent refuses the route. A route that is refused for its own rules stays attached, and answers 500. */
  attachments: Attachment[];
}

export interface Attachment {
  listener: ListenerResult;
  /** What the route's and the listener's hostnames have in common. "" stands for any host. */
  hostnames: string[];
}

export interface PolicyResult extends Result<BackendTlsPolicy> {
  /** The Gateways that have a route to one of its targets. */
  ancestors: ObjectReference[];
  /** `Accepted` and `ResolvedRefs`, which are the same for each ancestor. */
  conditions: Condition[];
}
