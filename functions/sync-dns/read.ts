import type { Entry, NameIndex } from "../../shared/dns/store/name-index.ts";
import { type IndexEntry, indexKey, linkedTo, objectsOf } from "../../shared/installation/partial/index-entry.ts";
import { readOnceIndexed, readStoredFor } from "../../shared/installation/partial/neighbours.ts";
import { sourcesOf } from "../../shared/installation/partial/sources.ts";
import {
  readCurrentSettings,
  readServed,
  type Served,
  type Settings,
  serve,
} from "../../shared/installation/served.ts";
import type { Cluster } from "../../shared/kube/cluster.ts";
import { type Ingress, ingresses, isInNamespaces, keyOf, type ObjectKey } from "../../shared/kube/objects.ts";
import type { Run } from "../../shared/lambda/run.ts";
import { namespaceOf, resourceOf } from "../../shared/model/dns.ts";
import { NO_OWNERS } from "../../shared/model/owners.ts";
import type { JournaledMap } from "../../shared/shards/journal.ts";
import { ifDamaged } from "../../shared/shards/stored.ts";
import { type ClusterInputs, requestsOf, TARGETS_PER_NAME } from "../../shared/translate/dns/requests.ts";
import { select } from "../../shared/translate/ingress/selection.ts";

/** `looked` has the Ingresses that were looked for, if that was not all of them. */
type Inputs = Settings & ClusterInputs & { looked?: ObjectKey[] };
type Part = Inputs & { covers: Set<string> };

/** With more Ingresses than this, all are listed. */
const PART_LIMIT = 100;

/** While `dnsSync` is off, only a dry run needs the Ingresses. */
export async function readForDns(cluster: Cluster, { trigger }: Run): Promise<Inputs> {
  const settings = await readCurrentSettings(cluster);
  if (!settings.options.dnsSync && !trigger.dryRun) return { ...settings, served: [], owners: NO_OWNERS };
  return readServed(cluster, settings);
}

/** For a few changed Ingresses: reads all the Ingresses of the hosts that they have or had. */
export function partReader(cluster: Cluster, run: Run): ((names: NameIndex) => Promise<Part | undefined>) | undefined {
  const { change } = run.trigger;
  if (change?.kind !== ingresses.kind || change.overflow || change.objects.length > PART_LIMIT) return undefined;
  /** It only grows, so that a later reading takes back what an earlier one did. */
  const covers = new Set<string>();
  const read = async (names: NameIndex): Promise<Part | undefined> => {
    const first = await readCurrentSettings(cluster);
    const named = change.objects.filter((key) => isInNamespaces(key, first.namespaces));
    if (!first.options.dnsSync) return { ...first, served: [], owners: NO_OWNERS, covers, looked: [] };
    if (first.options.gatewayApi) return undefined;
    const indexed = await readOnceIndexed(cluster, first, named);
    const found = indexed && (await readCoupled(cluster, first, { ...indexed, keys: named }, names, covers));
    // The owners of new hosts are on record only since the index has had them.
    const settings = found && (await readCurrentSettings(cluster));
    if (!settings?.isIndexed || !found) return undefined;
    const served = serve(settings, found.all, await readStoredFor(settings, found.all));
    return isWithinBudget(served) ? { ...served, covers, looked: found.looked } : undefined;
  };
  return (names) => read(names).catch(ifDamaged(undefined));
}

/** Follows Ingresses to their hosts and hosts to their Ingresses, and adds the hosts to `covers`. */
async function readCoupled(
  cluster: Cluster,
  settings: Settings,
  { index, named, keys }: { index: JournaledMap<IndexEntry>; named: Ingress[]; keys: ObjectKey[] },
  { entries }: NameIndex,
  covers: Set<string>,
): Promise<{ all: Ingress[]; looked: ObjectKey[] } | undefined> {
  const [all, looked] = [[...named], [...keys]];
  while (looked.length <= PART_LIMIT) {
    const resources = new Set(looked.map((key) => resourceOf({ kind: ingresses.kind, ...key })));
    const namespaces = new Set(looked.map(({ namespace }) => namespace));
    // Any Ingress of its namespace may be the one that keeps a name's records.
    const wasTheirs = (entry: Entry): boolean =>
      askersOf(entry).some((it) => resources.has(it)) ||
      (!!entry.spared && namespaces.has(namespaceOf(entry.resource)));
    for (const { host } of entries.filter(wasTheirs)) covers.add(host);
    const served = select(settings.wanted, all);
    for (const { hosts } of requestsOf({ ...settings, served, owners: NO_OWNERS }))
      for (const host of hosts) covers.add(host);

    const hosts = await index.get([...covers].map((host) => indexKey("host", host)));
    const users = [...hosts.values()].flatMap((entry) => [linkedTo(entry, "serves"), linkedTo(entry, "lists")]);
    if (users.includes(undefined)) break;
    const former = entries.filter(({ host }) => covers.has(host)).flatMap(askersOf);
    const wanted = new Set([...users.flatMap((it) => it ?? []), ...former.map(keyInIndex)]);
    const known = new Set(looked.map(keyOf));
    const more = objectsOf("ingress", wanted).filter(
      (key) => !known.has(keyOf(key)) && isInNamespaces(key, settings.namespaces),
    );
    if (more.length === 0) return { all, looked };
    looked.push(...more);
    if (looked.length <= PART_LIMIT) all.push(...(await sourcesOf(cluster, settings).ingresses(more)));
  }
  return undefined;
}

/** The objects that asked for a name when it was last planned, each as `ingress/namespace/name`. */
function askersOf({ wish, resource, others = [] }: Entry): string[] {
  return [wish?.resource ?? resource ?? "", ...others].filter(Boolean);
}

function keyInIndex(resource: string): string {
  return indexKey("ingress", resource.slice(resource.indexOf("/") + 1));
}

/** Whether these Ingresses fit their namespaces' budgets for DNS, whatever the others ask for. */
function isWithinBudget(view: Served): boolean {
  return requestsOf(view).every(({ object, targets }) => {
    const hosts = view.stored.ledger.entries.get(object.namespace)?.tally.hosts ?? 0;
    return hosts <= view.options.dnsNamesPerNamespace && targets.length <= TARGETS_PER_NAME;
  });
}
