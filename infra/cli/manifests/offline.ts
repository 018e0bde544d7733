import type { Command } from "commander";
import { admit, NO_LEDGER } from "../../../shared/installation/budget/admit.ts";
import { compile } from "../../../shared/installation/compile.ts";
import { ownersAfter } from "../../../shared/installation/owners.ts";
import { messageOf } from "../../../shared/kube/errors.ts";
import { GATEWAY_GROUP, GATEWAY_RESOURCES, gateways } from "../../../shared/kube/gateway.ts";
import { OPTIONS_NAME } from "../../../shared/kube/names.ts";
import {
  configMaps,
  type Ingress,
  ingressClasses,
  ingresses,
  isInNamespaces,
  type Resource,
  services,
} from "../../../shared/kube/objects.ts";
import { type Problem, referenceTo } from "../../../shared/kube/problem.ts";
import type { Model } from "../../../shared/model/model.ts";
import { type Verdict, warningsOf } from "../../../shared/model/verdict.ts";
import type { Options } from "../../../shared/options/options.ts";
import type { Config } from "../../../shared/protocol/hosts.ts";
import { CONFIG_FORMATS, draftOf, pack } from "../../../shared/protocol/published.ts";
import type { GatewayResults } from "../../../shared/translate/gateway/result.ts";
import { gatewayResults } from "../../../shared/translate/gateway/results.ts";
import { contentsOf, withMaps } from "../../../shared/translate/ingress/annotations/config-maps.ts";
import { type Condition, conditionsOf } from "../../../shared/translate/ingress/conditions.ts";
import { withOptionMaps } from "../../../shared/translate/ingress/installation-headers.ts";
import { classOf, type Selection, select, selectionOf } from "../../../shared/translate/ingress/selection.ts";
import { repeatable } from "../arguments.ts";
import { type Finding, inFileOrder, isError } from "./finding.ts";
import { conditionProblems, GATEWAY_KINDS, judgeGatewayProblem, ROUTE_KINDS, readGatewayInputs } from "./gateways.ts";
import { judge } from "./judge.ts";
import { Manifests } from "./manifests.ts";
import { optionsFrom, overridesOf } from "./options.ts";
import { type Sharing, sharingOf } from "./sharing.ts";
import { readSources, type Source } from "./sources.ts";

export interface FileOptions {
  namespace: string;
  option?: string[];
  allowMissingServices?: boolean;
}

export interface Review {
  files: number;
  /** The Ingresses that were found, and how many of them would be served. */
  ingresses: number;
  served: number;
  gateways: number;
  routes: number;
  findings: Finding[];
  sharing?: Sharing;
  conditions?: Condition[];
  routing?: { model: Model; results?: GatewayResults };
  /** Absent if the input is not one that a cluster would take. */
  config?: Config;
}

export function withFileOptions(command: Command): Command {
  return command
    .argument("<file...>", "YAML or JSON files, folders, or - for standard input")
    .option("-n, --namespace <name>", "the namespace of objects that name none", "default")
    .option("-o, --option <name=value>", `set an option, over those of a ${OPTIONS_NAME} in the files`, repeatable);
}

export async function reviewFiles(paths: string[], flags: FileOptions): Promise<Review> {
  return review(await readSources(paths), flags);
}

