// Which Ingresses an installation serves. Routes, status and DNS all use this, so that they agree.

import { type Cluster, readConfigMap, readPublished } from "../kube/cluster.ts";
import { OPTIONS_NAME } from "../kube/names.ts";
import { type ConfigMap, configMaps, type Ingress, ingressClasses, ingresses } from "../kube/objects.ts";
import { type Problem, referenceTo } from "../kube/problem.ts";
import { HostOwners, type HostRecord, NO_OWNERS } from "../model/owners.ts";
import type { Options } from "../options/options.ts";
import { awaitsUpgrade } from "../options/upgrade.ts";
import { ANNOTATIONS, storedEntries } from "../protocol/published.ts";
import type { GatewayInputs } from "../translate/gateway/inputs.ts";
import { mapsNamedIn, withOptionMaps } from "../translate/ingress/installation-headers.ts";
import { parseOptions } from "../translate/ingress/options.ts";
import { inheritedRecord } from "../translate/ingress/ownership/spanning.ts";
import {
  foreignClasses,
  type Selection,
  type ServedIngress,
  select,
  selectionOf,
} from "../translate/ingress/selection.ts";
import { type Admission, admit } from "./budget/admit.ts";
import type { LedgerEntry } from "./budget/ledger.ts";
import { type BuildState, basisOf, hasIndex, openState, readWhole, type WholeMap } from "./build-state.ts";
import { readMaps, readMapsOf } from "./config-maps.ts";
import { readGateways } from "./gateway/read.ts";
import { changeSelection, confirmationToken, decodeSelection, formerSelection, type Hold, withCounts } from "./hold.ts";
import { readHoldings, readRecord, type StoredRecord } from "./host-record.ts";
import { type Admitted, ownersAfter } from "./owners.ts";

/** What the options and IngressClasses say. */
export interface Settings {
  options: Options;
  optionsObject: ConfigMap;
  /** The classes and namespaces that they select. */
  wanted: Selection;
  /** The selection of the published config, if `wanted` differs from it and is not confirmed. */
  former?: Selection;
  /** The namespaces to read, for both selections. Empty means all. */
  namespaces: string[];
  /** The owner of each host. Absent under the first release's chart, whose RBAC does not allow the record. */
  hostRecord?: StoredRecord;
  /** The published config is in format 1, so it may predate owners and budgets. What it serves must stay served. */
  inherits: boolean;
  /** Of the published config. */
  state: BuildState;
  /** The index describes the published config, and that is neither pinned nor made with other settings than these. */
  isIndexed: boolean;
  /** The Warnings for the options' ConfigMap. */
  problems: Problem[];
}

export interface Served extends Settings {
  /** Every Ingress that was read, of any class. */
  ingresses: Ingress[];
  /** With what their namespaces' budgets refuse. */
  served: ServedIngress[];
  /** Absent if Gateway API is switched off, or its objects were not read. */
  gateway?: GatewayInputs;
  /** The selection in force. */
  selection: Selection;
  hold?: Hold;
  /** The stored record, brought up to date with `served`. Only `reconcile-config` writes it back. */
  owners: HostOwners;
  /** What `owners` and `served` were decided from, and the changes that the ledger needs. */
  stored: Stored;
  ledgerChanges: Admission["changes"];
}

/** The parts of the record of owners and of the ledger that some Ingresses need. */
export interface Stored {
  record: HostRecord;
  ledger: WholeMap<LedgerEntry>;
  /** They are for all the Ingresses that there are. Otherwise the owners are taken as they are recorded. */
  isWhole: boolean;
}

