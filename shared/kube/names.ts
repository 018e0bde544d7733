/** The fixed names of an installation's objects, in its own namespace. */
export const OPTIONS_NAME = "forecaddie-options";
export const CONFIG_NAME = "forecaddie-config";
export const HOSTS_NAME = "forecaddie-hosts";
export const LOADED_NAME = "forecaddie-loaded";
export const PROBE_NAME = "forecaddie-probe";
export const GATEWAYS_NAME = "forecaddie-gateways";
export const BUILD_LEASE_NAME = "forecaddie-build";
export const STATUS_LEASE_NAME = "forecaddie-status";
export const ISSUER_LEASE_NAME = "forecaddie-issuer";
export const CHALLENGES_NAME = "forecaddie-challenges";
export const CHALLENGE_RESULTS_NAME = "forecaddie-challenge-results";
export const SERVICE_NAME = "forecaddie";
export const GATEWAY_SERVICE_PREFIX = "forecaddie-gateway-";
export const FORWARDER_NAME = "forecaddie-forwarder";
export const DEFAULT_NAMESPACE = "forecaddie";

/** The prefix of our own labels and annotations. */
export const PREFIX = "forecaddie.io";

/** No pod has this label. A Service that selects it keeps its address, and leads nowhere. */
export const PARKED_LABEL = `${PREFIX}/parked`;

/** `spec.controller` of the IngressClasses that the chart creates. */
export const CONTROLLER_NAME = `${PREFIX}/ingress-controller`;

export const NAMESPACE_NAME = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;

/** The label on an EndpointSlice that names its Service. */
export const SERVICE_LABEL = "kubernetes.io/service-name";
