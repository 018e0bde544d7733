// The status of a route or a policy is a list, in which each controller has entries of its own.
import type { GatewayView } from "../../../shared/installation/gateway/view.ts";
import * as api from "../../../shared/kube/gateway.ts";
import { isInNamespaces, type KubeObject, keyOf, type ObjectKey, type Resource } from "../../../shared/kube/objects.ts";
import { stamped } from "./conditions.ts";
import type { StatusFacts, StatusWrite } from "./statuses.ts";

const PARENTS = { field: "parents", refField: "parentRef", most: 32 } as const;
const ANCESTORS = { field: "ancestors", refField: "ancestorRef", most: 16 } as const;

type List = typeof PARENTS | typeof ANCESTORS;
type Entry = Partial<api.RouteParentStatus & api.PolicyAncestorStatus>;
type Holder = KubeObject & { status?: { [Field in List["field"]]?: Entry[] } };

interface Wanted {
  ref: api.ParentReference;
  conditions: api.Condition[];
}

/** It goes through the objects of every class, since one that is no longer ours may still have our entries. */
export function sharedStatuses(view: GatewayView, { watchedNamespaces, time }: StatusFacts): StatusWrite[] {
  const wanted = new Map<string, Wanted[]>();
  for (const { object, parents } of view.routes) {
    const entries = parents.map(({ parentRef, conditions }) => ({ ref: parentRef, conditions }));
    wanted.set(`${object.kind} ${keyOf(object)}`, entries);
  }
  for (const { object, ancestors, conditions } of view.policies) {
    const refs = ancestors.map(({ kind, namespace, name }) => ({ group: api.GATEWAY_GROUP, kind, namespace, name }));
    const entries = refs.map((ref) => ({ ref, conditions }));
    wanted.set(`${object.kind} ${keyOf(object)}`, entries);
  }
  const isElsewhere = servedElsewhere(view, watchedNamespaces);
  const writesFor = (resource: Resource, objects: Holder[], list: List): StatusWrite[] =>
    objects.flatMap((object) => {
      const own = wanted.get(`${resource.kind} ${keyOf(object.metadata)}`) ?? [];
      const merged = mergeEntries(object, list, own, { isElsewhere, time });
      return merged ? { resource, object, ...merged } : [];
    });
  return [
    ...writesFor(api.httpRoutes, view.objects.httpRoutes, PARENTS),
    ...writesFor(api.grpcRoutes, view.objects.grpcRoutes, PARENTS),
    ...writesFor(api.backendTlsPolicies, view.objects.policies, ANCESTORS),
  ];
}

/** Leaves others' entries as and where they are. Undefined if we have no entry, and want none. */
function mergeEntries(
  { metadata: { namespace, generation }, status }: Holder,
  { field, refField, most }: List,
  wanted: Wanted[],
  { isElsewhere, time }: { isElsewhere(ref: api.Reference): boolean; time: string },
): Pick<StatusWrite, "status" | "isFirst" | "isOverdue"> | undefined {
  const stored = status?.[field] ?? [];
  const whole = (ref?: api.ParentReference): api.ParentReference => ({ name: "", namespace, ...ref });
  const idOf = (ref?: api.ParentReference): string => {
    const { kind = api.gateways.kind, sectionName, port, ...key } = whole(ref);
    return JSON.stringify([kind, keyOf(key), sectionName, port]);
  };
  const own = stored.filter(
    (entry) => entry.controllerName === api.GATEWAY_CONTROLLER_NAME && !isElsewhere(whole(entry[refField])),
  );
  if (own.length + wanted.length === 0) return undefined;

  const unplaced = new Map(wanted.map((entry) => [idOf(entry.ref), entry]));
  const entryOf = ({ ref, conditions }: Wanted, before?: Entry): Entry => ({
    [refField]: ref,
    controllerName: api.GATEWAY_CONTROLLER_NAME,
    conditions: stamped(conditions, before?.conditions, { generation, time }),
  });
  const kept = stored.flatMap((before) => {
    if (!own.includes(before)) return before;
    const now = unplaced.get(idOf(before[refField]));
    unplaced.delete(idOf(before[refField]));
    return now ? entryOf(now, before) : [];
  });
  const entries = [...kept, ...unplaced.values().map((entry) => entryOf(entry))].slice(0, most);
  const isFirst = !own.some(({ conditions }) => conditions?.some((it) => it.observedGeneration === generation));
  return { status: { [field]: entries }, isFirst: isFirst && wanted.length > 0, isOverdue: isFirst && own.length > 0 };
}

/**
 * Every installation has the same controller name. An entry is another installation's if its Gateway has a class with
 * that name which we do not serve, or is in a namespace that we do not watch.
 */
function servedElsewhere({ objects, classes }: GatewayView, watched: string[]): (ref: api.Reference) => boolean {
  const served = new Set(classes.map(({ source }) => source.metadata.name));
  const others = objects.classes
    .filter(({ metadata, spec }) => spec?.controllerName === api.GATEWAY_CONTROLLER_NAME && !served.has(metadata.name))
    .map(({ metadata }) => metadata.name);
  const theirs = objects.gateways.filter(({ spec }) => others.includes(spec?.gatewayClassName));
  const keys = new Set(theirs.map(({ metadata }) => keyOf(metadata)));
  const isTheirs = (gateway: ObjectKey): boolean => !isInNamespaces(gateway, watched) || keys.has(keyOf(gateway));
  const sets = new Map(objects.listenerSets.map((set) => [keyOf(set.metadata), set]));
  return (ref) => {
    if (ref.kind !== api.listenerSets.kind) return isTheirs(ref);
    const set = sets.get(keyOf(ref));
    return set ? isTheirs({ namespace: ref.namespace, ...set.spec?.parentRef }) : !isInNamespaces(ref, watched);
  };
}
