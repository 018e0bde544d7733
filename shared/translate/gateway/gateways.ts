// Reads classes, Gateways and ListenerSets.
import {
  type Gateway,
  type GatewayClass,
  gatewayClasses,
  gateways,
  type ListenerSet,
  listenerSets,
} from "../../kube/gateway.ts";
import { keyOf, type ObjectKey } from "../../kube/objects.ts";
import { type ObjectReference, referenceTo } from "../../kube/problem.ts";
import type { Options } from "../../options/options.ts";
import { type Fault, quoted } from "./conditions.ts";
import { markConflicts } from "./conflicts.ts";
import { type ParsedListener, parseListener } from "./listener.ts";
import type { Namespaces } from "./namespaces.ts";
import type { References } from "./references.ts";

interface Parsed<T> {
  source: T;
  object: ObjectReference;
  /** Why it is not accepted, whatever its listeners are. */
  refusal?: Fault;
}

export type ParsedClass = Parsed<GatewayClass>;

export interface ParsedSet extends Parsed<ListenerSet> {
  listeners: ParsedListener[];
}

export interface ParsedGateway extends Parsed<Gateway> {
  listeners: ParsedListener[];
  sets: ParsedSet[];
  clientCertificate?: Required<ObjectKey> | Fault;
  /** Why it gets no port, although it is accepted. */
  lack?: Fault;
}

export function listenersOf(gateway: ParsedGateway): ParsedListener[] {
  return [gateway, ...gateway.sets].flatMap(({ listeners }) => listeners);
}

export function isAccepted({ refusal, listeners }: ParsedGateway): boolean {
  return !refusal && listeners.some((listener) => !listener.refusal && !listener.closure);
}

export function parseClass(source: GatewayClass): ParsedClass {
  const message = "This controller takes no parameters: remove parametersRef.";
  const refusal = source.spec.parametersRef && {
    reason: "InvalidParameters",
    message,
    field: ["spec", "parametersRef"],
  };
  return { source, object: referenceTo(gatewayClasses, source), refusal };
}

type Context = { references: References; options: Options };

export function parseGateway(source: Gateway, ofClass: ParsedClass, context: Context): ParsedGateway {
  const object = referenceTo(gateways, source);
  const listeners = source.spec.listeners.map((spec, index) =>
    parseListener(spec, index, object, { ...context, gateway: { source, object } }),
  );
  markConflicts([listeners]);
  const ref = source.spec.tls?.backend?.clientCertificateRef;
  const referrer = { object, field: ["spec", "tls", "backend", "clientCertificateRef"] };
  const clientCertificate =
    ref && context.references.resolve(ref, referrer, { kind: "Secret", otherwise: "InvalidClientCertificateRef" });
  const refusal = refusalOf(source, ofClass) ?? unguardedRefusal(context.options);
  return { source, object, refusal, listeners, sets: [], clientCertificate };
}

/** The operator has put a guard on every Ingress, and a Gateway would be a way around it. */
function unguardedRefusal(options: Options): Fault | undefined {
  const guards = [
    ...(["globalAuth", "allowlistSourceRange", "denylistSourceRange"] as const).filter(
      (name) => Object.keys(options[name]).length > 0,
    ),
    ...(Object.keys(options.annotationDefaults).some((name) => /auth|source-range/i.test(name))
      ? ["annotationDefaults"]
      : []),
  ];
  if (guards.length === 0 || options.gatewayUnguarded) return undefined;
  const message = `This installation guards every Ingress by ${guards.join(" and ")}, which cannot cover a Gateway. To serve Gateways without that, the operator sets the option gatewayUnguarded.`;
  return { reason: "Pending", message, field: ["spec", "gatewayClassName"] };
}

function refusalOf({ spec }: Gateway, ofClass: ParsedClass): Fault | undefined {
  if (ofClass.refusal) {
    const message = `GatewayClass ${quoted(spec.gatewayClassName)} is not accepted, since it has parameters.`;
    return { reason: "InvalidParameters", message, field: ["spec", "gatewayClassName"] };
  }
  if (spec.infrastructure?.parametersRef) {
    const message = "This controller takes no parameters: remove infrastructure.parametersRef.";
    return { reason: "InvalidParameters", message, field: ["spec", "infrastructure", "parametersRef"] };
  }
  const index = (spec.addresses ?? []).findIndex(
    ({ type = "IPAddress", value }) => value || !/^(IPAddress|Hostname)$/.test(type),
  );
  const message = "A Gateway gets its Service's address, and cannot ask for another: remove it from addresses.";
  return index < 0 ? undefined : { reason: "UnsupportedAddress", message, field: ["spec", "addresses", index] };
}

export function parseSet(
  source: ListenerSet,
  gateway: ParsedGateway,
  context: Context & { namespaces: Namespaces },
): ParsedSet {
  const object = referenceTo(listenerSets, source);
  const refused = (reason: string, why: string): ParsedSet => {
    const message = `Gateway "${keyOf(gateway.object)}" ${why}.`;
    return { source, object, listeners: [], refusal: { reason, message, field: ["spec", "parentRef"] } };
  };
  const allowed = gateway.source.spec.allowedListeners?.namespaces ?? {};
  if (!context.namespaces.allows(allowed, gateway.object.namespace, object.namespace)) {
    return refused("NotAllowed", `does not have namespace "${object.namespace}" in its allowedListeners`);
  }
  if (!isAccepted(gateway)) return refused("ParentNotAccepted", "is not accepted");
  const listeners = source.spec.listeners.map((spec, index) =>
    parseListener(spec, index, object, { ...context, gateway }),
  );
  return { source, object, listeners };
}
