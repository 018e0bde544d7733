import type { Command } from "commander";
import { type Problem, titleOf } from "../../../shared/kube/problem.ts";
import type { Report } from "../../../shared/protocol/outcome.ts";
import { count } from "../../../shared/runtime/phrases.ts";
import { finish } from "../context.ts";
import type { Invocation } from "../control-plane/invoke.ts";
import { parseLogLine } from "../control-plane/log-line.ts";
import { EXIT } from "../errors.ts";
import { alarming, bold, dim, green, indent, note, red, yellow } from "../output.ts";

/** Prints what a function did, or its error. Its log follows if `withLog`, and always after an error. */
export function finishInvocation(command: Command, { result, error, log }: Invocation<Report>, withLog: boolean): void {
  const tail = log.length > 0 && (withLog || error) ? [dim("Log tail:"), ...indent(log.map(readable).map(dim))] : [];
  const lines = (): string[] => [...(error === undefined ? reportLines(result) : []), ...tail];
  finish(command, { ...result, error, log }, lines, error === undefined ? EXIT.ok : EXIT.unwell);
  if (error !== undefined) note(`${alarming("error:")} ${error}`);
}

function reportLines(report: Report): string[] {
  if (!Array.isArray(report?.clusters) || !("dryRun" in report)) return [JSON.stringify(report, null, 2)];
  const lines = report.clusters.flatMap(({ cluster, summary, changes, problems, moreProblems }) => [
    `${bold(cluster)}: ${summary}`,
    ...indent([...changes.map(diffLine), ...problemLines(problems)]),
    ...indent(moreProblems ? [dim(`and ${count(moreProblems, "more problem")}`)] : []),
  ]);
  if (lines.length === 0) lines.push("The fleet has no cluster. Add one with `forecaddie cluster add`.");
  return report.dryRun ? [...lines, "Dry run: nothing was written."] : lines;
}

export function diffLine(line: string): string {
  return (line.startsWith("+") ? green : line.startsWith("-") ? red : yellow)(line);
}

export function problemLines(problems: Problem[]): string[] {
  const byObject = Map.groupBy(problems, ({ object }) => titleOf(object));
  const describe = ({ reason, message }: Problem): string => `${reason}: ${message}`;
  return [...byObject].flatMap(([title, own]) => [`${yellow("!")} ${title}`, ...indent(own.map(describe), 2)]);
}

/** Shortens one of the functions' log lines. Metrics and Lambda's own lines stay as they are. */
function readable(line: string): string {
  const entry = parseLogLine(line);
  return entry ? `${entry.level} ${entry.cluster ? `${entry.cluster}: ` : ""}${entry.message}` : line;
}
