import type { Command } from "commander";
import { messageOf } from "../../../shared/kube/errors.ts";
import { finish } from "../context.ts";
import { EXIT } from "../errors.ts";
import { federationIsWell, federationLines } from "../federation.ts";
import { blocks, note } from "../output.ts";
import { readLastResyncs } from "../resync.ts";
import { clusterLines, isWell } from "../status.ts";
import { type Target, targetOf, viewEach, withTargetOptions } from "../target.ts";

export function register(program: Command): void {
  withTargetOptions(program.command("status"))
    .description("show each cluster's config, pods, last resync, problems and DNS")
    .option("--strict", "also exit with 1 when an Ingress has a problem")
    .action(async ({ strict = false }: { strict?: boolean }, command: Command) => {
      const target = await targetOf(command);
      const { clusters: names, federation } = await target.fleet();
      const [entries, resyncs] = await Promise.all([viewEach(target, names, { view: "status" }), lastResyncs(target)]);
      const clusters = entries.map((it) => ({ ...it, lastResync: resyncs && (resyncs.get(it.cluster) ?? null) }));
      const well = clusters.every((entry) => isWell(entry, strict)) && (!federation || federationIsWell(federation));
      const lines = (): string[] =>
        blocks([...clusters.map(clusterLines), ...(federation ? [federationLines(federation)] : [])]);
      finish(command, { well, clusters, federation }, lines, well ? EXIT.ok : EXIT.unwell);
    });
}

async function lastResyncs({ context }: Target): Promise<Map<string, string> | undefined> {
  try {
    return context && (await readLastResyncs(context));
  } catch (error) {
    note(`The last resync is unknown, because the logs cannot be read: ${messageOf(error)}`);
    return undefined;
  }
}
