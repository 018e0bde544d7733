// Which pod port each Gateway's port has. It is kept beside the record of owners, and for the same reason: deleting or
// rolling back the config must hand nothing over.
import * as z from "zod";
import { type Cluster, readConfigMap } from "../../kube/cluster.ts";
import { GATEWAY_NAME_LABEL } from "../../kube/gateway.ts";
import { HOSTS_NAME, PREFIX } from "../../kube/names.ts";
import { type ConfigMap, services } from "../../kube/objects.ts";
import type { PortRecord, PortState } from "../../translate/gateway/ports.ts";

/** The key in the ConfigMap `forecaddie-hosts`. */
export const PORTS_KEY = "gateway-ports";

/** The annotation on a Gateway's Service that has the Gateway's `namespace/name`. */
export const GATEWAY_ANNOTATION = `${PREFIX}/gateway`;

const allocation = z.object({
  podPort: z.int(),
  payer: z.string().optional(),
  releasedAt: z.iso.datetime().optional(),
});
const portRecord = z.object({ last: z.int().optional(), ports: z.record(z.string(), allocation) });

/** Undefined for a record with nothing in it, so that an installation without Gateways stores none. */
export function encodePorts(record: PortRecord): string | undefined {
  const isEmpty = record.last === undefined && Object.keys(record.ports).length === 0;
  return isEmpty ? undefined : JSON.stringify(portRecord.parse(record));
}

/** `stored` is the ConfigMap `forecaddie-hosts`. A record that cannot be read is made again from the Services. */
export async function readPortState({ kube, namespace }: Cluster, stored: ConfigMap | undefined): Promise<PortState> {
  const targeted = new Map<number, string>();
  for (const { metadata, spec } of await kube.list(services, { namespace, labelSelector: GATEWAY_NAME_LABEL })) {
    const gateway = metadata.annotations?.[GATEWAY_ANNOTATION] ?? `${namespace}/${metadata.name}`;
    for (const { port, targetPort } of spec?.ports ?? []) {
      if (typeof targetPort === "number") targeted.set(targetPort, `${gateway}:${port}`);
    }
  }
  return { record: decodePorts(stored?.data?.[PORTS_KEY] ?? ""), targeted, now: new Date() };
}

export async function readPodPorts(cluster: Cluster): Promise<number[]> {
  const { ports } = decodePorts((await readConfigMap(cluster, HOSTS_NAME))?.data?.[PORTS_KEY] ?? "");
  return Object.values(ports).map(({ podPort }) => podPort);
}

function decodePorts(text: string): PortRecord {
  try {
    return portRecord.parse(JSON.parse(text));
  } catch {
    return { ports: {} };
  }
}
