// The conditions of classes, Gateways, ListenerSets and their listeners.
import type { Condition } from "../../kube/gateway.ts";
import { hostnamesCovering } from "../../model/listeners.ts";
import { listenerId } from "../../protocol/ports.ts";
import { type Fault, fails, holds, isFault, messagesOf, resolvedRefs, unless } from "./conditions.ts";
import type { Frame } from "./frame.ts";
import { isAccepted, listenersOf, type ParsedGateway, type ParsedSet } from "./gateways.ts";
import { validationsOf } from "./inputs.ts";
import { isServed, type ParsedListener } from "./listener.ts";
import { listenerOf, portsOf } from "./model-ports.ts";
import type { GatewayPort, GatewayResult, GatewayResults, ListenerResult, ListenerSetResult } from "./result.ts";

export type ListenerResults = Map<ParsedListener, ListenerResult>;

export function listenerResults(frame: Frame, attachedRoutes: (listener: ParsedListener) => number): ListenerResults {
  const results: ListenerResults = new Map();
  const ports = new Map(portsOf(frame).map((port) => [port.podPort, port]));
  for (const gateway of frame.gateways) {
    const all = listenersOf(gateway);
    const overlapping = overlappingIn(all, frame);
    for (const listener of all) {
      const { spec, owner, kinds, certificates, conflict, podPort = 0 } = listener;
      const port = frame.pending.has(podPort) ? undefined : ports.get(podPort);
      const overlap = "Another listener on this port covers some of the same names.";
      const conditions = [
        unless("Accepted", refusalsOf(listener), "The listener is accepted."),
        resolvedRefs(listener.unresolved),
        conflict
          ? holds("Conflicted", conflict.message, conflict.reason)
          : fails("Conflicted", { reason: "NoConflicts", message: "No other listener conflicts with it." }),
        ...(overlapping.has(listener) ? [holds("OverlappingTLSConfig", overlap, "OverlappingHostnames")] : []),
      ];
      results.set(listener, {
        spec,
        owner,
        gateway: gateway.object,
        conditions,
        supportedKinds: kinds,
        attachedRoutes: attachedRoutes(listener),
        isServed: isServed(listener),
        podPort: port?.podPort,
        id: port && listenerId(port, listenerOf(listener)),
        secrets: Array.isArray(certificates) ? certificates : [],
      });
    }
  }
  return results;
}

export function frameResults(frame: Frame, results: ListenerResults): Omit<GatewayResults, "routes" | "policies"> {
  const classes = frame.classes.map(({ source, object, refusal }) => ({
    source,
    object,
    conditions: [unless("Accepted", refusal ? [refusal] : [], "Forecaddie serves this class.")],
  }));
  return {
    classes,
    gateways: frame.gateways.map((gateway) => gatewayResult(gateway, results)),
    listenerSets: frame.gateways.flatMap((gateway) => gateway.sets.map((set) => setResult(set, gateway, results))),
  };
}

/** All that is wrong with a Gateway or a ListenerSet. */
export function faultsOf(parsed: ParsedGateway | ParsedSet): Fault[] {
  const own = "sets" in parsed ? [parsed.refusal, parsed.lack, parsed.clientCertificate] : [parsed.refusal];
  return [...own.filter(isFault), ...parsed.listeners.flatMap((it) => [...refusalsOf(it), ...it.unresolved])];
}

function refusalsOf({ refusal, closure }: ParsedListener): Fault[] {
  return [refusal ?? closure].filter(isFault);
}

function gatewayResult(gateway: ParsedGateway, results: ListenerResults): GatewayResult {
  const { source, object, listeners, sets, clientCertificate, lack } = gateway;
  const unresolved = listeners.flatMap((it) => it.unresolved).map((it) => ({ ...it, reason: "ListenersNotResolved" }));
  const isInsecure = validationsOf(source).some(({ mode }) => mode === "AllowInsecureFallback");
  const insecure = "Clients get in without a valid certificate, since the mode is AllowInsecureFallback.";
  const ports = new Map<number, GatewayPort>();
  for (const listener of listenersOf(gateway).filter(({ podPort }) => podPort)) {
    const { port, protocol } = listener.spec;
    ports.set(port, { port, protocol: protocol as GatewayPort["protocol"], podPort: results.get(listener)?.podPort });
  }
  return {
    source,
    object,
    conditions: [
      acceptance(gateway, isAccepted(gateway), listeners.flatMap(refusalsOf)),
      resolvedRefs([...[clientCertificate].filter(isFault), ...unresolved]),
      ...(isInsecure ? [holds("InsecureFrontendValidationMode", insecure, "ConfigurationChanged")] : []),
      ...(lack ? [fails("Programmed", lack)] : []),
    ],
    listeners: listeners.flatMap((it) => results.get(it) ?? []),
    ports: [...ports.values()].sort((a, b) => a.port - b.port),
    attachedListenerSets: sets.filter(isSetAccepted).length,
    clientCertificate: isFault(clientCertificate) ? undefined : clientCertificate,
  };
}

function setResult(set: ParsedSet, gateway: ParsedGateway, results: ListenerResults): ListenerSetResult {
  const { source, object, listeners } = set;
  const faults = listeners.flatMap((it) => (isUsable(it) ? [] : [...refusalsOf(it), ...it.unresolved]));
  const conditions = [acceptance(set, isSetAccepted(set), faults)];
  return {
    source,
    object,
    gateway: gateway.object,
    conditions,
    listeners: listeners.flatMap((it) => results.get(it) ?? []),
  };
}

function isUsable(listener: ParsedListener): boolean {
  return refusalsOf(listener).length === 0 && listener.certificates?.length !== 0;
}

function isSetAccepted({ listeners }: ParsedSet): boolean {
  return listeners.some(isUsable);
}

/** `faults` are those of the listeners that are left out. */
function acceptance({ object, refusal }: ParsedGateway | ParsedSet, accepted: boolean, faults: Fault[]): Condition {
  if (refusal) return fails("Accepted", refusal);
  if (accepted && faults.length === 0) return holds("Accepted", `The ${object.kind} is accepted.`);
  const message = messagesOf(faults) || "It has no listener.";
  return { type: "Accepted", status: accepted ? "True" : "False", reason: "ListenersNotValid", message };
}

/** HTTPS listeners of which one covers the other's hostname. A client may reuse a connection across them, and gets 421. */
function overlappingIn(listeners: ParsedListener[], frame: Frame): Set<ParsedListener> {
  const pairs = listeners
    .filter(({ spec }) => spec.protocol === "HTTPS")
    .flatMap((listener) => {
      const onPort = frame.listeners.get(listener.podPort ?? 0);
      const wider = hostnamesCovering(listener.hostname).flatMap(
        (it) => (it !== listener.hostname && onPort?.get(it)) || [],
      );
      return wider.length > 0 ? [listener, ...wider] : [];
    });
  return new Set(pairs);
}
