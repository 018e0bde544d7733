// The status that each Gateway API object should have.
import { isDeepStrictEqual } from "node:util";
import type { GatewayView } from "../../../shared/installation/gateway/view.ts";
import * as api from "../../../shared/kube/gateway.ts";
import type { KubeObject, Resource } from "../../../shared/kube/objects.ts";
import { fails } from "../../../shared/translate/gateway/conditions.ts";
import { SUPPORTED_FEATURES } from "../../../shared/translate/gateway/features.ts";
import type { GatewayResult, ListenerResult } from "../../../shared/translate/gateway/result.ts";
import { type Moment, stamped, undecided } from "./conditions.ts";
import { gatewayConditions, listenerConditions, listenerSetConditions, type Pods } from "./programmed.ts";
import type { Exposure } from "./services.ts";
import { sharedStatuses } from "./shared-statuses.ts";

export interface StatusWrite {
  resource: Resource;
  object: KubeObject & { status?: object };
  /** The fields of `status` that are ours. One that is undefined is removed. */
  status: Record<string, unknown>;
  /** We have not written a status for this generation of the object before. */
  isFirst: boolean;
  /** A route or a policy has our entries, and all are for an older generation. */
  isOverdue?: boolean;
}

export interface StatusFacts {
  pods: Pods;
  exposureOf(gateway: api.Gateway): Exposure;
  /** The Gateways that we served until their class was deleted. */
  orphans: api.Gateway[];
  /** Empty means all. */
  watchedNamespaces: string[];
  time: string;
}

const MOST_ADDRESSES = 16;

/** Only the statuses that differ from the stored ones. */
export function planStatuses(view: GatewayView, facts: StatusFacts): StatusWrite[] {
  const { pods, time } = facts;
  const write = (
    resource: Resource,
    object: KubeObject & { status?: { conditions?: api.Condition[] } },
    conditions: api.Condition[],
    rest: (moment: Moment) => object,
  ): StatusWrite => {
    const moment = { generation: object.metadata.generation, time };
    const stored = object.status?.conditions;
    const isFirst = !stored?.some(({ observedGeneration }) => observedGeneration === moment.generation);
    return { resource, object, status: { conditions: stamped(conditions, stored, moment), ...rest(moment) }, isFirst };
  };
  const supportedFeatures = SUPPORTED_FEATURES.map((name) => ({ name }));
  const all = [
    ...view.classes.map((it) => write(api.gatewayClasses, it.source, it.conditions, () => ({ supportedFeatures }))),
    ...view.gateways.map((gateway) => {
      const exposure = facts.exposureOf(gateway.source);
      const conditions = gatewayConditions(gateway, exposure, pods);
      return write(api.gateways, gateway.source, conditions, (moment) =>
        gatewayFields(gateway, exposure, pods, moment),
      );
    }),
    ...facts.orphans.map((gateway) => {
      const cause = `GatewayClass "${gateway.spec.gatewayClassName}" does not exist.`;
      const conditions = [undecided("Accepted", cause), fails("Programmed", { reason: "Pending", message: cause })];
      return write(api.gateways, gateway, conditions, () => ({ addresses: undefined, listeners: undefined }));
    }),
    ...view.listenerSets.map((set) =>
      write(api.listenerSets, set.source, listenerSetConditions(set, pods), (moment) => ({
        listeners: listenerStatuses(set.listeners, set.source.status?.listeners, pods, moment),
      })),
    ),
    ...sharedStatuses(view, facts),
  ];
  return all.filter(differs);
}

function differs({ object, status }: StatusWrite): boolean {
  const stored: Record<string, unknown> = { ...object.status };
  const plain = JSON.parse(JSON.stringify(status));
  return Object.keys(status).some((field) => !isDeepStrictEqual(stored[field], plain[field]));
}

function gatewayFields(gateway: GatewayResult, exposure: Exposure, pods: Pods, moment: Moment): object {
  const addresses = exposure.addresses.flatMap(({ ip, hostname }) => [
    ...(ip ? [{ type: "IPAddress", value: ip }] : []),
    ...(hostname ? [{ type: "Hostname", value: hostname }] : []),
  ]);
  return {
    addresses: addresses.length > 0 ? addresses.slice(0, MOST_ADDRESSES) : undefined,
    listeners: listenerStatuses(gateway.listeners, gateway.source.status?.listeners, pods, moment),
    // Older CRDs have neither field, and would drop the count each time.
    attachedListenerSets: gateway.source.spec.allowedListeners ? gateway.attachedListenerSets : undefined,
  };
}

function listenerStatuses(
  listeners: ListenerResult[],
  stored: api.ListenerStatus[] = [],
  pods: Pods,
  moment: Moment,
): api.ListenerStatus[] | undefined {
  if (listeners.length === 0) return undefined;
  return listeners.map((listener) => {
    const { name } = listener.spec;
    return {
      name,
      supportedKinds: listener.supportedKinds.map(({ group = api.GATEWAY_GROUP, kind }) => ({ group, kind })),
      attachedRoutes: listener.attachedRoutes,
      conditions: stamped(
        listenerConditions(listener, pods),
        stored.find((it) => it.name === name)?.conditions,
        moment,
      ),
    };
  });
}
