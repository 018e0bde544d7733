// Gateway API's features for HTTP and gRPC. A class's status, the docs and the conformance run all come from this table.

export interface Feature {
  name: string;
  /** `core` features are required of every controller. `extended` ones count in the HTTP profile, and `grpc` in that for gRPC. */
  level: "core" | "extended" | "grpc";
  /** Why we do not claim the feature. Absent if we do. */
  lacking?: string;
}

const MIRRORS = "Stock Caddy can send a copy only before or after the request, so a slow mirror would delay the client";
const RETRIES = "`retry` is in the experimental channel";

const core = (name: string): Feature => ({ name, level: "core" });
const extended = (name: string, lacking?: string): Feature => ({ name, level: "extended", lacking });

export const FEATURES: Feature[] = [
  core("Gateway"),
  core("HTTPRoute"),
  core("GRPCRoute"),
  core("ReferenceGrant"),
  extended("BackendTLSPolicy"),
  extended(
    "BackendTLSPolicySANValidation",
    "Stock Caddy checks a backend's certificate only for the name that it sends",
  ),
  extended("GatewayAddressEmpty"),
  extended("GatewayBackendClientCertificate"),
  extended("GatewayFrontendClientCertificateValidation"),
  extended("GatewayFrontendClientCertificateValidationInsecureFallback"),
  extended("GatewayHTTPListenerIsolation"),
  extended("GatewayHTTPSListenerDetectMisdirectedRequests"),
  extended(
    "GatewayInfrastructurePropagation",
    "A Gateway's Service is in the installation's namespace, not in the Gateway's",
  ),
  extended("GatewayPort8080"),
  extended("GatewayStaticAddresses", "Whoever may create a Gateway could take any address"),
  extended("HTTPRoute303RedirectStatusCode"),
  extended("HTTPRoute307RedirectStatusCode"),
  extended("HTTPRoute308RedirectStatusCode"),
  extended("HTTPRouteBackendProtocolH2C"),
  extended("HTTPRouteBackendProtocolWebSocket"),
  extended("HTTPRouteBackendRequestHeaderModification"),
  extended("HTTPRouteBackendTimeout"),
  extended("HTTPRouteCORS"),
  extended("HTTPRouteDestinationPortMatching"),
  extended("HTTPRouteHostRewrite"),
  extended("HTTPRouteMethodMatching"),
  extended("HTTPRouteNamedRouteRule"),
  extended("HTTPRouteParentRefPort"),
  extended("HTTPRoutePathRedirect"),
  extended("HTTPRoutePathRewrite"),
  extended("HTTPRoutePortRedirect"),
  extended("HTTPRouteQueryParamMatching"),
  extended("HTTPRouteRequestMirror", MIRRORS),
  extended("HTTPRouteRequestMultipleMirrors", MIRRORS),
  extended("HTTPRouteRequestPercentageMirror", MIRRORS),
  extended("HTTPRouteRequestTimeout"),
  extended("HTTPRouteResponseHeaderModification"),
  extended("HTTPRouteRetry", RETRIES),
  extended("HTTPRouteRetryBackendTimeout", RETRIES),
  extended("HTTPRouteRetryConnectionError", RETRIES),
  extended("HTTPRouteSchemeRedirect"),
  extended("ListenerSet"),
  { name: "GRPCRouteNamedRouteRule", level: "grpc" },
];

/** Sorted, as a class's status must have them. */
export const SUPPORTED_FEATURES: string[] = FEATURES.filter(({ lacking }) => !lacking)
  .map(({ name }) => name)
  .sort();
