// Gateways' routes in the words of the view `routes`, before their pods are counted.
import { keyOf } from "../kube/objects.ts";
import { titleOf } from "../kube/problem.ts";
import type { ListenerRoute } from "../model/listener-routes.ts";
import type { Model } from "../model/model.ts";
import { scopedKey } from "../protocol/ports.ts";
import type { GatewayResults, ListenerResult } from "../translate/gateway/result.ts";
import { certificateOn, type Inventory } from "./certificates.ts";
import { faultOf } from "./explain-gateways.ts";
import { describeConditions, describeSteps, describeTargets, refuses, servingBackends } from "./listener-reasons.ts";
import { clientCertificateGuard, type RouteDraft } from "./route-drafts.ts";

const NO_CERTIFICATE = "The host has no automatic certificate yet. The route's Warnings say why, if it cannot get one.";

/** A host's table repeats the routes of wider hostnames. Each is listed only under the hostnames that it has itself. */
export function listenerDrafts(
  { listenerHosts = [], ports = [] }: Model,
  results: GatewayResults,
  inventory: Inventory,
): RouteDraft[] {
  const attached = new Map<string, ListenerResult>();
  const faults = new Map<ListenerResult, string | undefined>();
  for (const { object, parents } of results.routes) {
    for (const { listener, hostnames } of parents.flatMap(({ attachments }) => attachments)) {
      if (!faults.has(listener)) faults.set(listener, faultOf(listener, results));
      for (const host of hostnames)
        attached.set(`${titleOf(object)} ${scopedKey(host, listener.podPort ?? 0)}`, listener);
    }
  }
  const guardsOf = (podPort: number): string[] => {
    const asked = ports.find((port) => port.podPort === podPort)?.clientCertificates;
    return asked ? [clientCertificateGuard(asked)] : [];
  };
  const draftOn = (listener: ListenerResult, host: string, route: ListenerRoute): RouteDraft => {
    const { gateway, spec, podPort = 0 } = listener;
    const [draft, fault] = [draftOf(route), faults.get(listener)];
    if (fault) draft.faults.push(`Listener "${spec.name}" of Gateway ${keyOf(gateway)} is not programmed: ${fault}`);
    const isSecure = spec.protocol === "HTTPS";
    const certificate = isSecure ? certificateOn(listener, host, inventory) : undefined;
    if (certificate?.source === "acme" && !certificate.expiresAt) draft.faults.push(NO_CERTIFICATE);
    return {
      ...draft,
      host,
      listener: { gateway: keyOf(gateway), port: spec.port, protocol: isSecure ? "https" : "http" },
      guards: isSecure ? guardsOf(podPort) : [],
      certificate,
      refuses: draft.refuses || fault !== undefined,
    };
  };
  return listenerHosts.flatMap(({ host, podPort, routes }) =>
    routes.flatMap((route) => {
      const listener = attached.get(`${titleOf(route.source.object)} ${scopedKey(host, podPort)}`);
      return listener ? draftOn(listener, host, route) : [];
    }),
  );
}

function draftOf(route: ListenerRoute): Omit<RouteDraft, "host" | "guards"> {
  const { source, match, closed } = route;
  const [backends, conditions] = [servingBackends(route), describeConditions(match)];
  const answer = backends.length > 0 ? undefined : describeTargets(route).join(", ");
  const cause = closed ?? "The rule has no backend with any weight. Give it one, or a redirect.";
  return {
    path: match.pathPattern ?? match.path.value,
    pathType:
      match.pathPattern !== undefined ? "RegularExpression" : match.path.type === "exact" ? "Exact" : "PathPrefix",
    conditions: conditions.length > 0 ? conditions : undefined,
    source,
    backends,
    answer,
    steps: describeSteps(route).map((text) => ({ text })),
    refuses: refuses(route),
    faults: answer && refuses(route) ? [cause] : [],
  };
}
