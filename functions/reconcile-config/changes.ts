import { describeRoutes, diffRoutes } from "../../shared/inspect/route-diff.ts";
import { readHosts } from "../../shared/installation/stored-config.ts";
import type { Cluster } from "../../shared/kube/cluster.ts";
import type { Config } from "../../shared/protocol/hosts.ts";
import type { Outcome } from "../../shared/protocol/outcome.ts";
import { type Published, shortDigest } from "../../shared/protocol/published.ts";
import type { Trigger } from "../../shared/protocol/trigger.ts";
import { ifDamaged } from "../../shared/shards/stored.ts";
import type { Convergence } from "./converge.ts";

export async function describeOutcome(
  cluster: Cluster,
  { before, wrote, plan, whole, problems }: Convergence,
  { dryRun, cause }: Trigger,
): Promise<Outcome> {
  const { digest, revision, pin } = plan;
  const changed = wrote || (dryRun && revision !== undefined);
  const isSame = before?.digest === digest;
  const config = `config ${shortDigest(digest)}`;
  let summary = changed ? `${dryRun ? "Would publish" : "Published"} ${config}` : `Up to date with ${config}`;
  if (pin) summary = `Pinned by a ${pin.by}: ${isSame ? "nothing" : config} waits for "forecaddie resume"`;
  else if (revision && !changed) summary = "Other invocations are publishing newer changes";
  // The diff is made only for a manual run: at thousands of routes it costs more than the rest of the work.
  const wantsDiff = whole && cause === "manual" && (changed || pin) && !isSame;
  return { changed, summary, changes: wantsDiff ? await describeChanges(cluster, before, whole.config) : [], problems };
}

/** How a config differs from another that is or was published, route by route. */
export async function describeChanges(
  cluster: Cluster,
  before: Published | undefined,
  after: Config,
): Promise<string[]> {
  return diffRoutes(await routesIn(cluster, before), describeRoutes(after));
}

/** A config that is damaged, or was edited by hand, is about to be replaced. It counts as having no routes. */
async function routesIn(cluster: Cluster, published: Published | undefined): Promise<string[]> {
  if (!published) return [];
  const hosts = await readHosts(cluster, published).catch(ifDamaged(new Map()));
  try {
    return describeRoutes({ document: JSON.parse(published.json), hosts });
  } catch {
    return [];
  }
}
