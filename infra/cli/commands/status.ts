import type { Command } from "commander";
import type { ClusterStatus } from "../../../shared/inspect/status.ts";
import { messageOf } from "../../../shared/kube/errors.ts";
import type { GlobalOptions } from "../context.ts";
import { readLastResyncs } from "../control-plane/last-resync.ts";
import { EXIT } from "../errors.ts";
import { note, printJson } from "../output.ts";
import { BlockPrinter } from "../status/block-printer.ts";
import { type ClusterEntry, clusterLines, isWell } from "../status/cluster.ts";
import { federationIsWell, federationLines } from "../status/federation.ts";
import { targetOf, withTargetOptions } from "../target/choose.ts";
import { type Target, type Viewed, viewEach } from "../target/target.ts";

/** The name of federation's block of lines. It cannot clash with a cluster's name. */
const FEDERATION = "#federation";

export function register(program: Command): void {
  withTargetOptions(program.command("status"))
    .description("show each cluster's config, pods, address, last resync, problems and DNS")
    .option("--strict", "also exit with 1 when an Ingress, a Gateway or a route has a problem")
    .action(async ({ strict = false }: { strict?: boolean }, command: Command) => {
      const { json } = command.optsWithGlobals<GlobalOptions>();
      const target = await targetOf(command);
      const { clusters: names, federation } = await target.fleet();
      const resyncs = lastResyncs(target);
      const withResync = async (entry: Viewed<ClusterStatus>): Promise<ClusterEntry> => {
        const known = await resyncs;
        return { ...entry, lastResync: known && (known.get(entry.cluster) ?? null) };
      };
      const printer = new BlockPrinter([...names, FEDERATION]);
      let federationBlock = federation && federationLines(federation);
      const show = async (entry: Viewed<ClusterStatus>): Promise<void> => {
        printer.add(entry.cluster, clusterLines(await withResync(entry)));
        // Added only now, or federation's block would start the printer's timer and come out before the clusters.
        if (federationBlock) printer.add(FEDERATION, federationBlock);
        federationBlock = undefined;
      };
      const entries = await viewEach(target, names, { view: "status" }, json ? undefined : show);
      printer.flush();
      const clusters = await Promise.all(entries.map(withResync));
      const well = clusters.every((entry) => isWell(entry, strict)) && (!federation || federationIsWell(federation));
      if (json) printJson({ well, clusters, federation });
      process.exitCode = well ? EXIT.ok : EXIT.unwell;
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
