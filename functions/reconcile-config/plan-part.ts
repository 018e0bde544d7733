import { type BuildState, basisOf } from "../../shared/installation/build-state.ts";
import { encodeSelection } from "../../shared/installation/hold.ts";
import { ownerChanges } from "../../shared/installation/host-record.ts";
import { isServedKind } from "../../shared/installation/partial/index-entry.ts";
import { type IsAnnounced, type Rebuilt, rebuild } from "../../shared/installation/partial/rebuild.ts";
import { type Known, sourcesOf } from "../../shared/installation/partial/sources.ts";
import type { Cluster } from "../../shared/kube/cluster.ts";
import { digestOf, HOSTS } from "../../shared/protocol/published.ts";
import { openMap } from "../../shared/shards/cluster.ts";
import { changesBetween } from "../../shared/shards/journal.ts";
import { type Built, type Plan, type Reading, revisionFor, touchedBetween } from "./plan.ts";

/** A build that has an index. */
export type Base = Built & { state: BuildState };

/** The published config, if a partial build can start from it. */
export function publishedBase({ published, settings }: Reading): Base | undefined {
  if (!published || !settings.isIndexed || !settings.hostRecord?.object) return undefined;
  const { options, wanted, state } = settings;
  return { ...published, selection: encodeSelection(wanted), state, basis: basisOf(options, wanted) };
}

/** Builds what `seeds`, keys in the index, touch in `base`. Returns undefined if everything must be built. */
export async function planPart(
  cluster: Cluster,
  reading: Reading,
  base: Base,
  seeds: ReadonlySet<string>,
  isAnnounced: IsAnnounced,
  known: Known = new Map(),
): Promise<Plan | undefined> {
  const part = await rebuild(seeds, sourcesOf(cluster, reading.settings, base.state, known), new Date(), isAnnounced);
  // Another release has published a structure that these entries may not fit.
  if (!part || JSON.stringify(part.document) !== base.json) return undefined;
  const { before, after } = part.index;
  const changes = changesBetween(before, after);
  const [hosts, index, ledger] = await Promise.all([
    openMap(cluster, HOSTS, base.hosts).update(part.hosts),
    base.state.index.update(changes),
    base.state.ledger.update(part.ledger),
  ]);
  const built = { ...base, hosts: hosts.root, state: { index: index.map, ledger: ledger.map } };
  const owners = ownerChanges(part.owners.before, part.owners.after);
  return {
    ...reading,
    built,
    digest: digestOf(built.json, built.hosts),
    revision: revisionFor(reading, built, [...hosts.shards, ...index.shards, ...ledger.shards]),
    owners: owners.size > 0 ? owners : undefined,
    touched: touchedBetween(before, after, changes.keys()),
    problems: part.problems,
    read: after,
    known,
    warned: warnedIn(part, seeds),
  };
}

/** A seed's Warnings are checked even if the index has them: this may be the retry of a run that failed to report. */
function warnedIn({ index: { before, after } }: Rebuilt, seeds: ReadonlySet<string>): Map<string, boolean> {
  const keys = [...before.keys(), ...after.keys()].filter(isServedKind);
  return new Map(
    keys.map((key) => {
      const [was, is] = [before.get(key)?.warnings, after.get(key)?.warnings];
      return [key, was !== is || (is !== undefined && seeds.has(key))];
    }),
  );
}
