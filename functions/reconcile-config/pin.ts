import { readReports } from "../../shared/installation/reports.ts";
import { findShardFault, readConfig } from "../../shared/installation/stored-config.ts";
import { type Cluster, updateConfigMap } from "../../shared/kube/cluster.ts";
import { CONFIG_NAME } from "../../shared/kube/names.ts";
import type { ConfigMap } from "../../shared/kube/objects.ts";
import { type Outcome, outcomeOf } from "../../shared/protocol/outcome.ts";
import {
  ANNOTATIONS,
  decodePublished,
  type Pin,
  type Published,
  pinOf,
  shortDigest,
  tryDecodePublished,
} from "../../shared/protocol/published.ts";
import { isAbandoned } from "../../shared/protocol/report.ts";
import { describeChanges } from "./changes.ts";
import { revise } from "./write.ts";

/** Pins the current config (`pause`) or the one before it (`rollback`). It works even if the options are invalid. */
export async function pinConfig(cluster: Cluster, by: Pin["by"], dryRun: boolean): Promise<Outcome> {
  let outcome = outcomeOf("");
  await updateConfigMap(cluster, CONFIG_NAME, async (current) => {
    if (!current) throw new Error(`Cluster "${cluster.name}" has no published config to pin`);
    const pin = pinOf(current);
    // A second rollback goes no further back, so repeating the command is safe.
    if (pin?.by === by || pin?.by === "rollback") {
      outcome = outcomeOf(`Already pinned to ${shortDigest(decodePublished(current).digest)} by a ${pin.by}`);
      return undefined;
    }
    const config = by === "pause" ? decodePublished(current) : await previousConfig(cluster, current);
    await checkShards(cluster, config);
    const before = tryDecodePublished(current);
    const changes =
      before?.digest === config.digest ? [] : await describeChanges(cluster, before, await readConfig(cluster, config));
    const summary = `${dryRun ? "Would pin" : "Pinned"} config ${shortDigest(config.digest)} until "forecaddie resume"`;
    outcome = { ...outcomeOf(summary, changes), changed: true };
    const annotations = { [ANNOTATIONS.pin]: by, [ANNOTATIONS.pinnedAt]: new Date().toISOString() };
    return dryRun ? undefined : revise(current, { content: by === "rollback" ? { config } : undefined, annotations });
  });
  return outcome;
}

async function previousConfig(cluster: Cluster, current: ConfigMap): Promise<Published> {
  const config = tryDecodePublished(current, "previous");
  if (!config) throw new Error("There is no previous config to roll back to: this is the first, or both did not fit");
  const reports = (await readReports(cluster)).filter((report) => !isAbandoned(report) && report.formats.length > 0);
  const unable = reports.find(({ formats }) => !formats.includes(config.format));
  if (unable)
    throw new Error(`The previous config is in format ${config.format}, which pod "${unable.pod}" cannot read`);
  return config;
}

/** The resync cannot build a pinned config's shards again, so a config that lacks one is not pinned. */
async function checkShards(cluster: Cluster, { digest, hosts }: Published): Promise<void> {
  const fault = await findShardFault(cluster, hosts);
  if (fault)
    throw new Error(`Config ${shortDigest(digest)} cannot be pinned, because new pods could not load it: ${fault}`);
}
