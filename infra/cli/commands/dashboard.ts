import type { Command } from "commander";
import { quoted } from "../../../shared/runtime/phrases.ts";
import { portNumber } from "../arguments.ts";
import { finish, type GlobalOptions } from "../context.ts";
import { startDashboard, USUAL_PORT } from "../dashboard/server.ts";
import { note } from "../output.ts";
import { targetOf, withTargetOptions } from "../target/choose.ts";
import type { KubeOptions } from "../target/kubeconfig.ts";
import type { Target } from "../target/target.ts";

export function register(program: Command): void {
  withTargetOptions(program.command("dashboard"))
    .description("serve a web page on this machine that shows the whole fleet, and only reads")
    .option("--port <port>", `the port on 127.0.0.1 (default: ${USUAL_PORT}, or any free one)`, portNumber)
    .action(async ({ port }: { port?: number }, command: Command) => {
      const target = await targetOf(command);
      // Missing credentials or a wrong stage are reported here, as by any other command.
      await target.fleet();
      const { url } = await startDashboard({ target, flags: flagsFor(target, command) }, port);
      finish(command, { url }, () => [url]);
      note("Open that address in a browser on this machine. Ctrl-C stops the dashboard.");
    });
}

/** A command that is copied from the page into another terminal must reach the same stack. */
function flagsFor({ context }: Target, command: Command): string {
  const options = command.optsWithGlobals<GlobalOptions & KubeOptions & { namespace?: string }>();
  const { dir, region, profile, kubeconfig, namespace } = options;
  const flags = context
    ? { dir: context.local?.dir, stage: context.local ? undefined : context.stage, region, profile }
    : { dir, kubeconfig, context: options.context, namespace };
  const words = Object.entries(flags).flatMap(([name, value]) => (value ? [`--${name}`, quoted(value)] : []));
  return [...(context ? [] : ["--local"]), ...words].join(" ");
}
