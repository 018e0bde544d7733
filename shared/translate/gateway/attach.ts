// Attaches a route to the listeners that its parentRefs name, and that allow it.
import { type GatewayRoute, grpcRoutes, httpRoutes, type ParentReference } from "../../kube/gateway.ts";
import { compareText, keyOf } from "../../kube/objects.ts";
import { type ObjectReference, referenceTo } from "../../kube/problem.ts";
import { hostnamesCovering } from "../../model/listeners.ts";
import { ANY_HOST } from "../../model/model.ts";
import { parseHost } from "../../options/addresses.ts";
import type { Options } from "../../options/options.ts";
import { type Fault, quoted } from "./conditions.ts";
import { type Frame, type Parent, parentKeyOf } from "./frame.ts";
import type { ParsedGateway } from "./gateways.ts";
import type { RouteObjects } from "./inputs.ts";
import type { ParsedListener } from "./listener.ts";
import { type ParsedRule, parseRules } from "./rules.ts";

/** A route that names a Gateway or a ListenerSet of ours. */
export interface AttachedRoute {
  source: GatewayRoute;
  object: ObjectReference;
  parents: AttachedParent[];
  rules: ParsedRule[];
  /** What is left out of it, beside its rules' own faults. */
  faults: Fault[];
  /** Set if its namespace's budget lets it keep only some names. */
  keeps?: (name: string) => boolean;
}

export interface AttachedParent {
  ref: ParentReference;
  gateway: ParsedGateway;
  /** Why the route is not accepted here. */
  refusal?: Fault;
  listeners: ParsedListener[];
  places: Place[];
}

/** One hostname of a route on one listener. */
export interface Place {
  listener: ParsedListener;
  /** What the route's hostname and the listener's have in common. */
  host: string;
  /** The route's hostname, by which it is ranked. If it has none, the listener's. */
  written: string;
  /** The route has this very hostname. Otherwise it comes from the listener. */
  isOwn: boolean;
}

/** The routes that concern us, oldest first. */
export function attachRoutes(objects: RouteObjects, frame: Frame, options: Options): AttachedRoute[] {
  const all = [
    ...objects.httpRoutes.map((source) => ({ source, object: referenceTo(httpRoutes, source) })),
    ...objects.grpcRoutes.map((source) => ({ source, object: referenceTo(grpcRoutes, source) })),
  ];
  return all.sort(olderRoute).flatMap((it) => attachRoute(it, frame, options) ?? []);
}

/** By age, and then by `namespace/name` as one text, so that `shop-b/x` comes before `shop/x`. */
export function olderRoute(a: Pick<AttachedRoute, "source" | "object">, b: typeof a): number {
  const [x, y] = [a, b].map(({ source }) => source.metadata.creationTimestamp ?? "~") as [string, string];
  return (
    compareText(x, y) || compareText(keyOf(a.object), keyOf(b.object)) || compareText(a.object.kind, b.object.kind)
  );
}

export function placesOf({ parents }: AttachedRoute): Place[] {
  return parents.flatMap(({ places }) => places);
}

/** The same route, with every parent that had accepted it refusing it for this fault. */
export function refusedFor(route: AttachedRoute, refusal: Fault): AttachedRoute {
  const parents = route.parents.map((it) => (it.refusal ? it : { ...it, refusal, listeners: [], places: [] }));
  return { ...route, parents };
}

/** The listener that takes a host's requests on a port. Routes on any other listener never see them. */
export function listenerFor({ listeners }: Frame, podPort: number, host: string): ParsedListener | undefined {
  const onPort = listeners.get(podPort);
  return hostnamesCovering(host)
    .values()
    .map((hostname) => onPort?.get(hostname))
    .find(Boolean);
}

function attachRoute(
  { source, object }: Pick<AttachedRoute, "source" | "object">,
  frame: Frame,
  options: Options,
): AttachedRoute | undefined {
  const written = source.spec.hostnames ?? [];
  const parsed = written.map(parseHost);
  const hostnames = written.length > 0 ? parsed.filter((host) => host !== undefined) : undefined;
  const parents = (source.spec.parentRefs ?? []).flatMap((ref, index) => {
    const parent = frame.parents.get(parentKeyOf(ref, object.namespace));
    return parent ? attachTo(parent, { ref, index, object, hostnames }, frame) : [];
  });
  if (parents.length === 0) return undefined;
  const faults = written.flatMap((host, index) => {
    const message = `Hostname ${quoted(host)} is not valid, and is left out.`;
    return parsed[index] ? [] : { reason: "UnsupportedValue", message, field: ["spec", "hostnames", index] };
  });
  return {
    source,
    object,
    parents,
    rules: parseRules(source, { object, references: frame.references, options }),
    faults,
  };
}

interface Request {
  ref: ParentReference;
  index: number;
  object: ObjectReference;
  /** Absent if the route has none. */
  hostnames?: string[];
}

function attachTo(
  { gateway, listeners }: Parent,
  { ref, index, object, hostnames }: Request,
  frame: Frame,
): AttachedParent {
  const refused = (reason: string, why: string): AttachedParent => {
    const parent = `${ref.kind ?? "Gateway"} "${keyOf({ namespace: object.namespace, ...ref })}"`;
    const refusal = { reason, message: `${parent} has no listener ${why}.`, field: ["spec", "parentRefs", index] };
    return { ref, gateway, refusal, listeners: [], places: [] };
  };
  const named = listeners.filter(
    ({ spec }) => spec.name === (ref.sectionName ?? spec.name) && spec.port === (ref.port ?? spec.port),
  );
  if (named.length === 0) {
    const wanted = [ref.sectionName && `named ${quoted(ref.sectionName)}`, ref.port && `on port ${ref.port}`];
    return refused("NoMatchingParent", wanted.filter(Boolean).join(" ") || "that is in use");
  }
  const allowing = named.filter(
    ({ spec, kinds, owner }) =>
      kinds.some(({ kind }) => kind === object.kind) &&
      frame.namespaces.allows({ from: "Same", ...spec.allowedRoutes?.namespaces }, owner.namespace, object.namespace),
  );
  if (allowing.length === 0) {
    return refused("NotAllowedByListeners", `whose allowedRoutes admit ${object.kind}s from "${object.namespace}"`);
  }
  const places = allowing.flatMap((listener) => intersect(listener, hostnames));
  if (places.length === 0) return refused("NoMatchingListenerHostname", "for any of the route's hostnames");
  const isReached = ({ listener, host }: Place): boolean =>
    !listener.podPort || listenerFor(frame, listener.podPort, host) === listener;
  return {
    ref,
    gateway,
    listeners: [...new Set(places.map(({ listener }) => listener))],
    places: places.filter(isReached),
  };
}

function intersect(listener: ParsedListener, hostnames: string[] | undefined): Place[] {
  const { hostname } = listener;
  if (!hostnames) return [{ listener, host: hostname, written: hostname, isOwn: false }];
  return hostnames.flatMap((written) => {
    if (hostname === ANY_HOST || hostnamesCovering(written).includes(hostname)) {
      return { listener, host: written, written, isOwn: true };
    }
    return hostnamesCovering(hostname).includes(written) ? { listener, host: hostname, written, isOwn: false } : [];
  });
}