/** What a cluster that held just these manifests would make of them. */
export function review(sources: Source[], flags: FileOptions): Review {
  const manifests = new Manifests(
    sources,
    [ingresses, ingressClasses, services, configMaps, ...GATEWAY_KINDS],
    flags.namespace,
  );
  const countOf = (kind: Resource): number => manifests.list(kind).length + manifests.countRefused(kind);
  const routes = ROUTE_KINDS.reduce((sum, kind) => sum + countOf(kind), 0);
  const counts = { files: sources.length, ingresses: countOf(ingresses), gateways: countOf(gateways), routes };
  const hasGatewayApi = GATEWAY_RESOURCES.some((kind) => countOf(kind) > 0);
  const admitted = !manifests.findings.some(isError);
  const { options, findings: aboutOptions } = readOptions(manifests, sources, overridesOf(flags.option), hasGatewayApi);
  if (!options) return { ...counts, served: 0, findings: inFileOrder([...manifests.findings, ...aboutOptions]) };

  const contents = contentsOf(manifests.list(configMaps));
  const found = manifests.list(ingresses).map((ingress) => withMaps(ingress, options, contents));
  const selection = selectionOf(options, manifests.list(ingressClasses));
  const attached = readGatewayInputs(manifests, options);
  const { served, gateway } = admit(select(selection, found), options, NO_LEDGER, attached.gateway);
  const owners = ownersAfter(new Map(), { served, gateway }, options, new Date());
  const { model, document, hosts } = compile({ served, gateway, services: manifests.list(services), options, owners });
  const results = gateway && gatewayResults(gateway, manifests.list(services), options);
  const isGatewayApi = ({ object }: Verdict): boolean => object.apiVersion.startsWith(GATEWAY_GROUP);
  const ofGateways = [
    ...warningsOf(model.verdicts.filter(isGatewayApi)),
    ...(results ? conditionProblems(results) : []),
  ];
  const ours = new Set(served.map(({ ingress }) => ingress));
  const judged = judge(
    model.verdicts.filter((it) => !isGatewayApi(it)),
    {
      ingresses: found,
      services: flags.allowMissingServices ? [] : manifests.list(services),
      configMaps: manifests.list(configMaps),
    },
  );
  const findings = [
    ...manifests.findings,
    ...aboutOptions,
    ...found.filter((ingress) => !ours.has(ingress)).map((it) => manifests.place(notServed(it, selection), "warning")),
    ...judged.map((problem) => manifests.place(problem, problem.severity)),
    ...attached.warnings.map((problem) => manifests.place(problem, "warning")),
    ...ofGateways.map((problem) => judgeGatewayProblem(problem, manifests, flags.allowMissingServices)),
    ...sizeFindings({ document, hosts }, sources),
    // An empty input may mean that the command in front of a pipe has failed.
    ...(counts.ingresses === 0 && !hasGatewayApi && admitted
      ? [overall(sources, "warning", "NoIngress", "The input holds no Ingress")]
      : []),
  ];
  return {
    ...counts,
    served: served.filter(({ refusal }) => !refusal).length,
    findings: inFileOrder(findings),
    sharing: sharingOf(served, options, owners),
    conditions: conditionsOf(model, options),
    routing: { model, results },
    config: admitted ? { document, hosts } : undefined,
  };
}

function readOptions(
  manifests: Manifests,
  sources: Source[],
  overrides: Record<string, string>,
  hasGatewayApi: boolean,
): { options?: Options; findings: Finding[] } {
  const stored = manifests.list(configMaps).findLast(({ metadata }) => metadata.name === OPTIONS_NAME);
  const data = { ...(stored ? stored.data : hasGatewayApi && { gatewayApi: "true" }), ...overrides };
  const about = (reason: string, message: string, severity: Finding["severity"]): Finding[] => {
    const key = Object.keys(data).find(
      (name) => message.includes(`"${name}" is`) || ` ${message}`.includes(` ${name}: `),
    );
    const field = key ? ["data", key] : ["data"];
    return stored
      ? [manifests.place({ object: referenceTo(configMaps, stored), reason, message, field }, severity)]
      : [];
  };
  try {
    const { options: written, warnings } = optionsFrom(data);
    const { options, faults } = withOptionMaps(written, contentsOf(manifests.list(configMaps)));
    const ignored = (message: string): Finding[] =>
      stored ? about("HeadersIgnored", message, "warning") : [overall(sources, "warning", "HeadersIgnored", message)];
    const unknown = warnings.flatMap((message) => about("UnknownOption", message, "warning"));
    return { options, findings: [...unknown, ...faults.flatMap(ignored)] };
  } catch (error) {
    return { findings: about("InvalidOption", messageOf(error), "error") };
  }
}

function notServed(ingress: Ingress, selection: Selection): Problem {
  const object = referenceTo(ingresses, ingress);
  const name = classOf(ingress);
  const option = name.includes("nginx") ? "nginxClasses" : "classNames";
  let why = name ? `its class is "${name}" (to check it as ours, add --option ${option}=${name})` : "it has no class";
  if (!isInNamespaces(ingress.metadata, selection.namespaces)) why = "its namespace is not watched";
  return { object, reason: "NotServed", message: `Not served: ${why}`, field: ["spec", "ingressClassName"] };
}

function sizeFindings(config: Config, sources: Source[]): Finding[] {
  try {
    const { json, hosts } = draftOf(config);
    pack(json, Math.max(...CONFIG_FORMATS), hosts.root);
    return [];
  } catch (error) {
    return [overall(sources, "error", "TooLarge", messageOf(error))];
  }
}

/** A finding about the whole input is placed on its first line. */
function overall([first]: Source[], severity: Finding["severity"], reason: string, message: string): Finding {
  return { file: first?.file ?? "", line: 1, column: 1, severity, reason, message };
}
