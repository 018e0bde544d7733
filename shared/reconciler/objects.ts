import * as z from "zod";
import type { Cluster } from "../kube/cluster.ts";
import { discover, type KindName, parseKind, UnknownKindError } from "../kube/discovery.ts";
import { isInNamespaces, type KubeObject, keyOf, type ObjectKey, parseKey, type Resource } from "../kube/objects.ts";
import type { Handler } from "../lambda/handler.ts";
import type { Run } from "../lambda/run.ts";
import { namespaceName } from "../options/installation.ts";
import { type Outcome, outcomeOf, type Report } from "../protocol/outcome.ts";
import type { Trigger } from "../protocol/trigger.ts";
import { withCauses } from "./causes.ts";
import { reconciler } from "./handler.ts";
import { reportResults } from "./objects-events.ts";
import {
  type ClusterContext,
  type ObjectResult,
  type Processor,
  processObjects,
  type Task,
} from "./objects-process.ts";

export interface ObjectReconciler<T extends KubeObject> extends Processor<T> {
  /** `group/version/Kind`, or `v1/Kind` in the core group. */
  kind: string;
  /** Only objects in these namespaces. By default, all. */
  namespaces?: string[];
  /** The objects for which you have created something. A resync calls `onDelete` for each of them that is gone. */
  known?(context: ClusterContext): Promise<ObjectKey[]> | ObjectKey[];
}

const callback = z.custom((value) => typeof value === "function", "must be a function");

const definition = z.strictObject({
  kind: z.string(),
  namespaces: z.array(namespaceName).optional(),
  labelSelector: z.string().optional(),
  maxRetries: z.int().min(0).optional(),
  backoffSeconds: z.number().min(0).optional(),
  timeoutSeconds: z.number().positive().max(900).optional(),
  concurrency: z.int().positive().optional(),
  process: callback,
  onDelete: callback.optional(),
  known: callback.optional(),
});

const manualRequest = z.strictObject({ objects: z.array(z.string().regex(/^([^/]+\/)?[^/]+$/)) });

/** A middy handler that reconciles the objects of one kind, in whichever cluster of the fleet an event comes from. */
export function objectReconciler<T extends KubeObject = KubeObject>(given: ObjectReconciler<T>): Handler<Report> {
  const checked = definition.safeParse(given);
  if (!checked.success) throw new Error(`objectReconciler is set up wrongly: ${z.prettifyError(checked.error)}`);
  const kind = parseKind(given.kind);
  return reconciler((cluster, run) => reconcileKind(cluster, run, kind, given));
}

async function reconcileKind<T extends KubeObject>(
  cluster: Cluster,
  run: Run,
  kind: KindName,
  processor: ObjectReconciler<T>,
): Promise<Outcome> {
  const named = namedKeys(run.trigger, kind);
  if (named?.length === 0) return outcomeOf(`No ${kind.kind} is named`);
  const resource = await discover<T>(cluster.kube, kind).catch((error: unknown) => {
    if (!(error instanceof UnknownKindError)) throw error;
  });
  if (!resource) return outcomeOf(`The cluster does not serve ${processor.kind}`);

  const namespaces = resource.namespaced ? (processor.namespaces ?? []) : [];
  const all = named?.map((key) => ({ key })) ?? (await everyObject(cluster, run, resource, namespaces, processor));
  const tasks = shuffled([...new Map(all.map((task) => [keyOf(task.key), task])).values()]).filter(({ key }) => {
    if (resource.namespaced && !key.namespace) throw new Error(`${kind.kind} "${key.name}" needs its namespace`);
    return isInNamespaces(key, namespaces);
  });
  const count = `${tasks.length} of kind ${kind.kind}`;
  if (run.trigger.dryRun) {
    return outcomeOf(`Would process ${count}`, tasks.map(({ key }) => `~ ${kind.kind} ${keyOf(key)}`).sort());
  }
  const report = (results: ObjectResult[]): Promise<void> => reportResults(cluster, run, resource, results);
  return outcomeOf(`Processed ${count}`, await processObjects(cluster, run, { resource, tasks, processor, report }));
}

/** The objects of this kind that a trigger names. Undefined means all of them, as on a resync. */
export function namedKeys({ change, request }: Trigger, kind: KindName): ObjectKey[] | undefined {
  if (request !== undefined) {
    const { data } = manualRequest.safeParse(request);
    if (!data) throw new Error('The request is malformed: write {"objects": ["namespace/name"]}');
    return data.objects.map(parseKey);
  }
  if (!change) return undefined;
  if (change.kind !== kind.kind || groupOf(change) !== groupOf(kind)) return [];
  return change.overflow ? undefined : change.objects.map(({ namespace, name }) => ({ namespace, name }));
}

function groupOf({ apiVersion }: KindName): string {
  return apiVersion.replace(/\/?[^/]*$/, "");
}

async function everyObject<T extends KubeObject>(
  { name, kube }: Cluster,
  { log, signal }: Run,
  resource: Resource<T>,
  namespaces: string[],
  processor: ObjectReconciler<T>,
): Promise<Task<T>[]> {
  let known: ObjectKey[];
  try {
    known = (await processor.known?.({ cluster: name, kube, log, signal })) ?? [];
  } catch (cause) {
    // A dead letter carries only the message, so the causes go into it.
    throw new Error(`In cluster "${name}", known() failed: ${withCauses(cause, 1000)}`, { cause });
  }
  const listed = await kube.listIn(resource, namespaces, { labelSelector: processor.labelSelector });
  const present = listed.map((object) => {
    const { namespace, name } = object.metadata;
    return { key: { namespace, name }, listed: object };
  });
  return [...known.map((key) => ({ key })), ...present];
}

/** If one invocation has no time for all the objects, a random order lets each resync reach different ones. */
function shuffled<Item>(items: Item[]): Item[] {
  return items
    .map((item) => ({ item, rank: Math.random() }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ item }) => item);
}
