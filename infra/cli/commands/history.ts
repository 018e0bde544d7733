import type { Command } from "commander";
import type { DiffView, HistoryItem, HistoryView } from "../../../shared/inspect/history.ts";
import { titleOf } from "../../../shared/kube/problem.ts";
import { shortDigest } from "../../../shared/protocol/published.ts";
import { digestStart, pastTime } from "../arguments.ts";
import { finish } from "../context.ts";
import { CliError, EXIT, type ExitCode } from "../errors.ts";
import { blocks, bold, dim, green, indent, red, table, yellow } from "../output.ts";
import { targetOf, withTargetOptions } from "../target/choose.ts";
import { diffLine } from "../target/report.ts";
import { remarksOn, type Target, type Viewed, viewEach } from "../target/target.ts";

type Flags = { since?: number; search?: string };

export function register(program: Command): void {
  withTargetOptions(program.command("history"))
    .description("list the latest published configs and their causes, or show how two differ")
    .argument("[digest]", "show the routes that this config changed", digestStart)
    .argument("[other]", "show the routes that change from the first config to this one", digestStart)
    .option("--since <time>", "only configs published since then, such as 2h or 2030-01-31T09:00Z", pastTime)
    .option("--search <text>", "only configs with this text in a cause, or changed routes with this text")
    .action(async (first: string | undefined, second: string | undefined, flags: Flags, command: Command) => {
      const target = await targetOf(command);
      const histories = await viewEach(target, (await target.fleet()).clusters, { view: "history" });
      const has = (text: string): boolean => text.toLowerCase().includes(flags.search?.trim().toLowerCase() ?? "");
      if (!first) {
        const isRecent = ({ publishedAt = "" }: HistoryItem): boolean =>
          flags.since === undefined || Date.parse(publishedAt) >= flags.since;
        const clusters = histories.map((it) =>
          "error" in it
            ? it
            : { ...it, entries: it.entries.filter((entry) => isRecent(entry) && has(causesOf(entry))) },
        );
        return finish(command, { clusters }, () => historyLines(clusters), exitCodeOf(clusters));
      }
      const diffs = await readDiffs(target, histories, second ? { from: first, to: second } : { to: first });
      const clusters = diffs.map((it) => ("error" in it ? it : { ...it, changes: it.changes.filter(has) }));
      finish(command, { clusters }, () => blocks(clusters.map(diffLines)), exitCodeOf(clusters));
    });
}

/** A digest says which cluster is meant, so `--cluster` is not needed. */
async function readDiffs(
  target: Target,
  histories: Viewed<HistoryView>[],
  { from, to }: { from?: string; to: string },
): Promise<Viewed<DiffView>[]> {
  const read = histories.flatMap((it) => ("error" in it ? [] : it));
  const place = ({ entries }: HistoryView, start: string): number =>
    entries.findIndex(({ digest }) => digest.startsWith(start));
  const holders = read.filter((it) => place(it, to) >= 0 && place(it, from ?? to) >= 0);
  const usable = holders.filter((it) => from || place(it, to) < it.entries.length - 1).map(({ cluster }) => cluster);
  if (usable.length > 0) return viewEach(target, usable, { view: "diff", from, to });
  if (holders.length > 0) {
    const remedy = `Name a second digest, as in \`forecaddie history ${to} OTHER\`.`;
    throw new CliError(`Config ${to} is the oldest that is kept`, EXIT.usage, remedy);
  }
  if (read.length < histories.length) return histories.flatMap((it) => ("error" in it ? it : []));
  const message = `No cluster's history has ${from ? `both ${from} and ${to}` : to}`;
  throw new CliError(message, EXIT.usage, "`forecaddie history` lists the configs that are kept.");
}

function exitCodeOf(clusters: object[]): ExitCode {
  return clusters.some((entry) => "error" in entry) ? EXIT.unavailable : EXIT.ok;
}

function historyLines(clusters: Viewed<HistoryView>[]): string[] {
  const rows = clusters.flatMap((it) => {
    if ("error" in it) return [];
    const state = it.pin ? yellow("pinned") : green("published");
    const current = it.entries.find(({ digest }) => digest === it.current);
    return it.entries.map((entry) => [
      it.cluster,
      shortDigest(entry.digest),
      entry.publishedAt?.replace(/\.\d+Z$/, "Z") ?? "-",
      entry === current ? state : "",
      causesOf(entry) || "-",
    ]);
  });
  const headings = ["CLUSTER", "DIGEST", "TIME", "STATE", "CAUSED BY"].map(dim);
  return blocks([rows.length > 0 ? table([headings, ...rows]) : ["No configs."], remarksOn(clusters)]);
}

function causesOf({ causes, moreCauses, note }: HistoryItem): string {
  const objects = causes.map((cause) => titleOf(cause) + (cause.deleted ? " (deleted)" : ""));
  return [note, ...objects, moreCauses && `and ${moreCauses} more`].filter(Boolean).join(", ");
}

function diffLines(entry: Viewed<DiffView>): string[] {
  if ("error" in entry) return [red(`${entry.cluster}: ${entry.error}`)];
  const title = `${bold(entry.cluster)}  from ${shortDigest(entry.from)} to ${shortDigest(entry.to)}`;
  return [title, ...indent(entry.changes.length > 0 ? entry.changes.map(diffLine) : ["No routes differ."])];
}
