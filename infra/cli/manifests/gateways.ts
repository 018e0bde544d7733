// Gateway API's objects among manifests. An application's files seldom hold its Gateway or its class, so those that are
// missing get stand-ins, and the routes' own rules are still checked.
import * as api from "../../../shared/kube/gateway.ts";
import { configMaps, isInNamespaces, type KubeObject, type Resource, services } from "../../../shared/kube/objects.ts";
import { type Problem, referenceTo } from "../../../shared/kube/problem.ts";
import type { Options } from "../../../shared/options/options.ts";
import { attachRoutes } from "../../../shared/translate/gateway/attach.ts";
import { buildFrame, parentKey, parentKeyOf } from "../../../shared/translate/gateway/frame.ts";
import {
  type GatewayInputs,
  type GatewayObjects,
  gatewayObjectsIn,
  isOurClass,
} from "../../../shared/translate/gateway/inputs.ts";
import type { GatewayResults } from "../../../shared/translate/gateway/result.ts";
import type { Finding } from "./finding.ts";
import type { Manifests } from "./manifests.ts";

export const GATEWAY_KINDS: Resource[] = [...api.GATEWAY_RESOURCES, api.namespaces];
export const ROUTE_KINDS: Resource<api.GatewayRoute>[] = [api.httpRoutes, api.grpcRoutes];

/** The name of the chart's GatewayClass. */
const USUAL_CLASS = "caddy";
/** No real class can be called this. */
const STAND_IN_CLASS = "(elsewhere)";
const ELSEWHERE = "Ignore this if it is defined elsewhere.";

/** `gateway` is absent if Gateway API is off. `warnings` are for what is not served, and for what was assumed. */
export function readGatewayInputs(
  manifests: Manifests,
  options: Options,
): { gateway?: GatewayInputs; warnings: Problem[] } {
  const isWatched = ({ metadata }: KubeObject): boolean =>
    options.gatewayApi && isInNamespaces(metadata, options.watchNamespaces);
  const why = options.gatewayApi
    ? "its namespace is not watched"
    : "the option gatewayApi is off (the chart's gateway.enabled)";
  const warnings = [api.gateways, ...ROUTE_KINDS].flatMap((kind: Resource) =>
    manifests.list(kind).flatMap((it) => (isWatched(it) ? [] : notServed(kind, it, why))),
  );
  if (!options.gatewayApi) return { warnings };
  const all = [...GATEWAY_KINDS, configMaps].flatMap((kind) =>
    manifests.list(kind).filter((it) => !kind.namespaced || isWatched(it)),
  );
  const objects = withParents(withClasses(gatewayObjectsIn(all), options, warnings), warnings);
  const frame = buildFrame(objects, { ...options, gatewayClassNames: [] });
  return { gateway: { frame, routes: attachRoutes(objects, frame, options), found: objects }, warnings };
}

function notServed(kind: Resource, source: KubeObject, why: string): Problem {
  return { object: referenceTo(kind, source), reason: "NotServed", message: `Not served: ${why}`, field: ["spec"] };
}

/** Leaves only the classes that are ours, and adds those that the options or the chart would make ours. */
function withClasses(objects: GatewayObjects, options: Options, warnings: Problem[]): GatewayObjects {
  const assumed = (options.gatewayClassNames.length > 0 ? options.gatewayClassNames : [USUAL_CLASS])
    .filter((name) => !objects.classes.some(({ metadata }) => metadata.name === name))
    .map(classCalled);
  const classes = [...objects.classes.filter((it) => isOurClass(it, options)), ...assumed];
  for (const gateway of objects.gateways) {
    const name = gateway.spec.gatewayClassName;
    const why = `its class is "${name}" (to check it as ours, add --option gatewayClassNames=${name})`;
    if (!classes.some(({ metadata }) => metadata.name === name)) warnings.push(notServed(api.gateways, gateway, why));
  }
  return { ...objects, classes };
}

export function classCalled(name: string): api.GatewayClass {
  return { metadata: { name }, spec: { controllerName: api.GATEWAY_CONTROLLER_NAME } };
}

