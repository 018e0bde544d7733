// Small stand-ins for Gateway API's CRDs. They serve the same kinds, but check nothing and fill in no defaults.
import { GATEWAY_GROUP } from "../../shared/kube/gateway.ts";
import type { Manifest } from "./chart.ts";

const ANYTHING = { type: "object", "x-kubernetes-preserve-unknown-fields": true };

function condition(type: string): object {
  return { name: type, type: "string", jsonPath: `.status.conditions[?(@.type=="${type}")].status` };
}

function column(name: string, jsonPath: string): object {
  return { name, type: "string", jsonPath };
}

const HOSTNAMES = [column("Hostnames", ".spec.hostnames")];
const ADDRESS = column("Address", ".status.addresses[*].value");

/** Each kind's plural, and what `kubectl get` shows of it. */
const KINDS: Record<string, [plural: string, columns: object[]]> = {
  GatewayClass: ["gatewayclasses", [column("Controller", ".spec.controllerName"), condition("Accepted")]],
  Gateway: ["gateways", [column("Class", ".spec.gatewayClassName"), ADDRESS, condition("Programmed")]],
  ListenerSet: ["listenersets", [condition("Accepted"), condition("Programmed")]],
  HTTPRoute: ["httproutes", HOSTNAMES],
  GRPCRoute: ["grpcroutes", HOSTNAMES],
  ReferenceGrant: ["referencegrants", []],
  BackendTLSPolicy: ["backendtlspolicies", []],
};
const ALSO_BETA = ["GatewayClass", "Gateway", "HTTPRoute", "ReferenceGrant"];

export function gatewayCrds(): Manifest[] {
  return Object.entries(KINDS).map(([kind, [plural, additionalPrinterColumns]]) => ({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: {
      name: `${plural}.${GATEWAY_GROUP}`,
      // The API server wants this for every group under k8s.io.
      annotations: { "api-approved.kubernetes.io": "unapproved, a stand-in for the local stack" },
    },
    spec: {
      group: GATEWAY_GROUP,
      scope: kind === "GatewayClass" ? "Cluster" : "Namespaced",
      names: { kind, plural },
      versions: ["v1", ...(ALSO_BETA.includes(kind) ? ["v1beta1"] : [])].map((name) => ({
        name,
        served: true,
        storage: name === "v1",
        schema: { openAPIV3Schema: { type: "object", properties: { spec: ANYTHING, status: ANYTHING } } },
        subresources: kind === "ReferenceGrant" ? {} : { status: {} },
        additionalPrinterColumns,
      })),
    },
  }));
}
