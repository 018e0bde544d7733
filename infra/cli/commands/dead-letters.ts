import type { Command } from "commander";
import { ago, count } from "../../../shared/runtime/phrases.ts";
import { clusterName, wholeNumberUpTo } from "../arguments.ts";
import { contextOf, finish } from "../context.ts";
import type { DeadLetter } from "../control-plane/dead-letter.ts";
import { readDeadLetters } from "../control-plane/dead-letter-queues.ts";
import { EXIT } from "../errors.ts";
import { bold, dim, indent, red } from "../output.ts";

type Flags = { cluster?: string; limit: number; delete?: boolean };

const UNFINISHED = "The queues are too long to search to their end. --delete the letters of other clusters first.";

export function register(program: Command): void {
  program
    .command("dead-letters")
    .description("show the events that failed after all their retries, and why")
    .option("-c, --cluster <name>", "only this cluster's events", clusterName)
    .option("--limit <n>", "the most to show from each queue", wholeNumberUpTo(10_000), 200)
    .option("--delete", "remove those that are shown, which clears the alarm")
    .action(async ({ cluster, limit, delete: remove = false }: Flags, command: Command) => {
      const wanted = (letter: DeadLetter): boolean => !cluster || letter.cluster === cluster;
      const { letters, more } = await readDeadLetters(await contextOf(command), { limit, wanted, remove });
      const lines = (): string[] => [
        ...letterLines(letters),
        ...(letters.length > 0 || !more ? [closingLine(letters.length, remove)] : []),
        ...(more ? [letters.length < limit ? UNFINISHED : `There may be more: --limit is ${limit}.`] : []),
      ];
      const exitCode = (letters.length > 0 ? !remove : more) ? EXIT.unwell : EXIT.ok;
      finish(command, { letters, more, deleted: remove }, lines, exitCode);
    });
}

/** An outage leaves a letter every minute, so letters with the same function, cluster and error are shown as one. */
function letterLines(letters: DeadLetter[]): string[] {
  const groups = Map.groupBy(letters, (letter) => JSON.stringify([letter.function, letter.cluster, letter.error]));
  return [...groups.values()].flatMap((group) => {
    const { function: name = "An unknown function", cluster, queue, error, time } = group.at(-1) as DeadLetter;
    const what = queue === "rule" ? "could not be started" : "failed";
    const subjects = [...new Set(group.map(({ about }) => about))];
    const about = `${subjects.slice(0, 5).join("; ")}${subjects.length > 5 ? "; …" : ""}`;
    return [
      `${bold(name)} ${what}${cluster ? ` for ${bold(cluster)}` : ""}: ${count(group.length, "event")}, the last ${ago(time)}`,
      ...indent([red(error), dim(`About: ${about}`)]),
      "",
    ];
  });
}

function closingLine(total: number, removed: boolean): string {
  if (total === 0) return "No dead letters.";
  if (removed) return `Deleted ${count(total, "dead letter")}.`;
  return `${count(total, "dead letter")}. Once the cause is mended, the next resync does their work, and --delete clears them.`;
}
