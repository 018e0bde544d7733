import { isIP } from "node:net";
import type { Service } from "../../../shared/kube/objects.ts";
import { interned } from "./interned.ts";

/** What the sidecar keeps of a Service. */
export interface LiveService {
  /** Absent for a headless Service and an ExternalName. */
  clusterIP?: string;
  externalName?: string;
  /** Kubernetes writes its slices, so they give each port its `target`. */
  selects: boolean;
  /** The TCP ports. `target` is absent if the pods name their port. */
  ports: { name: string; port: number; target?: number }[];
}

export function compactService({ spec = {} }: Service): LiveService {
  const ports = (spec.ports ?? []).filter(({ protocol = "TCP" }) => protocol === "TCP");
  return {
    clusterIP: isIP(spec.clusterIP ?? "") ? spec.clusterIP : undefined,
    externalName: spec.type === "ExternalName" ? spec.externalName?.toLowerCase() : undefined,
    selects: Object.keys(spec.selector ?? {}).length > 0,
    ports: interned(
      ports.map(({ name = "", port, targetPort = port }) => {
        return { name, port, target: typeof targetPort === "number" ? targetPort : undefined };
      }),
    ),
  };
}
