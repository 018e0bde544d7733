import { type Command, Option } from "commander";
import { digestStart } from "../arguments.ts";
import { asCliError, CliError, EXIT } from "../errors.ts";
import { targetOf, withTargetOptions } from "../target/choose.ts";
import { finishInvocation } from "../target/report.ts";
import type { Target } from "../target/target.ts";

type Flags = { cluster?: string; all?: boolean; dryRun?: boolean; to?: string };

const DESCRIPTIONS = {
  pause: "pin the current config, so that no change is published",
  rollback: "go back to the previous config, or to an earlier one, and pin it",
  resume: "remove the pin, and publish the config for the cluster's current Ingresses",
};

export function register(program: Command): void {
  for (const [pin, description] of Object.entries(DESCRIPTIONS)) {
    const subcommand = withTargetOptions(program.command(pin));
    if (pin === "rollback") {
      const to = new Option("--to <digest>", "a config that `forecaddie history` lists");
      subcommand.addOption(to.argParser(digestStart).conflicts("all"));
    }
    subcommand
      .description(description)
      .addOption(new Option("--all", "every cluster of the fleet").conflicts(["cluster", "local"]))
      .option("--dry-run", "show what would change, and write nothing")
      .action(async (options: Flags, command: Command) => {
        const target = await targetOf(command);
        const invocation = await requireChoice(target, options)
          .then(() => target.run("reconcile-config", { dryRun: options.dryRun, request: { pin, to: options.to } }))
          .catch((error: unknown) => {
            const { message, exitCode, remedy = "" } = asCliError(error);
            if (exitCode !== EXIT.unavailable) throw error;
            const alternative = `While AWS is unavailable, \`forecaddie ${pin} --local\` needs only a kubeconfig.`;
            throw new CliError(message, exitCode, `${remedy}\n${alternative}`.trim());
          });
        finishInvocation(command, invocation, false);
      });
  }
}

/** A forgotten `--cluster` must not roll back a whole fleet. */
async function requireChoice(target: Target, { cluster, all, to }: Flags): Promise<void> {
  if (cluster || all) return;
  const { clusters } = await target.fleet();
  if (clusters.length <= 1) return;
  const message = `The fleet has several clusters: ${clusters.join(", ")}`;
  throw new CliError(message, EXIT.usage, to ? "Pass --cluster NAME." : "Pass --cluster NAME, or --all.");
}
