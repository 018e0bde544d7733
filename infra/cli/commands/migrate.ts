import { type Command, Option } from "commander";
import type { Cluster } from "../../../shared/kube/cluster.ts";
import { DEFAULT_NAMESPACE, NAMESPACE_NAME, OPTIONS_NAME } from "../../../shared/kube/names.ts";
import { keyOf } from "../../../shared/kube/objects.ts";
import { classOf } from "../../../shared/translate/ingress/selection.ts";
import { matching, repeatable, wholeNumberUpTo } from "../arguments.ts";
import { finish } from "../context.ts";
import { CliError, EXIT } from "../errors.ts";
import { formatFinding, inFileOrder, isError } from "../manifests/finding.ts";
import { Manifests } from "../manifests/manifests.ts";
import { overridesOf } from "../manifests/options.ts";
import { readSources } from "../manifests/sources.ts";
import { parseAddress } from "../migrate/compare/address.ts";
import { compare, comparisonLines } from "../migrate/compare/compare.ts";
import { findControllers, type OldController } from "../migrate/controllers.ts";
import { type GatewayFlags, printGateway } from "../migrate/gateway/command.ts";
import { fromController, fromInstallation, fromOptions, type Starting } from "../migrate/gateway/starting.ts";
import { type Migration, planMigration } from "../migrate/migration.ts";
import { MIGRATED_KINDS, type Objects, objectsInCluster, objectsInFiles } from "../migrate/objects.ts";
import { migrationLines, noteLine, totalLines } from "../migrate/report.ts";
import { serves } from "../migrate/scope.ts";
import { blocks, bold, indent, note, toYaml } from "../output.ts";
import { type KubeOptions, kubeClientOf } from "../target/kubeconfig.ts";

interface MigrateOptions extends KubeOptions, GatewayFlags {
  to?: "gateway";
  installation: string;
  namespace: string;
  controller?: string;
  option?: string[];
  values?: boolean;
  compare?: string[];
  ignoreHeader?: string[];
  timeout: number;
}

const NAME = /^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/;
const GATEWAY_KEY = new RegExp(`${NAMESPACE_NAME.source.slice(0, -1)}/${NAME.source.slice(1)}`);

const EXAMPLES = `
Examples:
  forecaddie migrate                          the cluster of the current kubeconfig context
  forecaddie migrate k8s/ ingress-nginx.yaml  files, with the controller's own manifests
  forecaddie migrate --values > migrated.yaml
  forecaddie migrate --compare old.elb.example.com new.elb.example.com
  forecaddie migrate --to gateway > gateway.yaml

An address for --compare is HOST (ports 80 and 443), HOST:HTTP_PORT:HTTPS_PORT, http://HOST:PORT or https://HOST:PORT.`;

export function register(program: Command): void {
  program
    .command("migrate")
    .description(
      "report what moving from ingress-nginx or caddyserver/ingress, or to Gateway API, takes, and change nothing",
    )
    .argument("[file...]", "YAML or JSON files, folders, or - for standard input; with none, a live cluster")
    .option("--kubeconfig <file>", "the live cluster's kubeconfig")
    .option("--context <name>", "the kubeconfig's context")
    .option("-n, --namespace <name>", "the namespace of objects in files that name none", "default")
    .option("--controller <namespace/name>", "only this one of several old controllers")
    .option("-o, --option <name=value>", "an option that you will set, such as waivedAnnotations", repeatable)
    .option("--values", "print only the chart's values")
    .option("--strict", "also exit with 1 when anything needs a change")
    .addOption(
      new Option(
        "--compare <address...>",
        "OLD NEW: send a GET for each host and path to both load balancers, and print the differences",
      ).conflicts(["values", "strict"]),
    )
    .option("--ignore-header <name>", "with --compare, a further header to leave out", repeatable)
    .option("--timeout <seconds>", "with --compare, how long to wait for each answer", wholeNumberUpTo(300), 10)
    .addOption(
      new Option("--to <api>", "print a Gateway and HTTPRoutes for the Ingresses, and name what has no counterpart")
        .choices(["gateway"])
        .conflicts(["values", "compare"]),
    )
    .option("--gateway <namespace/name>", "with --to, the Gateway to print", matching(GATEWAY_KEY, "NAMESPACE/NAME"))
    .option("--gateway-class <name>", "with --to, its GatewayClass", matching(NAME, "a name"), "caddy")
    .option(
      "--installation <namespace>",
      "with --to and a live cluster, where the chart is installed",
      DEFAULT_NAMESPACE,
    )
    .addHelpText("after", EXAMPLES)
    .action((paths: string[], flags: MigrateOptions, command: Command) =>
      (flags.to ? toGateway : flags.compare ? compareBalancers : migrate)(paths, command),
    );
}

async function toGateway(paths: string[], command: Command): Promise<void> {
  const flags = command.optsWithGlobals<MigrateOptions>();
  const client = paths.length === 0 ? await kubeClientOf(flags) : undefined;
  const objects = await (client ? objectsInCluster(client.kube) : readObjects(paths, flags));
  printGateway(await startingPoint(objects, flags, client), objects, flags, command);
}

