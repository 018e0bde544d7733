// The frame is all that routes attach to or are judged by: classes, Gateways, ListenerSets, grants and policies. It
// depends on no route and no Service, so a build of some routes has the same frame as a build of all.
import { GATEWAY_GROUP, gateways, type Reference } from "../../kube/gateway.ts";
import { type KubeObject, keyOf, type ObjectKey } from "../../kube/objects.ts";
import { budgetOf } from "../../options/budget.ts";
import type { Options } from "../../options/options.ts";
import { oldestFirst } from "../ingress/selection.ts";
import { markConflicts } from "./conflicts.ts";
import {
  isAccepted,
  listenersOf,
  type ParsedClass,
  type ParsedGateway,
  parseClass,
  parseGateway,
  parseSet,
} from "./gateways.ts";
import { type GatewayObjects, isOurClass } from "./inputs.ts";
import { describeListener, type ParsedListener } from "./listener.ts";
import { Namespaces } from "./namespaces.ts";
import { Policies } from "./policies.ts";
import { type Allocation, allocatePorts, NO_PORTS, type PortRecord, type PortState, portKeyOf } from "./ports.ts";
import { References } from "./references.ts";

export interface Frame {
  /** What it was made from. Routes among them are ignored. */
  objects: GatewayObjects;
  classes: ParsedClass[];
  gateways: ParsedGateway[];
  /** By `parentKey`: the Gateways and their ListenerSets. */
  parents: Map<string, Parent>;
  /** By pod port, and then by hostname: the listeners that are on a port. */
  listeners: Map<number, Map<string, ParsedListener>>;
  /** The record that is to be stored. */
  ports: PortRecord;
  /** The pod ports that the stored record does not have yet. They may still go to another Gateway. */
  pending: Set<number>;
  namespaces: Namespaces;
  references: References;
  policies: Policies;
}

export interface Parent {
  gateway: ParsedGateway;
  listeners: ParsedListener[];
}

export function parentKey(kind: string, key: ObjectKey): string {
  return `${kind} ${keyOf(key)}`;
}

/** The key of what a `parentRef` names. */
export function parentKeyOf(
  { group = GATEWAY_GROUP, kind = gateways.kind, ...key }: Reference,
  own = "default",
): string {
  return group === GATEWAY_GROUP ? parentKey(kind, { namespace: key.namespace ?? own, name: key.name }) : "";
}

export function buildFrame(objects: GatewayObjects, options: Options, state: PortState = NO_PORTS): Frame {
  const [namespaces, references] = [new Namespaces(objects.namespaces), new References(objects)];
  const classes = byAge(objects.classes.filter((it) => isOurClass(it, options))).map(parseClass);
  const sets = Map.groupBy(byAge(objects.listenerSets), ({ metadata, spec }) =>
    parentKeyOf(spec.parentRef, metadata.namespace),
  );
  const parsed = byAge(objects.gateways).flatMap((source) => {
    const ofClass = classes.find(({ object }) => object.name === source.spec.gatewayClassName);
    if (!ofClass) return [];
    const gateway = parseGateway(source, ofClass, { references, options });
    const own = sets.get(parentKey(gateways.kind, gateway.object)) ?? [];
    gateway.sets = own.map((set) => parseSet(set, gateway, { references, options, namespaces }));
    markConflicts(
      gateway.sets.map(({ listeners }) => listeners),
      gateway.listeners,
    );
    return gateway;
  });
  limitListeners(parsed, options);
  const ports = assignPorts(parsed, state, options);

  const parents = new Map<string, Parent>();
  const listeners: Frame["listeners"] = new Map();
  for (const gateway of parsed) {
    for (const { object, listeners: own } of [gateway, ...gateway.sets]) {
      parents.set(parentKey(object.kind, object), { gateway, listeners: own });
      for (const one of own) {
        if (one.podPort) listeners.set(one.podPort, (listeners.get(one.podPort) ?? new Map()).set(one.hostname, one));
      }
    }
  }
  const policies = new Policies(byAge(objects.policies), references);
  const isNew = ([key, { podPort }]: [string, Allocation]): boolean => state.record.ports[key]?.podPort !== podPort;
  const pending = new Set(
    Object.entries(state === NO_PORTS ? {} : ports.ports)
      .filter(isNew)
      .map(([, it]) => it.podPort),
  );
  return { objects, classes, gateways: parsed, parents, listeners, ports, pending, namespaces, references, policies };
}

function byAge<T extends KubeObject>(objects: T[]): T[] {
  return objects.toSorted(oldestFirst);
}

/** The oldest objects' listeners count first. */
function limitListeners(all: ParsedGateway[], options: Options): void {
  const counts = new Map<string, number>();
  const owners = all.filter(isAccepted).flatMap((gateway) => [gateway, ...gateway.sets]);
  for (const { object, listeners } of owners.sort((a, b) => oldestFirst(a.source, b.source))) {
    const most = budgetOf(options, object.namespace).listeners;
    for (const listener of listeners.filter(({ refusal }) => !refusal)) {
      const count = (counts.get(object.namespace) ?? 0) + 1;
      counts.set(object.namespace, count);
      if (count <= most) continue;
      const message = `${describeListener(listener)} is not served: namespace "${object.namespace}" would pass its budget of ${most} listeners. Use fewer, or have the operator raise "listeners" in the option budget or namespaceBudgets.`;
      listener.refusal = { reason: "TooManyListeners", message, field: listener.field };
    }
  }
}

function assignPorts(all: ParsedGateway[], state: PortState, options: Options): PortRecord {
  const requests = all.filter(isAccepted).flatMap((parsed) =>
    listenersOf(parsed)
      .filter(({ refusal }) => !refusal)
      .map((listener) => {
        const { gateway, spec, owner } = listener;
        return { parsed, listener, gateway, port: spec.port, payer: owner.namespace };
      }),
  );
  const { record, refusals } = allocatePorts(requests, state, options);
  for (const request of requests) {
    const [{ parsed, listener }, key] = [request, portKeyOf(request)];
    const { podPort, releasedAt } = record.ports[key] ?? {};
    const { refused, why = "" } = refusals.get(key) ?? {};
    if (podPort && !releasedAt) listener.podPort = podPort;
    else if (refused === "gateway") parsed.lack = { reason: "NoResources", message: why, field: ["spec"] };
    else {
      const message = `${describeListener(listener)} gets no port. ${why}`;
      listener.refusal = { reason: "PortUnavailable", message, field: [...listener.field, "port"] };
    }
  }
  return record;
}
