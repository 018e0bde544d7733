// Parses a cluster's options, and checks the annotations that some of them hold.
import { expressionFault } from "../../model/expressions.ts";
import { isHonoured } from "../../model/verdict.ts";
import { type ParsedOptions, readEachOption, readOptions } from "../../options/options.ts";
import type { Pattern } from "../../options/patterns.ts";
import { asAnnotations } from "./annotations/defaults.ts";
import { readAnnotations } from "./annotations/read.ts";
import { annotationTable, nameOf, wholeKey } from "./annotations/table.ts";

const PER_INGRESS =
  /^(canary|server-alias$|ssl-passthrough$|custom-headers$|auth-proxy-set-headers$|(server|configuration)-snippet$)/;

/** A faulty default is an error, since it would reach every Ingress. */
function faultsOf(annotations: Record<string, string>): string[] {
  const { findings } = readAnnotations(annotations, []);
  return Object.keys(annotations).flatMap((key) => {
    const finding = findings.get(key);
    if (!finding || PER_INGRESS.test(nameOf(key))) return `${key} cannot have a default`;
    if (!isHonoured(finding)) return `${key} is ${finding.outcome}. ${finding.message}`;
    const needs = finding.guard && annotationTable.get(key)?.needs;
    return needs && !(wholeKey(needs) in annotations) ? `${key} needs ${needs}` : [];
  });
}

function faultyExpressions(patterns: Pattern[]): string[] {
  return patterns.flatMap((pattern) => {
    const fault = "expression" in pattern && expressionFault(pattern.expression);
    return fault ? `the expression ${JSON.stringify(pattern.expression.slice(0, 80))} cannot be used: ${fault}` : [];
  });
}

const CHECKS = {
  blockUserAgents: faultyExpressions,
  blockReferers: faultyExpressions,
  accessLogSkip: faultyExpressions,
  annotationDefaults: (entries: Record<string, string>): string[] => faultsOf(asAnnotations(entries)),
  globalAuth: (entries: Record<string, string>): string[] => [
    ...faultsOf(asAnnotations(entries, "auth-")),
    ...(Object.keys(entries).length > 0 && !("url" in entries) ? ["url is missing"] : []),
  ],
};

/** Parses the data of the options' ConfigMap. A value that is not valid throws, and never falls back to its default. */
export function parseOptions(data: Record<string, string>): ParsedOptions {
  return readOptions(data, CHECKS);
}

/** As `parseOptions`, for a part of a cluster's options. It does not check that an option's companions are set. */
export function parseEachOption(data: Record<string, string>): ParsedOptions {
  return readEachOption(data, CHECKS);
}
