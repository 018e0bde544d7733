import type { Command } from "commander";
import { admit, NO_LEDGER } from "../../../shared/installation/budget/admit.ts";
import { compile } from "../../../shared/installation/compile.ts";
import { messageOf } from "../../../shared/kube/errors.ts";
import { OPTIONS_NAME } from "../../../shared/kube/names.ts";
import {
  configMaps,
  type Ingress,
  ingressClasses,
  ingresses,
  isInNamespaces,
  services,
} from "../../../shared/kube/objects.ts";
import { type Problem, referenceTo } from "../../../shared/kube/problem.ts";
import type { Options } from "../../../shared/options/options.ts";
import type { Config } from "../../../shared/protocol/hosts.ts";
import { CONFIG_FORMATS, draftOf, pack } from "../../../shared/protocol/published.ts";
import { contentsOf, withMaps } from "../../../shared/translate/ingress/annotations/config-maps.ts";
import { type Condition, conditionsOf } from "../../../shared/translate/ingress/conditions.ts";
import { withOptionMaps } from "../../../shared/translate/ingress/installation-headers.ts";
import { classOf, type Selection, select, selectionOf } from "../../../shared/translate/ingress/selection.ts";
import { repeatable } from "../arguments.ts";
import { type Finding, inFileOrder, isError } from "./finding.ts";
import { judge } from "./judge.ts";
import { Manifests } from "./manifests.ts";
import { optionsFrom, overridesOf } from "./options.ts";
import { firstOwners, type Sharing, sharingOf } from "./sharing.ts";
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
  findings: Finding[];
  sharing?: Sharing;
  conditions?: Condition[];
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
  const manifests = new Manifests(sources, [ingresses, ingressClasses, services, configMaps], flags.namespace);
  const counts = {
    files: sources.length,
    ingresses: manifests.list(ingresses).length + manifests.countRefused(ingresses),
  };
  const admitted = !manifests.findings.some(isError);
  const { options, findings: aboutOptions } = readOptions(manifests, sources, overridesOf(flags.option));
  if (!options) return { ...counts, served: 0, findings: inFileOrder([...manifests.findings, ...aboutOptions]) };

  const contents = contentsOf(manifests.list(configMaps));
  const found = manifests.list(ingresses).map((ingress) => withMaps(ingress, options, contents));
  const selection = selectionOf(options, manifests.list(ingressClasses));
  const { served } = admit(select(selection, found), options, NO_LEDGER);
  const owners = firstOwners(served, options);
  const { model, document, hosts } = compile({ served, services: manifests.list(services), options, owners });
  const ours = new Set(served.map(({ ingress }) => ingress));
  const judged = judge(model.verdicts, {
    ingresses: found,
    services: flags.allowMissingServices ? [] : manifests.list(services),
    configMaps: manifests.list(configMaps),
  });
  const findings = [
    ...manifests.findings,
    ...aboutOptions,
    ...found.filter((ingress) => !ours.has(ingress)).map((it) => manifests.place(notServed(it, selection), "warning")),
    ...judged.map((problem) => manifests.place(problem, problem.severity)),
    ...sizeFindings({ document, hosts }, sources),
    // An empty input may mean that the command in front of a pipe has failed.
    ...(counts.ingresses === 0 && admitted
      ? [overall(sources, "warning", "NoIngress", "The input holds no Ingress")]
      : []),
  ];
  return {
    ...counts,
    served: served.filter(({ refusal }) => !refusal).length,
    findings: inFileOrder(findings),
    sharing: sharingOf(served, options, owners),
    conditions: conditionsOf(model, options),
    config: admitted ? { document, hosts } : undefined,
  };
}

function readOptions(
  manifests: Manifests,
  sources: Source[],
  overrides: Record<string, string>,
): { options?: Options; findings: Finding[] } {
  const stored = manifests.list(configMaps).findLast(({ metadata }) => metadata.name === OPTIONS_NAME);
  const data = { ...stored?.data, ...overrides };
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
