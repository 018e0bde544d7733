import { ONLY_COUNTS } from "../../../shared/installation/gateway/partial-view.ts";
import { servesGateways } from "../../../shared/installation/gateway/read.ts";
import { type GatewayView, readGatewayView } from "../../../shared/installation/gateway/view.ts";
import { awaitIndexed } from "../../../shared/installation/partial/indexed-routes.ts";
import { readReports } from "../../../shared/installation/reports.ts";
import { readCurrentSettings, type Settings } from "../../../shared/installation/served.ts";
import type { Cluster } from "../../../shared/kube/cluster.ts";
import { GATEWAY_NAME_LABEL, isRouteKind } from "../../../shared/kube/gateway.ts";
import { GATEWAY_SERVICE_PREFIX } from "../../../shared/kube/names.ts";
import { type KubeObject, type Service, services } from "../../../shared/kube/objects.ts";
import type { Run } from "../../../shared/lambda/run.ts";
import type { ChangeDetail } from "../../../shared/protocol/events.ts";
import { ifDamaged } from "../../../shared/shards/stored.ts";
import { Pods } from "./programmed.ts";
import { serviceNameOf } from "./service-metadata.ts";
import { exposureOf, planServices, type ServiceWrite, withoutClass } from "./services.ts";
import { planStatuses, type StatusWrite } from "./statuses.ts";
import { describeServiceWrite, describeStatusWrite, GatewayWriter } from "./write.ts";

/** Whatever still differs after these has changed meanwhile, and has an event of its own. */
const PASSES = 8;
/** With less time left than this, the resync does the recount. */
const RECOUNT_MS = 20_000;

interface Reading {
  settings: Settings;
  view: GatewayView;
  pods: Pods;
  /** The Gateways' Services, by name. */
  stored: Map<string, Service>;
}

/** Keeps the Gateways' Services and all of Gateway API's status. `changes` has a line for each write. */
export async function syncGateways(
  cluster: Cluster,
  run: Run,
  settings: Settings,
  change: ChangeDetail | undefined,
): Promise<{ changes: string[]; hasListedRoutes?: boolean }> {
  if (!servesGateways(settings)) return { changes: [] };
  if (run.trigger.dryRun) return { changes: describeWrites(cluster, await read(cluster, settings, change)) };
  const writer = new GatewayWriter(cluster);
  const hasListed = await converge(cluster, run, writer, settings, change);
  return { changes: writer.finish(), hasListedRoutes: hasListed && (!change || isRouteKind(change.kind)) };
}

/**
 * Follows a listing for changed routes. Other invocations count a listener's routes from the index, so until that has
 * the changes, they may take the listing's count back.
 */
export async function recount(cluster: Cluster, run: Run): Promise<string[]> {
  const isLate = (): boolean => run.remainingMs() < RECOUNT_MS;
  if (!(await awaitIndexed(cluster, isLate).catch(ifDamaged(false)))) return [];
  return (await syncGateways(cluster, run, await readCurrentSettings(cluster), ONLY_COUNTS)).changes;
}

/**
 * Reads and writes until nothing differs, and returns whether it had to list everything. Invocations overlap, and two
 * rules keep that safe.
 *
 * 1. These objects are each other's inputs, so no order of reading puts every object before its inputs. Instead, an
 *    object is overwritten only if the previous pass read the same version of it. A first status replaces nothing, and
 *    does not wait.
 * 2. A pass that writes is followed by another, since what it acted on may have been undone, and the invocation for the
 *    undoing may have found nothing to write. An overdue status of an indexed route needs no second look: that
 *    invocation finds it overdue too, so one of the two writes is refused.
 */
async function converge(
  cluster: Cluster,
  { log }: Run,
  writer: GatewayWriter,
  first: Settings,
  change: ChangeDetail | undefined,
): Promise<boolean> {
  let [scope, seen, hasListed] = [change, new Set<string>(), false];
  const wasSeen = (object: KubeObject): boolean => seen.has(versionKey(object));
  for (let pass = 0; pass < PASSES; pass++) {
    const settings = pass === 0 ? first : await readCurrentSettings(cluster);
    if (!servesGateways(settings)) return false;
    const reading = await read(cluster, settings, scope);
    hasListed = reading.view.isWhole;
    const serviceWrites = servicesFor(cluster, reading).filter((it) => writer.isWorthTrying(describeServiceWrite(it)));
    const dueServices = serviceWrites.filter(({ stored }) => !stored || wasSeen(stored));
    await writer.writeServices(dueServices, reading.stored);

    const planned = statusesFor(cluster, reading, writer.refusals);
    const statusWrites = planned.filter((it) => writer.isWorthTrying(describeStatusWrite(it)));
    const written = await writer.writeStatuses(statusWrites.filter((it) => it.isFirst || wasSeen(it.object)));
    const unsettled = statusWrites.filter((it) => hasListed || !it.isOverdue || !written.has(it));
    if (serviceWrites.length + unsettled.length === 0) break;
    if (isRouteKind(scope?.kind) && !hasListed && !unsettled.some(({ resource }) => isRouteKind(resource.kind)))
      scope = ONLY_COUNTS;
    const objects = [...serviceWrites.flatMap(({ stored }) => stored ?? []), ...unsettled.map((it) => it.object)];
    seen = new Set(objects.map(versionKey));
    if (pass === PASSES - 1) log.warn("Gateway API objects keep changing", { count: objects.length });
  }
  return hasListed;
}

function describeWrites(cluster: Cluster, reading: Reading): string[] {
  return [
    ...servicesFor(cluster, reading).map(describeServiceWrite),
    ...statusesFor(cluster, reading, new Map()).map(describeStatusWrite),
  ];
}

function versionKey({ metadata }: KubeObject): string {
  return `${metadata.uid} ${metadata.resourceVersion}`;
}

async function read(cluster: Cluster, settings: Settings, change: ChangeDetail | undefined): Promise<Reading> {
  const { kube, namespace } = cluster;
  const [view, reports, found] = await Promise.all([
    readGatewayView(cluster, settings, change),
    readReports(cluster, { leaving: false }),
    kube.list(services, { namespace, labelSelector: GATEWAY_NAME_LABEL }),
  ]);
  const own = found.filter(({ metadata }) => metadata.name.startsWith(GATEWAY_SERVICE_PREFIX));
  return { settings, view, pods: new Pods(reports), stored: new Map(own.map((it) => [it.metadata.name, it])) };
}

function servicesFor({ namespace }: Cluster, { settings, view, stored }: Reading): ServiceWrite[] {
  return planServices(view, stored, { ...settings, namespace });
}

function statusesFor(
  { namespace }: Cluster,
  { settings: { options }, view, pods, stored }: Reading,
  refusals: Map<string, string>,
): StatusWrite[] {
  return planStatuses(view, {
    pods,
    exposureOf: (gateway) => exposureOf(gateway, stored, refusals, { options, namespace }),
    orphans: withoutClass(view).filter(({ metadata }) => stored.has(serviceNameOf(metadata))),
    watchedNamespaces: options.watchNamespaces,
    time: new Date().toISOString().replace(/\.\d+Z$/, "Z"),
  });
}
