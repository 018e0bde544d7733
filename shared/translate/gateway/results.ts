// The conditions of routes and policies, and the results of all objects together.
import type { Condition } from "../../kube/gateway.ts";
import { keyOf, type Service } from "../../kube/objects.ts";
import type { Options } from "../../options/options.ts";
import type { AttachedParent, AttachedRoute } from "./attach.ts";
import { Backends, servicesOf } from "./backends.ts";
import { type Fault, fails, holds, messagesOf, quoted, resolvedRefs, unless } from "./conditions.ts";
import type { Frame } from "./frame.ts";
import { frameResults, type ListenerResults, listenerResults } from "./frame-results.ts";
import { isSolver } from "./hosts.ts";
import type { GatewayInputs } from "./inputs.ts";
import { settleKinds } from "./kinds.ts";
import type { ParsedListener } from "./listener.ts";
import type { ParsedPolicy } from "./policies.ts";
import type { GatewayResults, ParentResult, PolicyResult } from "./result.ts";

/** How many routes have a mark on a Gateway, which is given as `namespace/name`. */
export type Counts = (gateway: string, mark: string) => number;

/**
 * By Gateway: a mark for each listener that has accepted the route, and for each policy on its backends. Status needs
 * only their sums over all routes, so the index keeps those.
 */
export function marksOnGateways(route: AttachedRoute, { policies }: Frame): Map<string, Set<string>> {
  const marks = new Map<string, Set<string>>();
  const ofPolicies = servicesOf(route).flatMap((service) => policies.naming(service).map(policyMark));
  for (const { gateway, listeners } of isUnusable(route) ? [] : route.parents.filter(({ refusal }) => !refusal)) {
    const key = keyOf(gateway.object);
    marks.set(key, new Set([...(marks.get(key) ?? []), ...listeners.map(listenerMark), ...ofPolicies]));
  }
  return marks;
}

/** Without `counts`, the inputs must have all routes. Without `services`, no backend is found. */
export function gatewayResults(
  { frame, routes: admitted }: GatewayInputs,
  services: Service[],
  options: Options,
  given?: Counts,
): GatewayResults {
  const routes = settleKinds(admitted);
  const counts = given ?? countMarks(routes, frame);
  const backends = new Backends(services, frame, options);
  const listeners = listenerResults(frame, (listener) => counts(keyOf(listener.gateway), listenerMark(listener)));
  return {
    ...frameResults(frame, listeners),
    routes: routes.map((route) => {
      const resolved = resolvedRefs(backends.unresolved(route));
      const parents = route.parents.map((parent) => parentResult(route, parent, resolved, listeners));
      return { source: route.source, object: route.object, parents, isSolver: isSolver(route) };
    }),
    policies: frame.policies.all.map((policy) => policyResult(policy, frame, counts, backends)),
  };
}

/** Why parts of a route are left out or closed. */
export function routeFaults({ rules, faults }: AttachedRoute): Fault[] {
  return [...rules.flatMap((rule) => rule.faults), ...faults];
}

function listenerMark({ owner, spec }: ParsedListener): string {
  return `listener ${owner.kind}/${keyOf(owner)}/${spec.name}`;
}

function policyMark({ object }: ParsedPolicy): string {
  return `policy ${keyOf(object)}`;
}

function countMarks(routes: AttachedRoute[], frame: Frame): Counts {
  const counts = new Map<string, number>();
  for (const [gateway, marks] of routes.flatMap((route) => [...marksOnGateways(route, frame)])) {
    for (const mark of marks) counts.set(`${gateway} ${mark}`, (counts.get(`${gateway} ${mark}`) ?? 0) + 1);
  }
  return (gateway, mark) => counts.get(`${gateway} ${mark}`) ?? 0;
}

/** None of its rules can be honoured. */
function isUnusable({ rules }: AttachedRoute): boolean {
  return rules.length > 0 && rules.every(({ closure, matches }) => closure || matches.length === 0);
}

function parentResult(
  route: AttachedRoute,
  parent: AttachedParent,
  resolved: Condition,
  results: ListenerResults,
): ParentResult {
  const faults = routeFaults(route);
  const refusals = parent.refusal ? [parent.refusal] : isUnusable(route) ? faults : [];
  const accepted = unless("Accepted", refusals, "The route is accepted.");
  // Gateway API prescribes how the message starts.
  const partly = holds("PartiallyInvalid", `Dropped Rule: ${messagesOf(faults)}`, "UnsupportedValue");
  const attachments = parent.listeners.flatMap((parsed) => {
    const listener = results.get(parsed);
    const hostnames = new Set(parent.places.filter((it) => it.listener === parsed).map(({ host }) => host));
    return listener ? { listener, hostnames: [...hostnames] } : [];
  });
  const conditions = [accepted, resolved, ...(refusals.length === 0 && faults.length > 0 ? [partly] : [])];
  return { parentRef: parent.ref, gateway: parent.gateway.object, conditions, attachments };
}

function policyResult(policy: ParsedPolicy, frame: Frame, counts: Counts, backends: Backends): PolicyResult {
  const { source, object, refusals, unresolved } = policy;
  const lost = source.spec.targetRefs.find(({ name, sectionName }) => {
    const ports = backends.service({ namespace: object.namespace, name })?.spec?.ports;
    return sectionName && ports?.every((port) => port.name !== sectionName);
  });
  const message = `Service ${quoted(lost?.name ?? "")} has no port named ${quoted(lost?.sectionName ?? "")}.`;
  const accepted =
    lost && refusals.length === 0
      ? fails("Accepted", { reason: "TargetNotFound", message })
      : unless("Accepted", refusals, "The policy is accepted.");
  const ancestors = frame.gateways.map((it) => it.object).filter((it) => counts(keyOf(it), policyMark(policy)) > 0);
  return { source, object, ancestors, conditions: [accepted, resolvedRefs(unresolved)] };
}