/** Points each reference to a missing parent at a stand-in Gateway, with a listener for each section and port. */
function withParents(objects: GatewayObjects, warnings: Problem[]): GatewayObjects {
  const known = new Set(
    [...objects.gateways, ...objects.listenerSets].map(({ kind = "", metadata }) => parentKey(kind, metadata)),
  );
  const standIns = new Map<string, api.Gateway>();
  const standInFor = (
    ref: api.ParentReference,
    source: KubeObject,
    field: Problem["field"],
  ): api.Gateway | undefined => {
    const key = parentKeyOf(ref, source.metadata.namespace);
    if (!/^(Gateway|ListenerSet) /.test(key) || known.has(key)) return undefined;
    const object = referenceTo({ ...api.gateways, kind: source.kind ?? "" }, source);
    const message = `${key} is not among the files, and is taken to admit this ${object.kind}. ${ELSEWHERE}`;
    warnings.push({ object, reason: "ParentNotFound", message, field });
    const metadata = {
      namespace: ref.namespace ?? object.namespace,
      name: key.startsWith("Gateway") ? ref.name : `(${ref.name})`,
    };
    const spec = { gatewayClassName: STAND_IN_CLASS, allowedListeners: EVERYONE, listeners: [] };
    return standIns.get(key) ?? standIns.set(key, { metadata, spec }).get(key);
  };
  const repointed = <Route extends api.GatewayRoute>(route: Route): Route => {
    const parentRefs = route.spec.parentRefs?.map((ref, index) => {
      const gateway = standInFor(ref, route, ["spec", "parentRefs", index]);
      return gateway
        ? { ...gateway.metadata, sectionName: listenerOn(gateway, `${ref.sectionName}:${ref.port}`) }
        : ref;
    });
    return { ...route, spec: { ...route.spec, parentRefs } } as Route;
  };
  for (const set of objects.listenerSets) {
    const gateway = standInFor(set.spec.parentRef, set, ["spec", "parentRef"]);
    if (gateway) listenerOn(gateway, "own");
  }
  const [httpRoutes, grpcRoutes] = [objects.httpRoutes.map(repointed), objects.grpcRoutes.map(repointed)];
  const classes = [...objects.classes, classCalled(STAND_IN_CLASS)];
  return { ...objects, classes, gateways: [...objects.gateways, ...standIns.values()], httpRoutes, grpcRoutes };
}

const EVERYONE = { namespaces: { from: "All" } } as const;
/** Stand-ins' listeners count up from here, clear of the ports that a ListenerSet is likely to have. */
const FIRST_PORT = 60_001;

function listenerOn({ spec: { listeners } }: api.Gateway, name: string): string {
  if (!listeners.some((it) => it.name === name))
    listeners.push({ name, protocol: "HTTP", port: FIRST_PORT + listeners.length, allowedRoutes: EVERYONE });
  return name;
}

/** Classes and policies have no Warnings in a cluster, only conditions. */
export function conditionProblems({ classes, policies }: GatewayResults): Problem[] {
  return [...classes, ...policies].flatMap(({ object, conditions }) =>
    // A policy with an unresolved reference is also not accepted, for that same cause.
    conditions
      .filter(({ status }) => status === "False")
      .slice(-1)
      .map(({ reason, message }) => ({ object, reason, message, field: ["spec"] })),
  );
}

/** What a problem may merely lack, by its reason and message. It is an error only if the files hold others of that kind. */
const LACKS: [Resource, RegExp][] = [
  [services, /^BackendNotFound: .* does not exist/],
  [api.referenceGrants, /has no ReferenceGrant/],
  [configMaps, /ConfigMap "[^"]+" does not exist|^NoValidCACertificate: /],
];

export function judgeGatewayProblem(problem: Problem, manifests: Manifests, allowMissingServices = false): Finding {
  const { object, reason, message } = problem;
  const holds = (kind: Resource): boolean =>
    !(kind === services && allowMissingServices) &&
    manifests
      .list(kind)
      .some(({ metadata }) => kind === api.referenceGrants || metadata.namespace === object.namespace);
  const isElsewhere = LACKS.some(([kind, pattern]) => pattern.test(`${reason}: ${message}`) && !holds(kind));
  return isElsewhere
    ? manifests.place({ ...problem, message: `${message} ${ELSEWHERE}` }, "warning")
    : manifests.place(problem, "error");
}
