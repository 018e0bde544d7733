import type { Command } from "commander";
import { finishInvocation } from "../report.ts";
import { targetOf, withTargetOptions } from "../target.ts";

const EXAMPLES = `
Examples:
  forecaddie invoke reconcile-config --dry-run     what would be published, in every cluster
  forecaddie invoke sync-dns -c prod --dry-run     the DNS plan, as a diff
  forecaddie invoke reconcile-config --local       publish from here while AWS is down`;

export function register(program: Command): void {
  withTargetOptions(program.command("invoke"))
    .description("run a function now, and show what it changed")
    .argument("<function>", "reconcile-config, sync-status, sync-dns, federate or resync")
    .option("--dry-run", "show what would change, and write nothing")
    .option("--force", "confirm a change that was held because it removes too much")
    .addHelpText("after", EXAMPLES)
    .action(async (name: string, { dryRun, force }: { dryRun?: boolean; force?: boolean }, command: Command) => {
      const target = await targetOf(command);
      finishInvocation(command, await target.run(name, { dryRun, force }), true);
    });
}
