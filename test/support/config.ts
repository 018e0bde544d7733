import { CONFIG_NAME } from "../../shared/kube/names.ts";

/** The published ConfigMap, to read or delete. */
export const published = {
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { namespace: "forecaddie", name: CONFIG_NAME },
};

/** Caddy's Service, as it is, with these load balancer addresses. */
export function setBalancer(cluster, ...ingress) {
  const path = "/api/v1/namespaces/forecaddie/services/forecaddie/status";
  const headers = { "content-type": "application/merge-patch+json" };
  return cluster.kube.call({ method: "PATCH", path, headers, body: { status: { loadBalancer: { ingress } } } });
}
