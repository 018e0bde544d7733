import { type Command, Option } from "commander";
import type { Fleet } from "../../../functions/inspect/fleet.ts";
import { DEFAULT_NAMESPACE } from "../../../shared/kube/names.ts";
import { clusterName } from "../arguments.ts";
import { type Context, contextOf } from "../context.ts";
import { inspect } from "../control-plane/inspect.ts";
import { invoke } from "../control-plane/invoke.ts";
import { CliError, EXIT } from "../errors.ts";
import { inProcessTarget } from "./in-process.ts";
import { confirmClusterName, type KubeOptions, kubeClientOf } from "./kubeconfig.ts";
import type { Target } from "./target.ts";

export function withTargetOptions(command: Command): Command {
  const local = (flags: string, what: string): Option => new Option(flags, what).implies({ local: true });
  const namespace = `the installation's namespace for --local (default: ${DEFAULT_NAMESPACE})`;
  return command
    .option("-c, --cluster <name>", "one cluster of the fleet", clusterName)
    .option("--local", "do the work here, with only a kubeconfig and no AWS")
    .addOption(local("--kubeconfig <file>", "the kubeconfig for --local"))
    .addOption(local("--context <name>", "the kubeconfig's context for --local"))
    .addOption(local("-n, --namespace <name>", namespace));
}

/** The target that the flags of `withTargetOptions` select. */
export async function targetOf(command: Command): Promise<Target> {
  const options = command.optsWithGlobals<KubeOptions & { local?: boolean; namespace?: string }>();
  if (!options.local) return stackTarget(await contextOf(command), options.cluster);
  const cluster = { ...(await kubeClientOf(options)), namespace: options.namespace ?? DEFAULT_NAMESPACE };
  if (options.cluster) await confirmClusterName(cluster, options.cluster);
  return inProcessTarget(cluster);
}

export function stackTarget(context: Context, only?: string): Target {
  return {
    context,
    async fleet(): Promise<Fleet> {
      const fleet = await inspect<Fleet>(context);
      if (!only) return fleet;
      if (fleet.clusters.includes(only)) return { ...fleet, clusters: [only] };
      const remedy = `The fleet has: ${fleet.clusters.join(", ") || "no cluster"}. Add one with \`forecaddie cluster add\`.`;
      throw new CliError(`Cluster "${only}" is not in the fleet`, EXIT.usage, remedy);
    },
    view: (cluster, request) => inspect(context, { cluster, request }),
    run: (name, payload) => invoke(context, name, { cluster: only, ...payload }),
  };
}
