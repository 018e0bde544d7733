import { isDeepStrictEqual } from "node:util";
import { type KubeClient, pathOf } from "../kube/client.ts";
import type { Cluster } from "../kube/cluster.ts";
import { hasStatus, KubeError, messageOf } from "../kube/errors.ts";
import { type KubeObject, keyOf, type ObjectKey, type Resource } from "../kube/objects.ts";
import type { Log, Run } from "../lambda/run.ts";
import { count } from "../runtime/phrases.ts";
import { withCauses } from "./causes.ts";
import { type Failure, type RetryPolicy, retryEach } from "./objects-retry.ts";

export interface ClusterContext {
  /** The cluster's name in the fleet. */
  cluster: string;
  /** A client for that cluster, with the rights that the chart gives the functions. It stops with `signal`. */
  kube: KubeClient;
  log: Log;
  /** Aborts when the time is up. Pass it to whatever you call. */
  signal: AbortSignal;
}

export interface DeletionContext extends ClusterContext {
  /** 0 for the first attempt in this invocation. */
  attempt: number;
}

type StatusOf<T> = T extends { status?: infer Status } ? NonNullable<Status> : object;

export interface ObjectContext<T extends KubeObject = KubeObject> extends DeletionContext {
  /**
   * Replaces the object's status, unless it is the same already, and tells whether it wrote. If the object has
   * changed since it was fetched this throws, and the object is fetched and processed again.
   */
  setStatus(status: StatusOf<T>): Promise<boolean>;
}

export interface Processor<T extends KubeObject> extends Partial<RetryPolicy> {
  /** An object that stops matching counts as deleted. */
  labelSelector?: string;
  /** Reconciles one object. It runs on every change and every resync, so it must be safe to repeat. */
  process(object: T, context: ObjectContext<T>): Promise<void> | void;
  /** Called instead of `process` for an object that does not exist. */
  onDelete?(key: ObjectKey, context: DeletionContext): Promise<void> | void;
}

export interface Task<T> {
  key: ObjectKey;
  /** The object, if this invocation has listed it. The first attempt uses it, and a retry fetches it again. */
  listed?: T;
}

/** How the attempts for one object ended. */
export interface ObjectResult {
  key: ObjectKey;
  /** Absent if the object was gone, or could not be fetched. */
  uid?: string;
  /** Present if its last attempt failed. */
  failure?: { error: unknown };
}

interface Work<T extends KubeObject> {
  resource: Resource<T>;
  tasks: Task<T>[];
  processor: Processor<T>;
  /** Called at the end. Objects that had no attempt before the deadline are left out. */
  report?(results: ObjectResult[]): Promise<void>;
}

/** These two bound the error's message, which must fit into a dead letter. */
const NAMED_FAILURES = 200;
const CAUSE_LIMIT = 300;

/** Processes each object, and returns a line for each status or deletion. If any failed, it throws at the end. */
export async function processObjects<T extends KubeObject>(
  cluster: Cluster,
  run: Run,
  { resource, tasks, processor, report }: Work<T>,
): Promise<string[]> {
  const changes: string[] = [];
  const results = new Map<ObjectKey, ObjectResult>();
  const visit = async ({ key, listed }: Task<T>, attempt: number, signal: AbortSignal): Promise<void> => {
    const kube = cluster.kube.until(signal);
    const name = `${resource.kind} ${keyOf(key)}`;
    const context = { cluster: cluster.name, kube, log: logAbout(run.log, keyOf(key)), signal, attempt };
    const result = results.get(key) ?? { key };
    results.set(key, result);
    const object = (attempt === 0 && listed) || (await fetchObject(kube, resource, key, processor.labelSelector));
    result.uid = object?.metadata.uid;
    if (!object) {
      await processor.onDelete?.(key, context);
      changes.push(`- ${name}`);
      return;
    }
    const setStatus = statusWriter(kube, resource, object, () => changes.push(`~ ${name}: status`));
    const { apiVersion, kind } = resource;
    await processor.process({ apiVersion, kind, ...object }, { ...context, setStatus });
  };
  const failures = await retryEach(tasks, visit, processor, run.signal);
  for (const { item, error } of failures) {
    const result = results.get(item.key);
    if (result) result.failure = { error };
  }
  await report?.([...results.values()]);
  if (failures.length === 0) return changes.sort();
  const lines = failures.map((failure) => describeFailure(resource, failure));
  for (const line of lines) run.log.warn(`Gave up on ${line}`);
  const more = lines.length > NAMED_FAILURES ? [`and ${lines.length - NAMED_FAILURES} more, named in the log`] : [];
  const named = [...lines.slice(0, NAMED_FAILURES), ...more].join("; ");
  throw new Error(`In cluster "${cluster.name}", gave up on ${named}`);
}

/** Lists by name instead of using GET. A GET's 404 could mean that the CRD is missing, which is not a deletion. */
async function fetchObject<T extends KubeObject>(
  kube: KubeClient,
  resource: Resource<T>,
  { namespace, name }: ObjectKey,
  labelSelector: string | undefined,
): Promise<T | undefined> {
  const fieldSelector = `metadata.name=${name.replace(/[\\,=]/g, "\\$&")}`;
  return (await kube.list(resource, { namespace, labelSelector, fieldSelector }))[0];
}

function statusWriter<T extends KubeObject>(
  kube: KubeClient,
  resource: Resource<T>,
  object: T & { status?: unknown },
  onWritten: () => void,
): (status: unknown) => Promise<boolean> {
  // Cloned, because the caller may edit `object.status` in place and then pass it to setStatus.
  let stored = { resourceVersion: object.metadata.resourceVersion, status: structuredClone(object.status) };
  return async (given) => {
    const status: unknown = JSON.parse(JSON.stringify(given));
    if (isDeepStrictEqual(status, stored.status)) return false;
    const { metadata } = await kube
      .call<T>({
        method: "PATCH",
        path: `${pathOf(resource, object.metadata)}/status`,
        headers: { "content-type": "application/json-patch+json" },
        body: [
          { op: "replace", path: "/metadata/resourceVersion", value: stored.resourceVersion },
          { op: "add", path: "/status", value: status },
        ],
      })
      .catch((error: unknown) => {
        if (!hasStatus(error, 404)) throw error;
        throw new KubeError(`${messageOf(error)} (it was deleted, or its kind has no status subresource)`, 409);
      });
    stored = { resourceVersion: metadata.resourceVersion, status };
    onWritten();
    return true;
  };
}

function logAbout(log: Log, object: string): Log {
  return {
    info: (message, fields) => log.info(message, { object, ...fields }),
    warn: (message, fields) => log.warn(message, { object, ...fields }),
  };
}

function describeFailure({ kind }: Resource, { item, attempts, error }: Failure<Task<unknown>>): string {
  return `${kind} ${keyOf(item.key)} after ${count(attempts, "attempt")}: ${withCauses(error, CAUSE_LIMIT)}`;
}
