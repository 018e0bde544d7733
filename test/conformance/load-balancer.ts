// Stands in for a load balancer's controller. kube-proxy then leads each address to the Service's pods.
import type { KubeClient } from "../../shared/kube/client.ts";
import { ignoreStatus } from "../../shared/kube/errors.ts";
import { services } from "../../shared/kube/objects.ts";
import { watch } from "../../shared/kube/watch.ts";
import { LOAD_BALANCER_NETWORK } from "../node/machine/inside.ts";

/** Gives every Service of type LoadBalancer an address that no other has had. It never returns. */
export async function assignAddresses(kube: KubeClient): Promise<void> {
  let count = 0;
  for await (const { type, object } of watch(kube, services)) {
    if (type !== "changed" || object.spec.type !== "LoadBalancer" || object.status.loadBalancer.ingress) continue;
    const ip = `${LOAD_BALANCER_NETWORK}.${Math.floor(count / 250)}.${1 + (count++ % 250)}`;
    const { namespace, name, resourceVersion } = object.metadata;
    const patch = { metadata: { resourceVersion }, status: { loadBalancer: { ingress: [{ ip }] } } };
    // After a conflict, the watch brings the newer Service.
    await kube.patch(services, { namespace, name }, patch, { subresource: "status" }).catch(ignoreStatus(404, 409));
  }
}
