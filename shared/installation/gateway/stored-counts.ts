import type { ListenerStatus } from "../../kube/gateway.ts";
import type { GatewayResults, ListenerResult } from "../../translate/gateway/result.ts";

interface Parent {
  source: { status?: { listeners?: ListenerStatus[] } };
  listeners: ListenerResult[];
}

/**
 * Leaves each listener's `attachedRoutes` as its status has it. The index may lack a route that another invocation has
 * already counted from a listing, and no event would put the count right again.
 */
export function withStoredCounts(results: GatewayResults): GatewayResults {
  const { gateways, listenerSets } = results;
  return { ...results, gateways: gateways.map(keepCounts), listenerSets: listenerSets.map(keepCounts) };
}

function keepCounts<T extends Parent>(parent: T): T {
  const listeners = parent.listeners.map((listener) => {
    const stored = parent.source.status?.listeners?.find(({ name }) => name === listener.spec.name);
    return { ...listener, attachedRoutes: stored?.attachedRoutes ?? listener.attachedRoutes };
  });
  return { ...parent, listeners };
}