/** Forecaddie's own Ingresses if it is installed, unless `--controller` names an old controller. */
async function startingPoint(
  objects: Objects,
  flags: MigrateOptions,
  client?: Omit<Cluster, "namespace">,
): Promise<Starting> {
  const overrides = overridesOf(flags.option);
  const namespace = flags.installation;
  if (!flags.controller) {
    if (client && (await objects.configMap({ namespace, name: OPTIONS_NAME })))
      return fromInstallation({ ...client, namespace }, objects, overrides);
    if (objects.configMaps.some(({ metadata }) => metadata.name === OPTIONS_NAME))
      return fromOptions(overrides, objects);
  }
  // The class `caddy` is ours too, so it takes more than that to point to caddyserver/ingress.
  const found = (await findControllers(objects, overrides)).filter(
    (it) => it.product === "ingress-nginx" || it.workload || it.flags.size > 0 || it.name === flags.controller,
  );
  const [controller] = found.length > 0 || flags.controller ? choose(found, flags) : [];
  return controller ? fromController(controller, objects, overrides) : fromOptions(overrides, objects);
}

async function compareBalancers(paths: string[], command: Command): Promise<void> {
  const flags = command.optsWithGlobals<MigrateOptions>();
  // The flag takes every word that follows it, so those after the second are files.
  const [old, now, ...further] = flags.compare ?? [];
  if (!old || !now)
    throw new CliError("--compare needs two addresses: the old load balancer's, and the new one's", EXIT.usage);
  const addresses = [old, now].map(parseAddress);
  const objects = await readObjects([...paths, ...further], flags);
  const [controller] = choose(await findControllers(objects, overridesOf(flags.option)), flags);
  const ingresses = objects.ingresses.filter((ingress) => controller && serves(controller, ingress));
  const ignored = (flags.ignoreHeader ?? []).flatMap((names) => names.toLowerCase().split(/[\s,]+/));
  const comparison = await compare(addresses, ingresses, { timeoutSeconds: flags.timeout, ignored });
  finish(command, comparison, () => comparisonLines(comparison), comparison.well ? EXIT.ok : EXIT.unwell);
}

async function migrate(paths: string[], command: Command): Promise<void> {
  const flags = command.optsWithGlobals<MigrateOptions>();
  const overrides = overridesOf(flags.option);
  const objects = await readObjects(paths, flags);
  const controllers = await findControllers(objects, overrides);
  const migrations = await Promise.all(choose(controllers, flags).map((it) => planMigration(it, objects, overrides)));
  const others = objects.ingresses
    .filter((ingress) => !controllers.some((it) => serves(it, ingress)))
    .map((ingress) => ({ ingress: keyOf(ingress.metadata), class: classOf(ingress) }));
  const well = migrations.every((it) => it.lostGuards === 0 && !(flags.strict && needsChange(it)));
  const exitCode = well ? EXIT.ok : EXIT.unwell;
  const [only] = migrations;
  if (flags.values && only) {
    const guards = only.ingresses.flatMap(({ notes }) => notes).filter(({ guard }) => guard);
    const changes = only.settings.filter(({ verdict }) => verdict === "change");
    note([...[...changes, ...guards].map(noteLine), ...totalLines(only)].join("\n"));
    finish(command, only.values, () => [toYaml(only.values)], exitCode);
    return;
  }
  const otherLines = others.map((it) => `${it.ingress}: ${it.class ? `class "${it.class}"` : "no class"}`);
  const lines = (): string[] =>
    blocks([
      others.length > 0 ? [bold("Left alone, because no old controller serves them"), ...indent(otherLines)] : [],
      ...migrations.map(migrationLines),
      only ? [] : ["Found nothing of ingress-nginx or caddyserver/ingress."],
    ]);
  finish(command, { well, migrations, others }, lines, exitCode);
}

/** Throws if a manifest has an error. It may hold a guard, so a report without that manifest would mislead. */
async function readObjects(paths: string[], flags: MigrateOptions): Promise<Objects> {
  if (paths.length === 0) return objectsInCluster((await kubeClientOf(flags)).kube);
  const manifests = new Manifests(await readSources(paths), MIGRATED_KINDS, flags.namespace);
  for (const finding of inFileOrder(manifests.findings)) note(formatFinding(finding));
  if (manifests.findings.some(isError))
    throw new CliError("A cluster would not take these manifests", EXIT.usage, "Mend them first.");
  // The command in front of a pipe may have failed, and "nothing to migrate" would then pass for "all is well".
  if (MIGRATED_KINDS.every((kind) => manifests.list(kind).length === 0))
    throw new CliError("The input holds no Ingress, and nothing of a controller", EXIT.usage);
  return objectsInFiles(manifests);
}

function choose(controllers: OldController[], { controller, values, compare, to }: MigrateOptions): OldController[] {
  const chosen = controllers.filter((it) => !controller || it.name === controller);
  if (chosen.length === 1 || (!controller && !values && !compare && !to)) return chosen;
  if (controllers.length === 0) throw new CliError("Found nothing of ingress-nginx or caddyserver/ingress", EXIT.usage);
  const message = controller
    ? `There is no controller "${controller}"`
    : "Each old controller needs an installation of its own";
  throw new CliError(
    message,
    EXIT.usage,
    `Pass --controller with one of: ${controllers.map(({ name }) => name).join(", ")}`,
  );
}

function needsChange({ totals, settings, streams }: Migration): boolean {
  return totals.change > 0 || streams.length > 0 || settings.some(({ verdict }) => verdict === "change");
}
