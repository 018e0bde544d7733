import type { KubeClient } from "../../shared/kube/client.ts";
import type { KubeObject, ObjectKey, Resource } from "../../shared/kube/objects.ts";
import { watch } from "../../shared/kube/watch.ts";

/** Each version of one object, until the client's signal aborts. */
export async function* versionsOf<T extends KubeObject>(kube: KubeClient, resource: Resource<T>, key: ObjectKey) {
  for await (const event of watch(kube, resource, {
    namespace: key.namespace,
    fieldSelector: `metadata.name=${key.name}`,
  })) {
    if (event.type === "changed") yield event.object;
  }
}
