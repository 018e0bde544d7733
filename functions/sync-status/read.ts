import { type Address, sortedAddresses } from "../../shared/installation/addresses.ts";
import { readNeighbours, readStoredFor } from "../../shared/installation/partial/neighbours.ts";
import {
  listIngresses,
  readCurrentSettings,
  readStored,
  type Served,
  type Settings,
  serve,
} from "../../shared/installation/served.ts";
import type { Cluster } from "../../shared/kube/cluster.ts";
import type { Ingress } from "../../shared/kube/objects.ts";
import type { ChangeDetail } from "../../shared/protocol/events.ts";
import { readAddresses } from "./addresses.ts";

/**
 * Reads the Ingresses first, and then the settings and addresses. In that order, a write that passes its precondition
 * is never based on older inputs than the status that it replaces. The `first` settings only tell which
 * namespaces to read. An `earlier` view supplies the Ingresses. Returns undefined if status is switched off.
 */
export async function readStatusInputs(
  cluster: Cluster,
  change: ChangeDetail | undefined,
  first: Settings,
  earlier?: Served,
): Promise<{ view: Served; addresses: Address[] } | undefined> {
  const scopeOf = ({ namespaces, former }: Settings): string => JSON.stringify([namespaces, former]);
  for (let settings = earlier ?? first; settings.options.updateStatus; ) {
    const scope = scopeOf(settings);
    const { found, isWhole } =
      settings === earlier
        ? { found: earlier.ingresses, isWhole: earlier.stored.isWhole }
        : await readIngresses(cluster, settings, change);
    settings = await readCurrentSettings(cluster);
    if (scopeOf(settings) !== scope || !settings.options.updateStatus) continue;
    const stored = await (isWhole ? readStored(settings) : readStoredFor(settings, found));
    const addresses = sortedAddresses(await readAddresses(cluster, settings.options));
    return { view: serve(settings, found, stored), addresses };
  }
  return undefined;
}

/** Reads only what the event concerns if it can, so that overlapping invocations do not compete for the same Ingresses. */
async function readIngresses(
  cluster: Cluster,
  settings: Settings,
  change: ChangeDetail | undefined,
): Promise<{ found: Ingress[]; isWhole: boolean }> {
  const some = await readNeighbours(cluster, settings, change);
  return { found: some ?? (await listIngresses(cluster, settings)), isWhole: !some };
}
