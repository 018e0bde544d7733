import type { Command } from "commander";
import { count } from "../../../shared/runtime/phrases.ts";
import type { Condition } from "../../../shared/translate/ingress/conditions.ts";
import { finish } from "../context.ts";
import { EXIT } from "../errors.ts";
import { formatFinding, isError } from "../manifests/finding.ts";
import { type FileOptions, reviewFiles, withFileOptions } from "../manifests/offline.ts";
import { spanningLines } from "../manifests/sharing.ts";
import { bold, indent, table } from "../output.ts";

const EXAMPLES = `
Examples:
  forecaddie check k8s/
  helm template shop ./chart | forecaddie check -
  forecaddie check --option nginxClasses=nginx ingress.yaml`;

export function register(program: Command): void {
  withFileOptions(program.command("check"))
    .description("find the problems in manifests, with no cluster and no AWS")
    .option("--strict", "also exit with 1 on a warning")
    .option("--allow-missing-services", "make a Service that is not among the files only a warning")
    .addHelpText("after", EXAMPLES)
    .action(async (paths: string[], flags: FileOptions & { strict?: boolean }, command: Command) => {
      const {
        files,
        ingresses,
        served,
        gateways,
        routes,
        findings,
        sharing,
        conditions = [],
      } = await reviewFiles(paths, flags);
      const errors = findings.filter(isError).length;
      const warnings = findings.length - errors;
      const well = errors === 0 && !(flags.strict && warnings > 0);
      const kinds = [
        ...(ingresses > 0 || gateways + routes === 0 ? [count(ingresses, "Ingress", "Ingresses")] : []),
        ...(gateways + routes > 0 ? [count(gateways, "Gateway"), count(routes, "route")] : []),
      ];
      const checked = `Checked ${kinds.join(", ")} in ${count(files, "file")}`;
      const totals = findings.length > 0 ? `${count(errors, "error")}, ${count(warnings, "warning")}` : "no problems";
      const value = {
        well,
        files,
        ingresses,
        served,
        gateways,
        routes,
        errors,
        warnings,
        findings,
        sharing,
        conditions,
      };
      const spanning = sharing ? spanningLines(sharing) : [];
      const lines = [
        ...findings.map(formatFinding),
        ...spanning,
        ...conditionLines(conditions),
        `${checked}: ${totals}`,
      ];
      finish(command, value, () => lines, well ? EXIT.ok : EXIT.unwell);
    });
}

function conditionLines(conditions: Condition[]): string[] {
  if (conditions.length === 0) return [];
  return [
    bold("What manifests do not show. These Ingresses refuse requests unless"),
    ...indent(table(conditions.map(({ ingress, condition }) => [ingress, condition]))),
  ];
}
