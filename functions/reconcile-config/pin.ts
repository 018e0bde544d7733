import { findConfig } from "../../shared/inspect/history.ts";
import { readPortState } from "../../shared/installation/gateway/port-record.ts";
import { readReports } from "../../shared/installation/reports.ts";
import { findShardFault, readConfig } from "../../shared/installation/stored-config.ts";
import { type Cluster, readConfigMap, updateConfigMap } from "../../shared/kube/cluster.ts";
import { CONFIG_NAME, HOSTS_NAME } from "../../shared/kube/names.ts";
import type { ConfigMap } from "../../shared/kube/objects.ts";
import type { Config } from "../../shared/protocol/hosts.ts";
import { type Outcome, outcomeOf } from "../../shared/protocol/outcome.ts";
import { parseScopedKey } from "../../shared/protocol/ports.ts";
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
import { writeShards } from "../../shared/shards/cluster.ts";
import { portKeyOf } from "../../shared/translate/gateway/ports.ts";
import { describeChanges } from "./changes.ts";
import { addToHistory } from "./history.ts";
import { revise } from "./write.ts";

/**
 * Pins the current config (`pause`), or an earlier one (`rollback`): that whose digest starts with `to`, or else the one
 * before the current. It works even if the options are invalid.
 */
export async function pinConfig(cluster: Cluster, by: Pin["by"], dryRun: boolean, to?: string): Promise<Outcome> {
  // A second rollback goes no further back, so repeating the command is safe.
  const isDone = (pin: Pin, pinned?: Published): boolean | undefined =>
    to ? pinned?.digest.startsWith(to) : pin.by === by || pin.by === "rollback";
  let outcome = outcomeOf("");
  await updateConfigMap(cluster, CONFIG_NAME, async (current) => {
    if (!current) throw new Error(`Cluster "${cluster.name}" has no published config to pin`);
    const [pin, before] = [pinOf(current), tryDecodePublished(current)];
    if (pin && isDone(pin, before)) {
      outcome = outcomeOf(`Already pinned to ${shortDigest(decodePublished(current).digest)} by a ${pin.by}`);
      return undefined;
    }
    const config = by === "pause" ? decodePublished(current) : await earlierConfig(cluster, current, to);
    await checkShards(cluster, config);
    const content = before?.digest !== config.digest && (await readConfig(cluster, config));
    if (content) await checkPorts(cluster, config, content);
    const changes = content ? await describeChanges(cluster, before, content) : [];
    const summary = `${dryRun ? "Would pin" : "Pinned"} config ${shortDigest(config.digest)} until "forecaddie resume"`;
    outcome = { ...outcomeOf(summary, changes), changed: true };
    if (dryRun) return undefined;
    const annotations = { [ANNOTATIONS.pin]: by, [ANNOTATIONS.pinnedAt]: new Date().toISOString() };
    if (!content) return revise(current, { annotations });
    const recorded = addToHistory(current, config, { causes: [], note: "rollback" });
    await writeShards(cluster, recorded.shards);
    return revise(current, { content: { config }, recorded, annotations });
  });
  return outcome;
}

async function earlierConfig(cluster: Cluster, current: ConfigMap, to: string | undefined): Promise<Published> {
  const config = to ? await findConfig(cluster, current, to) : tryDecodePublished(current, "previous");
  if (!config) throw new Error("There is no previous config to roll back to: this is the first, or both did not fit");
  const reports = (await readReports(cluster)).filter((report) => !isAbandoned(report) && report.formats.length > 0);
  const unable = reports.find(({ formats }) => !formats.includes(config.format));
  const name = to ? `Config ${shortDigest(config.digest)}` : "The previous config";
  if (unable) throw new Error(`${name} is in format ${config.format}, which pod "${unable.pod}" cannot read`);
  return config;
}

/** A pod port may have passed to another Gateway since. That one's requests must not meet its former routes. */
async function checkPorts(cluster: Cluster, { digest }: Published, { hosts }: Config): Promise<void> {
  const ports = [...hosts].flatMap(([key, { port }]) => (port ? { ...port, ...parseScopedKey(key) } : []));
  if (ports.length === 0) return;
  const { record, targeted } = await readPortState(cluster, await readConfigMap(cluster, HOSTS_NAME));
  const holders = new Map([
    ...Object.entries(record.ports).map(([key, it]) => [it.podPort, key] as const),
    ...targeted,
  ]);
  for (const { object: gateway, publicPort: port, podPort = 0 } of ports) {
    const [was, is] = [portKeyOf({ gateway, port }), holders.get(podPort)];
    if (is && is !== was)
      throw new Error(
        `Config ${shortDigest(digest)} cannot be pinned, because the pod port of Gateway ${was} now belongs to ${is}`,
      );
  }
}

/** The resync cannot build a pinned config's shards again, so a config that lacks one is not pinned. */
async function checkShards(cluster: Cluster, { digest, hosts }: Published): Promise<void> {
  const fault = await findShardFault(cluster, hosts);
  if (fault)
    throw new Error(`Config ${shortDigest(digest)} cannot be pinned, because new pods could not load it: ${fault}`);
}
