import { CloudWatchLogsClient } from "@aws-sdk/client-cloudwatch-logs";
import { type Command, Option } from "commander";
import * as z from "zod";
import { messageOf } from "../../../shared/kube/errors.ts";
import { compareText } from "../../../shared/kube/objects.ts";
import { pause } from "../../../shared/runtime/backoff.ts";
import { clusterName, parser, pastTime, wholeNumberUpTo } from "../arguments.ts";
import { contextOf, finish, type GlobalOptions } from "../context.ts";
import { findFunction, STACK_FUNCTIONS } from "../control-plane/function-names.ts";
import { LEVELS } from "../control-plane/log-line.ts";
import { type LogEntry, type LogQuery, LogReader } from "../control-plane/log-reader.ts";
import { CliError, EXIT } from "../errors.ts";
import { dim, note, printLines, red, yellow } from "../output.ts";

type Flags = Partial<LogQuery> & { limit: number; follow?: boolean };

const DEFAULT_AGE = "15m";
/** With six functions, that stays under CloudWatch's lowest quota of five requests a second. */
const POLL_MS = 2000;
/** `--follow` gives up after this many failed readings in a row. */
const MOST_FAILURES = 30;
const PAINT = { INFO: String, WARN: yellow, ERROR: red };
const NAME_WIDTH = Math.max(...STACK_FUNCTIONS.map(({ length }) => length));

const level = parser(z.string().trim().toUpperCase().pipe(z.enum(LEVELS)), "info, warn or error");

export function register(program: Command): void {
  program
    .command("logs")
    .description("show the functions' log lines, oldest first")
    .argument("[function]", `${STACK_FUNCTIONS.join(", ")}, or your own (default: all of the stack's)`)
    .option("-c, --cluster <name>", "only lines about this cluster", clusterName)
    .option(
      "--since <time>",
      `an age such as 2h, or a time such as 2030-01-31T09:00Z (default: ${DEFAULT_AGE})`,
      pastTime,
    )
    .addOption(new Option("--until <time>", "the same, for the end").argParser(pastTime).conflicts("follow"))
    .option("--level <level>", "the lowest level: info, warn or error", level)
    .option("--search <text>", "only lines with this text, in any letter case")
    .option("--limit <lines>", "how many of the newest lines", wholeNumberUpTo(100_000), 500)
    .option("-f, --follow", "go on printing new lines; with --json, one object a line")
    .action(async (name: string | undefined, { limit, follow, ...flags }: Flags, command: Command) => {
      // Without --since, the usual period ends at --until.
      const since = flags.since ?? Math.max(0, pastTime(DEFAULT_AGE) - (flags.until ? Date.now() - flags.until : 0));
      if (since > (flags.until ?? since)) throw new CliError("--until is before --since", EXIT.usage);
      const readers = await readersFor(command, name, { ...flags, since });
      const { lines, more } = await readNewest(readers, limit, name);
      if (more) note(`Only the newest ${limit} lines are shown. Raise --limit, or narrow the search.`);
      if (follow) return followLogs(command, readers, lines);
      finish(command, { lines, more }, () => (lines.length > 0 ? lines.map(format) : ["No lines."]));
    });
}

async function readersFor(command: Command, name: string | undefined, query: LogQuery): Promise<LogReader[]> {
  const context = await contextOf(command);
  const client = new CloudWatchLogsClient(context.aws);
  const open = async (key: string): Promise<LogReader> => {
    const functionName = (await findFunction(context, key)).replace(/^arn:.*?:function:([^:]+).*/, "$1");
    return new LogReader(client, key.startsWith("arn:") ? functionName : key, functionName, query);
  };
  return Promise.all((name ? [name] : STACK_FUNCTIONS).map(open));
}

/** CloudWatch gives the oldest lines first, so all are read. A function that has never run may have no log group. */
async function readNewest(
  readers: LogReader[],
  limit: number,
  name?: string,
): Promise<{ lines: LogEntry[]; more: boolean }> {
  let [lines, total, missing]: [LogEntry[], number, number] = [[], 0, 0];
  const read = async (reader: LogReader): Promise<void> => {
    for await (const entry of reader.read()) {
      total++;
      if (lines.push(entry) > 2 * limit) lines = inOrder(lines).slice(-limit);
    }
  };
  await Promise.all(readers.map((reader) => read(reader).catch(ifMissing(() => missing++))));
  if (missing < readers.length) return { lines: inOrder(lines).slice(-limit), more: total > limit };
  const remedy = `Check ${name ? "the function's name, " : ""}--stage and --region.`;
  throw new CliError(
    name ? `There is no log of a function "${name}"` : "The stack has no logs",
    EXIT.unavailable,
    remedy,
  );
}

async function followLogs(command: Command, readers: LogReader[], first: LogEntry[]): Promise<void> {
  const { json } = command.optsWithGlobals<GlobalOptions>();
  const print = (lines: LogEntry[]): void => {
    if (json) process.stdout.write(lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
    else if (lines.length > 0) printLines(lines.map(format));
  };
  const closed = new AbortController();
  process.stdout.once("error", () => closed.abort());
  print(first);
  for (let failures = 0; !closed.signal.aborted; ) {
    await pause(POLL_MS, closed.signal);
    const lines: LogEntry[] = [];
    const read = async (reader: LogReader): Promise<void> => {
      for await (const entry of reader.read()) lines.push(entry);
    };
    const results = await Promise.allSettled(readers.map((reader) => read(reader).catch(ifMissing(() => {}))));
    print(inOrder(lines));
    const failed = results.find((result) => result.status === "rejected");
    failures = failed ? failures + 1 : 0;
    if (failures === 1) note(`The logs cannot be read, so this tries again: ${messageOf(failed?.reason)}`);
    if (failures === MOST_FAILURES) throw failed?.reason;
  }
}

function ifMissing(then: () => unknown): (error: Error) => void {
  return (error) => {
    if (error.name !== "ResourceNotFoundException") throw error;
    then();
  };
}

function inOrder(lines: LogEntry[]): LogEntry[] {
  return lines.sort((a, b) => compareText(a.time, b.time));
}

/** An error's stack and the event's id are left to `--json`. */
function format({ time, function: name, level, cluster, message, fields }: LogEntry): string {
  const { eventId: _, error, ...others } = fields;
  const shown = typeof error === "string" ? { ...others, error } : others;
  const pairs = Object.entries(shown).map(([key, value]) => {
    return `${key}=${typeof value === "string" && /^[\w./:-]+$/.test(value) ? value : JSON.stringify(value)}`;
  });
  const text = (cluster ? `${cluster}: ` : "") + message.replace(/\r?\n/g, "\n    ");
  const head = [dim(time), name.padEnd(NAME_WIDTH), PAINT[level](level.padEnd(5)), text];
  return [...head, ...(pairs.length > 0 ? [dim(pairs.join(" "))] : [])].join("  ");
}
