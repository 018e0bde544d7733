import { hash } from "node:crypto";
import pMap from "p-map";
import { type KubeClient, namespaceScopes, type Scope } from "./client.ts";
import { hasStatus } from "./errors.ts";
import { PREFIX } from "./names.ts";
import { type KubeEvent, keyOf, kubeEvents, type ObjectKey } from "./objects.ts";
import type { Problem } from "./problem.ts";

/** The program that reports problems. Its Events carry its labels, and it changes no others. */
export interface Reporter {
  /** Such as `reconcile-config` or `sidecar`. */
  component: string;
  /** The installation's own namespace. */
  installation: string;
  /** The watched namespaces. Empty means all. */
  namespaces: string[];
}

type Labels = Record<string, string>;

export const INSTALLATION_LABEL = `${PREFIX}/installation`;
export const REPORTER_LABEL = `${PREFIX}/reporter`;

/** The API server deletes an Event an hour after its last write, so a lasting one is rewritten before that. */
const REFRESH_MS = 30 * 60_000;
const MESSAGE_LIMIT = 1024;
const PROBLEMS_OF_A_KIND = 10;
const CONCURRENCY = 10;
/** With more objects than this in one namespace, all its Events are listed at once. */
const BY_NAME_LIMIT = 20;

/**
 * Reconciles the reporter's Warning Events with `problems`. Each problem has one Event, which is rewritten only to keep
 * it from expiring. The Event is deleted once the problem is gone.
 */
export async function reportProblems(kube: KubeClient, reporter: Reporter, problems: Problem[]): Promise<void> {
  await reconcileWarnings(kube, reporter, problems, await listWarnings(kube, reporter));
}

/** All the reporter's Events, or at least those on these objects. */
export async function listWarnings(kube: KubeClient, reporter: Reporter, on?: ObjectKey[]): Promise<KubeEvent[]> {
  const { labelSelector } = reporterLabels(reporter.installation, reporter.component);
  if (!on)
    return kube.listIn(kubeEvents, namespaceScopes(reporter.namespaces, reporter.installation), { labelSelector });
  const scopes = [...Map.groupBy(on, ({ namespace }) => namespace)].flatMap(([namespace, objects]) =>
    objects.length > BY_NAME_LIMIT
      ? [{ namespace }]
      : objects.map(({ name }) => ({ namespace, fieldSelector: `involvedObject.name=${name}` })),
  );
  const list = (scope: Scope): Promise<KubeEvent[]> => kube.list(kubeEvents, { ...scope, labelSelector });
  return (await pMap(scopes, list, { concurrency: CONCURRENCY })).flat();
}

/** As `reportProblems`, for some objects: `events` must be all that the reporter has for them. */
export async function reconcileWarnings(
  kube: KubeClient,
  reporter: Reporter,
  problems: Problem[],
  events: KubeEvent[],
): Promise<void> {
  const { labels } = reporterLabels(reporter.installation, reporter.component);
  const existing = byKey(events);
  const desired = byKey(problems.map((problem) => warningFor(problem, reporter, labels)));

  const reconcile = async (key: string): Promise<void> => {
    const [want, have] = [desired.get(key), existing.get(key)];
    if (want && !have) await kube.create(kubeEvents, want);
    else if (have && !want) await kube.delete(kubeEvents, have.metadata);
    else if (have && isDueForRefresh(have)) {
      await kube.replace(kubeEvents, { ...have, count: (have.count ?? 1) + 1, lastTimestamp: want?.lastTimestamp });
    }
  };
  const keys = new Set([...desired.keys(), ...existing.keys()]);
  await pMap(keys, (key) => reconcile(key).catch(ignoreRaces), { concurrency: CONCURRENCY, stopOnError: false });
}

/** Records something that has happened, as a Normal Event. Nothing reconciles it, so it has no reporter's labels. */
export async function recordEvent(kube: KubeClient, reporter: Reporter, happening: Problem): Promise<void> {
  const event = warningFor(happening, reporter, { at: String(Date.now()) });
  const metadata = { ...event.metadata, labels: undefined };
  await kube.create(kubeEvents, { ...event, metadata, type: "Normal" }).catch(ignoreRaces);
}

/** Keeps ten problems for each object and reason, so that 1,000 hosts do not make 1,000 Events. `more` follows them. */
export function fewOfEachKind(problems: Problem[], more: string): Problem[] {
  return [...Map.groupBy(problems, ({ object, reason }) => `${keyOf(object)} ${reason}`).values()].flatMap((alike) => {
    const [shown, next] = [alike.slice(0, PROBLEMS_OF_A_KIND), alike[PROBLEMS_OF_A_KIND]];
    return next ? [...shown, { ...next, message: more }] : shown;
  });
}

/** The labels on one reporter's Events, and the selector that finds them. */
export function reporterLabels(installation: string, name: string): { labels: Labels; labelSelector: string } {
  const labels = { [INSTALLATION_LABEL]: installation, [REPORTER_LABEL]: name };
  return { labels, labelSelector: `${INSTALLATION_LABEL}=${installation},${REPORTER_LABEL}=${name}` };
}

export function isDueForRefresh({ lastTimestamp }: KubeEvent): boolean {
  return Date.now() - Date.parse(lastTimestamp ?? "1970") >= REFRESH_MS;
}

function warningFor({ object, reason, message }: Problem, reporter: Reporter, labels: Labels): KubeEvent {
  const identity = JSON.stringify([labels, object.kind, object.name, object.uid, reason, message]);
  const name = `${object.name.slice(0, 200).replace(/[.-]+$/, "")}.${hash("sha256", identity).slice(0, 16)}`;
  const text = message.length > MESSAGE_LIMIT ? `${message.slice(0, MESSAGE_LIMIT - 1)}…` : message;
  const about = { metadata: { namespace: object.namespace, name, labels }, involvedObject: object };
  return newWarning({ ...about, reason, message: text }, `forecaddie-${reporter.component}`);
}

export function newWarning(fields: KubeEvent, component: string): KubeEvent {
  const now = new Date().toISOString();
  return { type: "Warning", source: { component }, firstTimestamp: now, lastTimestamp: now, count: 1, ...fields };
}

export function byKey(events: KubeEvent[]): Map<string, KubeEvent> {
  return new Map(events.map((event) => [keyOf(event.metadata), event]));
}

/** Ignores a write that failed because another run of the reporter made it first, or the namespace is terminating. */
export function ignoreRaces(error: unknown): void {
  if (hasStatus(error, 404, 409) || (hasStatus(error, 403) && String(error).includes("being terminated"))) return;
  throw error;
}
