// What the forwarder also watches for Gateway API.
import { namespaceScopes, type Scope } from "../../shared/kube/client.ts";
import { GATEWAY_RESOURCES, namespaces } from "../../shared/kube/gateway.ts";
import { type KubeObject, leases, type Resource } from "../../shared/kube/objects.ts";
import { decodeReport, REPORT_KEY } from "../../shared/protocol/report.ts";
import type { Flags } from "./flags.ts";

export interface GatewayWatch {
  resource: Resource;
  scope: Scope;
  /** The only part of an object that matters. A change that leaves it as it was is not sent. */
  essence?(object: KubeObject): unknown;
}

export function gatewayWatches({ namespace: own, watchNamespaces }: Flags): GatewayWatch[] {
  const kinds = GATEWAY_RESOURCES.flatMap((resource) =>
    namespaceScopes(resource.namespaced ? watchNamespaces : []).map((namespace) => ({
      resource,
      scope: { namespace },
    })),
  );
  return [
    ...kinds,
    // Listeners admit routes by their namespace's labels. Every namespace has one with its name.
    { resource: namespaces, scope: {}, essence: ({ metadata }) => ownLabels(metadata.labels) },
    // Sidecars renew their reports every minute, which must wake no function.
    {
      resource: leases,
      scope: { namespace: own, labelSelector: REPORT_KEY },
      essence: (lease) => decodeReport(lease, new Date()).gateway,
    },
  ];
}

function ownLabels({ "kubernetes.io/metadata.name": _, ...labels }: Record<string, string> = {}): object | undefined {
  return Object.keys(labels).length > 0 ? labels : undefined;
}