/** Call this after reading `published`. `force` confirms a change of selection that would otherwise be held. */
export async function readSettings(
  cluster: Cluster,
  published: ConfigMap | undefined,
  force = false,
): Promise<Settings> {
  const { kube, namespace } = cluster;
  const { format } = storedEntries(published);
  // Only the options tell whether the chart lets the record be read, unless format 2 has been published.
  const earlyRecord = format === "2" ? readRecord(cluster) : undefined;
  earlyRecord?.catch(() => {});
  const [optionsObject, classes] = await Promise.all([readConfigMap(cluster, OPTIONS_NAME), kube.list(ingressClasses)]);
  if (!optionsObject) throw new Error(`ConfigMap "${namespace}/${OPTIONS_NAME}" is missing: install the chart`);
  const { options: written, warnings } = parseOptions(optionsObject.data ?? {});
  const { options, faults } = withOptionMaps(written, await readMaps(cluster, mapsNamedIn(written)));
  const wanted = selectionOf(options, classes);
  const state = openState(cluster, published);
  const stored = force ? undefined : decodeSelection(published?.metadata.annotations?.[ANNOTATIONS.selection]);
  const former =
    stored && formerSelection(await withCounts(stored, wanted, state.index), wanted, options.confirmSelection);
  const scopes = [wanted.namespaces, ...(former ? [former.namespaces] : [])];
  const namespaces = scopes.some((scope) => scope.length === 0) ? [] : [...new Set(scopes.flat())];
  const object = referenceTo(configMaps, optionsObject);
  const problems = [
    ...warnings.map((message) => ({ object, reason: "UnknownOption", message })),
    ...faults.map((message) => ({ object, reason: "HeadersIgnored", message })),
    ...foreignClasses(options, classes).map(({ metadata, spec }) => ({
      object,
      reason: "ForeignClass",
      message: `Class "${metadata.name}" is not served: its IngressClass belongs to "${spec?.controller}". To take it over from ingress-nginx, list it in nginxClasses.`,
    })),
  ];
  const hostRecord = awaitsUpgrade(options) ? undefined : await (earlyRecord ?? readRecord(cluster));
  const isIndexed = !former && hasIndex(published, basisOf(options, wanted));
  const inherits = format === "1" || !hostRecord;
  return { options, optionsObject, wanted, former, namespaces, hostRecord, inherits, state, isIndexed, problems };
}

/** `readSettings`, for a caller that has not read the published config. */
export async function readCurrentSettings(cluster: Cluster): Promise<Settings> {
  return readSettings(cluster, await readPublished(cluster));
}

/** Lists every Ingress, and Gateway API's objects. */
export async function readServed(cluster: Cluster, known?: Settings): Promise<Served> {
  const settings = known ?? (await readCurrentSettings(cluster));
  const [all, stored, gateway] = await Promise.all([
    listIngresses(cluster, settings),
    readStored(settings),
    readGateways(cluster, settings),
  ]);
  return serve(settings, all, stored, gateway);
}

/** Every Ingress, with the ConfigMaps that it names. */
export async function listIngresses(cluster: Cluster, settings: Settings): Promise<Ingress[]> {
  return readMapsOf(cluster, settings, await cluster.kube.listIn(ingresses, settings.namespaces));
}

export async function readStored({ hostRecord, state }: Settings): Promise<Stored> {
  const [record, ledger] = await Promise.all([hostRecord && readHoldings(hostRecord), readWhole(state.ledger)]);
  return { record: record ?? new Map(), ledger, isWhole: true };
}

/** Picks the served Ingresses out of `all`, holds them to their budgets, and decides the owners of their hosts. */
export function serve(settings: Settings, all: Ingress[], stored: Stored, attached?: GatewayInputs): Served {
  const { former, wanted, options, inherits } = settings;
  const { served: selected, hold } = former ? changeSelection(former, wanted, all) : { served: select(wanted, all) };
  const view = { ledger: stored.ledger.entries, isWhole: () => stored.isWhole, inherits };
  const { served, gateway, changes: ledgerChanges } = admit(selected, options, view, attached);
  const found = {
    ...settings,
    ingresses: all,
    served,
    gateway,
    owners: ownersOf({ served, gateway }, settings, stored),
    stored,
    ledgerChanges,
  };
  if (!former || !hold) return { ...found, selection: wanted };
  const problem = {
    object: referenceTo(configMaps, settings.optionsObject),
    reason: "SelectionHeld",
    message: `A change of classes or namespaces would drop ${hold.dropped} of ${hold.hosts} served hosts, so they are still served. ${howToConfirm(former, wanted)}`,
  };
  return { ...found, selection: former, hold, problems: [...settings.problems, problem] };
}

function ownersOf(admitted: Admitted, { hostRecord, inherits, options }: Settings, stored: Stored): HostOwners {
  if (!hostRecord) return NO_OWNERS;
  if (!stored.isWhole) return new HostOwners(stored.record, options.sharedHosts);
  // Format 2 is published only after the record has been written, so only a config in format 1 can predate it.
  const record = inherits && !hostRecord.object ? inheritedRecord(admitted.served, options) : stored.record;
  return ownersAfter(record, admitted, options, new Date());
}

export function howToConfirm(former: Selection, wanted: Selection): string {
  const token = confirmationToken(former, wanted);
  return `Undo it, or confirm it: set the option confirmSelection to "${token}", or run "forecaddie invoke reconcile-config --force".`;
}
