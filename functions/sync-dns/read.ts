import { GATEWAY_KINDS } from "../../shared/dns/ownership/owned.ts";
import type { NameIndex } from "../../shared/dns/store/name-index.ts";
import { readFrame, servesGateways } from "../../shared/installation/gateway/read.ts";
import type { IndexEntry } from "../../shared/installation/partial/index-entry.ts";
import { readRoutesOnceIndexed } from "../../shared/installation/partial/indexed-routes.ts";
import { readOnceIndexed, readStoredFor } from "../../shared/installation/partial/neighbours.ts";
import {
  readCurrentSettings,
  readServed,
  type Served,
  type Settings,
  serve,
} from "../../shared/installation/served.ts";
import type { Cluster } from "../../shared/kube/cluster.ts";
import { ingresses, isInNamespaces } from "../../shared/kube/objects.ts";
import type { Run } from "../../shared/lambda/run.ts";
import { resourceOf } from "../../shared/model/dns.ts";
import { NO_OWNERS } from "../../shared/model/owners.ts";
import type { JournaledMap } from "../../shared/shards/journal.ts";
import { ifDamaged } from "../../shared/shards/stored.ts";
import { type ClusterInputs, requestsOf, TARGETS_PER_NAME } from "../../shared/translate/dns/requests.ts";
import { type Asker, askersOf, type Found, PART_KINDS, PART_LIMIT, readCoupled } from "./coupled.ts";

/** `looked` has the objects that were looked for, if that was not all of them. */
type Inputs = Settings & ClusterInputs & { looked?: Asker[] };
type Part = Inputs & { covers: Set<string> };

/** While `dnsSync` is off, only a dry run needs the Ingresses and routes. */
export async function readForDns(cluster: Cluster, { trigger }: Run): Promise<Inputs> {
  const settings = await readCurrentSettings(cluster);
  if (!settings.options.dnsSync && !trigger.dryRun) return { ...settings, served: [], owners: NO_OWNERS };
  return readServed(cluster, settings);
}

/** For a few changed Ingresses or routes: reads all the objects of the hosts that they have or had. */
export function partReader(cluster: Cluster, run: Run): ((names: NameIndex) => Promise<Part | undefined>) | undefined {
  const { change } = run.trigger;
  if (!change || !PART_KINDS.includes(change.kind) || change.overflow || change.objects.length > PART_LIMIT)
    return undefined;
  const { kind, statusOnly } = change;
  const isRoute = kind !== ingresses.kind;
  /** It only grows, so that a later reading takes back what an earlier one did. */
  const covers = new Set<string>();
  const read = async (names: NameIndex): Promise<Part | undefined> => {
    const first = await readCurrentSettings(cluster);
    // A route's addresses are in its Gateway's status, and not in its own.
    if (!first.options.dnsSync || (isRoute && statusOnly))
      return { ...first, served: [], owners: NO_OWNERS, covers, looked: [] };
    const named = change.objects
      .filter((key) => isInNamespaces(key, first.namespaces))
      .map((key) => ({ ...key, kind }));
    const start = await (isRoute ? readRoutes : readIngresses)(cluster, first, named);
    const found = start && (await readCoupled(cluster, first, start, names, covers));
    // The owners of new hosts are on record only since the index has had them.
    const settings = found && (await readCurrentSettings(cluster));
    if (!settings?.isIndexed || !found) return undefined;
    const { all, gateway, looked } = found;
    const served = serve(settings, all, await readStoredFor(settings, all, gateway), gateway);
    const isComplete = standsAlone(served) && !hasListenersName(names, isRoute ? undefined : covers);
    return isComplete ? { ...served, covers, looked } : undefined;
  };
  return (names) => read(names).catch(ifDamaged(undefined));
}

type Start = Found & { index: JournaledMap<IndexEntry> };

async function readIngresses(cluster: Cluster, settings: Settings, looked: Asker[]): Promise<Start | undefined> {
  const indexed = await readOnceIndexed(cluster, settings, looked);
  return indexed && { index: indexed.state.index, all: indexed.ingresses, looked };
}

async function readRoutes(cluster: Cluster, settings: Settings, looked: Asker[]): Promise<Start | undefined> {
  const frame = servesGateways(settings) ? await readFrame(cluster, settings) : undefined;
  const indexed = frame && (await readRoutesOnceIndexed(cluster, settings, frame, looked));
  return indexed && { index: indexed.state.index, all: [], gateway: indexed.gateway, looked };
}

/**
 * Whether these objects fit their namespaces' budgets for DNS, whatever the others ask for, and concern no Gateway or
 * ListenerSet. Such an object's names and Warnings depend on all of its routes.
 */
function standsAlone(view: Served): boolean {
  return requestsOf(view).every(({ object, targets, problems }) => {
    const hosts = view.stored.ledger.entries.get(object.namespace)?.tally.hosts ?? 0;
    const isOwn = [object, ...problems.map((it) => it.object)].every(({ kind }) => PART_KINDS.includes(kind));
    return isOwn && hosts <= view.options.dnsNamesPerNamespace && targets.length <= TARGETS_PER_NAME;
  });
}

/** Whether a Gateway or a ListenerSet has asked for any name, or for one of `among`. The index does not say for which routes. */
function hasListenersName({ entries }: NameIndex, among?: Set<string>): boolean {
  const askers = entries.filter(({ host }) => among?.has(host) ?? true).flatMap(askersOf);
  return askers.some((asker) => !PART_KINDS.includes(asker.kind) && GATEWAY_KINDS.test(resourceOf(asker)));
}
