// What `forecaddie-config` holds in format 2 for the functions alone: the index and the budgets' ledger.
import type { Cluster } from "../kube/cluster.ts";
import type { ConfigMap } from "../kube/objects.ts";
import type { Options } from "../options/options.ts";
import { pinOf, storedEntries } from "../protocol/published.ts";
import type { Collection } from "../shards/encoding.ts";
import { JournaledMap, openJournal } from "../shards/journal.ts";
import { ifDamaged } from "../shards/stored.ts";
import type { Selection } from "../translate/ingress/selection.ts";
import { type LedgerEntry, ledgerEntry } from "./budget/ledger.ts";
import { fingerprint, INDEX, type IndexEntry } from "./partial/index-entry.ts";

export const LEDGER: Collection<LedgerEntry> = { name: "ledger" };

/** Raise it when entries of the index change their meaning. The next change then builds everything. */
const INDEX_VERSION = 1;
const BASIS_KEY = "index.basis";
const SEAL_KEY = "index.seal";

export interface BuildState {
  index: JournaledMap<IndexEntry>;
  ledger: JournaledMap<LedgerEntry>;
}

/** A map that is missing or damaged is empty. Both can be made again, from the Ingresses in order of age. */
export function openState(cluster: Cluster, manifest: ConfigMap | undefined): BuildState {
  const open = <V>(collection: Collection<V>, parse: (value: unknown) => V): JournaledMap<V> => {
    try {
      return openJournal(cluster, collection, manifest, parse) ?? new JournaledMap(cluster, collection);
    } catch {
      return new JournaledMap(cluster, collection);
    }
  };
  // The seal vouches for the index's entries.
  return { index: open(INDEX, (value) => value as IndexEntry), ledger: open(LEDGER, ledgerEntry.parse) };
}

export interface WholeMap<V> {
  map: JournaledMap<V>;
  entries: Map<string, V>;
}

/** If a shard is lost, the result is an empty map. */
export function readWhole<V>(map: JournaledMap<V>): Promise<WholeMap<V>> {
  const empty = { map: map.emptied(), entries: new Map<string, V>() };
  return map.all().then((entries) => ({ map, entries }), ifDamaged(empty));
}

/** Stands for all that a build depends on, apart from Ingresses, Services and owners. */
export function basisOf(options: Options, selection: Selection): string {
  return fingerprint([INDEX_VERSION, options, selection]);
}

/** The manifest's `data` for a state. Without a `basis`, no partial build will start from it. */
export function encodeState(
  state: BuildState,
  basis: string | undefined,
  configDigest: string,
): Record<string, string> {
  const data = { ...state.index.data, ...state.ledger.data, [BASIS_KEY]: basis ?? "" };
  return { ...data, [SEAL_KEY]: sealOf(data, configDigest) };
}

export function isStateKey(key: string): boolean {
  return [INDEX, LEDGER].some(({ name }) => key.startsWith(`${name}.`));
}

/** Whether the manifest's index describes its config, and was made on `basis` if that is given. A pin ends that. */
export function hasIndex(manifest: ConfigMap | undefined, basis?: string): boolean {
  const { data = {} } = manifest ?? {};
  const isSealed = data[SEAL_KEY] === sealOf(data, storedEntries(manifest).digest);
  return isSealed && !pinOf(manifest) && (basis ? data[BASIS_KEY] === basis : data[BASIS_KEY] !== "");
}

/** Ties the state to one config, and shows an edit by hand. */
function sealOf(data: Record<string, string>, configDigest: string | undefined): string {
  const keys = Object.keys(data).filter((key) => isStateKey(key) && key !== SEAL_KEY);
  return fingerprint([configDigest, keys.sort().map((key) => data[key])]);
}
