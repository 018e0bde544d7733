import type { KubeClient } from "../kube/client.ts";

/** One installation: an entry in the fleet. */
export interface Cluster {
  name: string;
  /** The installation's own namespace. */
  namespace: string;
  kube: KubeClient;
}
