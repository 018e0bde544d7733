import {
  isBlocked,
  isWrittenSinceRead,
  loadOtherIndexes,
  maybeFreed,
  type OtherIndexes,
  refuseSharedOwner,
} from "../../shared/dns/ownership/other-owners.ts";
import { checkOptions, clusterOwner, dnsSettingsOf } from "../../shared/dns/settings.ts";
import type { Source, View } from "../../shared/dns/source.ts";
import type { DnsStack } from "../../shared/dns/stack.ts";
import {
  byKey,
  type Entry,
  entryKey,
  FEDERATION_KEY,
  loadIndex,
  type NameIndex,
} from "../../shared/dns/store/name-index.ts";
import type { Run } from "../../shared/lambda/run.ts";
import { resourceOf } from "../../shared/model/dns.ts";
import { type ClusterDns, translateDns } from "../../shared/translate/dns/desired.ts";
import type { ClusterInputs } from "../../shared/translate/dns/requests.ts";

/** A cluster as a source of desired records. */
export function clusterSource<Inputs extends ClusterInputs>(
  stack: DnsStack,
  cluster: string,
  readInputs: () => Promise<Inputs>,
  { signal, trigger }: Run,
  readPart?: (index: NameIndex) => Promise<(Inputs & Pick<View, "covers">) | undefined>,
): Source<View & ClusterDns & { inputs: Inputs }> {
  // A name that has a problem is tried again when an object that asks for it is edited.
  const { kind = "", statusOnly, objects = [] } = trigger.change ?? {};
  const edited = new Set(statusOnly ? [] : objects.map((key) => resourceOf({ kind, ...key })));

  return {
    key: cluster,
    read: () => readInputs().then((inputs) => ({ ...viewOf(stack, cluster, inputs, trigger.dryRun), inputs })),
    async readPart(index) {
      const inputs = await readPart?.(index);
      return inputs && { ...viewOf(stack, cluster, inputs, trigger.dryRun), inputs, covers: inputs.covers };
    },
    async prepare(view) {
      if (view.isTakenOver) await refuseSharedOwner(stack, cluster, view, signal);
      return {};
    },
    async recheck(index, { requesters }) {
      const others = index.entries.some(isBlocked)
        ? await loadOtherIndexes(stack, cluster, signal)
        : await loadFederation(stack, signal);
      const retried = index.entries.filter(
        ({ host, detail }) => detail && requesters.get(host)?.some((object) => edited.has(resourceOf(object))),
      );
      return [...retried, ...maybeFreed(index, others), ...movedByFederation(index, others)];
    },
    wantsRetry: ({ entries }) => entries.some(({ detail, wish }) => detail && edited.has(wish?.resource ?? "")),
    async amend(entries) {
      // A name that could not be created is `federated`, and not `blocked`, if federation owns it.
      const empty = entries.filter(({ wish, records, state }) => wish && records.length === 0 && state !== "pending");
      if (empty.length === 0) return [];
      const federated = ownedByFederation(await loadFederation(stack, signal));
      return empty
        .filter((entry) => federated.has(entryKey(entry)))
        .map((entry) => ({ ...entry, state: "federated", detail: undefined }));
    },
  };
}

function viewOf(stack: DnsStack, cluster: string, inputs: ClusterInputs, dryRun: boolean): View & ClusterDns {
  const { options } = inputs;
  checkOptions(options, stack.zoneIds);
  const { sync, owner, policy, domains, excluded, zoneIds, deletion } = dnsSettingsOf(stack.name, cluster, options);
  // While `dnsSync` is off, a dry run shows what turning it on would do.
  const isOn = sync || dryRun;
  const isTakenOver = owner.id !== clusterOwner(stack.name, cluster).id;
  const dns = translateDns(isOn ? inputs : { ...inputs, served: [], gateway: undefined });
  return {
    ...dns,
    setup: { owner, policy, domains, excluded },
    zoneIds: isOn ? (zoneIds.length > 0 ? zoneIds : stack.zoneIds) : [],
    desiredIn: () => dns.desiredByHost,
    isTakenOver,
    leavesRoutes: isTakenOver && !options.gatewayApi,
    deletion,
    listingSeconds: options.dnsListingSeconds,
  };
}

async function loadFederation(stack: DnsStack, signal: AbortSignal): Promise<OtherIndexes> {
  if (!stack.hasFederation) return new Map();
  return new Map([[FEDERATION_KEY, (await loadIndex(stack.table, FEDERATION_KEY, signal)).index]]);
}

/** The names that federation has taken or released. It may have handed back one that the cluster no longer wants. */
function movedByFederation(index: NameIndex, others: OtherIndexes): Entry[] {
  const federation = others.get(FEDERATION_KEY)?.entries ?? [];
  const [federated, ours] = [ownedByFederation(others), byKey(index.entries)];
  const matters = (theirs: Entry): boolean =>
    !theirs.wish || (ours.has(entryKey(theirs)) && ours.get(entryKey(theirs))?.state !== "federated");
  return [
    ...index.entries.filter((entry) => entry.wish && federated.has(entryKey(entry)) !== (entry.state === "federated")),
    ...federation.filter((theirs) => isWrittenSinceRead(theirs, index) && matters(theirs)),
  ];
}

/** The keys of the names that federation owns, or is about to own. */
function ownedByFederation(others: OtherIndexes): Set<string> {
  const entries = others.get(FEDERATION_KEY)?.entries ?? [];
  return new Set(entries.filter(({ records, state }) => records.length > 0 || state === "pending").map(entryKey));
}
