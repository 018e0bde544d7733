// The state of Gateway API in a cluster, for `status` and `doctor`.
import type { Cluster } from "../kube/cluster.ts";
import { discover, UnknownKindError } from "../kube/discovery.ts";
import { type Condition, GATEWAY_RESOURCES } from "../kube/gateway.ts";
import { compareText, keyOf } from "../kube/objects.ts";
import type { GatewayResult, GatewayResults } from "../translate/gateway/result.ts";

export interface GatewaySummary {
  /** `namespace/name` */
  gateway: string;
  addresses: string[];
  /** Those that it has accepted. */
  routes: number;
  /** Why it, or one of its listeners, is not programmed. */
  faults: string[];
}

export interface GatewayApiStatus {
  /** The kinds whose CRD is not installed, or is too old. */
  missingKinds: string[];
  /** The GatewayClasses that are served. */
  classes: string[];
  routes: number;
  gateways: GatewaySummary[];
}

export async function describeGatewayApi({ kube }: Cluster, results: GatewayResults): Promise<GatewayApiStatus> {
  const missing = GATEWAY_RESOURCES.map((resource) =>
    discover(kube, resource).then(
      () => [],
      (error: unknown) => (error instanceof UnknownKindError ? [resource.kind] : Promise.reject(error)),
    ),
  );
  const attachedTo = results.routes.map(
    ({ parents }) =>
      new Set(parents.flatMap(({ gateway, attachments }) => (attachments.length > 0 ? keyOf(gateway) : []))),
  );
  const gateways = results.gateways.map((result) => ({
    gateway: keyOf(result.object),
    addresses: (result.source.status?.addresses ?? []).map(({ value }) => value),
    routes: attachedTo.filter((keys) => keys.has(keyOf(result.object))).length,
    faults: faultsOf(result, results),
  }));
  return {
    missingKinds: (await Promise.all(missing)).flat(),
    classes: results.classes.map(({ object }) => object.name).sort(),
    routes: results.routes.length,
    gateways: gateways.sort((a, b) => compareText(a.gateway, b.gateway)),
  };
}

function faultsOf(gateway: GatewayResult, { listenerSets }: GatewayResults): string[] {
  const { metadata, status } = gateway.source;
  const own = whyNotProgrammed(status?.conditions ?? [], metadata.generation);
  const sets = listenerSets.filter((set) => keyOf(set.gateway) === keyOf(gateway.object));
  const listeners = [gateway, ...sets].flatMap(({ source, object }) =>
    (source.status?.listeners ?? []).flatMap(({ name, conditions }) => {
      const why = whyNotProgrammed(conditions, source.metadata.generation);
      const where = object === gateway.object ? "" : ` of ${object.kind} ${keyOf(object)}`;
      return why && why !== own ? `listener ${name}${where}: ${why}` : [];
    }),
  );
  return own ? [own, ...listeners] : listeners;
}

/** Goes by a status as it is written, in which `Programmed` means that the pods have loaded the object. */
export function whyNotProgrammed(conditions: Condition[], generation: number | undefined): string | undefined {
  const failed = (wanted: string): Condition | undefined =>
    conditions.find(({ type, status }) => type === wanted && status !== "True");
  const programmed = conditions.find(({ type }) => type === "Programmed");
  if (!programmed || programmed.observedGeneration !== generation) return "it has no status for its present spec yet";
  return failed("Programmed") && (failed("Accepted") ?? failed("ResolvedRefs") ?? programmed).message;
}
