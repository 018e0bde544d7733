// An HTTPRoute and a GRPCRoute cannot share a hostname on a listener, since their rules have no order in common.
import type { AttachedParent, AttachedRoute } from "./attach.ts";
import { quoted } from "./conditions.ts";
import { isSolver } from "./hosts.ts";
import type { ParsedListener } from "./listener.ts";

export const KIND_CONFLICT = "HostnameConflict";

/** `routes` is oldest first, and the older wins. */
export function settleKinds(routes: AttachedRoute[]): AttachedRoute[] {
  const kinds = new Map<ParsedListener, Map<string, string>>();
  const settle = (parent: AttachedParent, kind: string): AttachedParent => {
    const places = parent.places.filter(({ listener }) => listener.podPort);
    const lost = places.find(({ listener, host }) => (kinds.get(listener)?.get(host) ?? kind) !== kind);
    if (lost) {
      const what = lost.host ? `the hostname ${quoted(lost.host)}` : "no hostname";
      const message = `An older route of another kind is on listener ${quoted(lost.listener.spec.name)} with ${what} too. HTTPRoutes and GRPCRoutes need hostnames of their own.`;
      const refusal = { reason: KIND_CONFLICT, message, field: ["spec", "hostnames"] };
      return { ...parent, refusal, listeners: [], places: [] };
    }
    for (const { listener, host } of places) kinds.set(listener, (kinds.get(listener) ?? new Map()).set(host, kind));
    return parent;
  };
  // A challenge is answered at one exact path, and must work for a host that serves gRPC too.
  return routes.map((route) =>
    isSolver(route)
      ? route
      : {
          ...route,
          parents: route.parents.map((parent) => settle(parent, route.object.kind)),
        },
  );
}
