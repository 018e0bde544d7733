// One line of a function's log, whether the function or Lambda wrote it.
import * as z from "zod";
import { tryParseJson } from "../json.ts";

export const LEVELS = ["INFO", "WARN", "ERROR"] as const;

export type Level = (typeof LEVELS)[number];

export interface LogLine {
  level: Level;
  message: string;
  cluster?: string;
  /** What else the function logged with the message. */
  fields: Record<string, unknown>;
}

const structured = z.looseObject({ level: z.string(), message: z.string(), cluster: z.string().optional() });
const metrics = z.object({ _aws: z.object({}) });

/** The logger adds these to every line. */
const ROUTINE_FIELDS = /^(timestamp|service|sampling_rate|xray_trace_id|cold_start|function_\w+)$/;
/** How Lambda frames what a function prints to the console: the time, the request's id, and the level. */
const CONSOLE_PREFIX = /^\S+Z\t\S+\t([A-Z]+)\t/;
const PLATFORM = /^(START|END|REPORT|INIT_START|INIT_REPORT)\b/;
/** The runtime repeats an error that the function has logged. */
const REPEATED = /^Invoke Error\b/;
const FAILURE = /\bStatus: (error|timeout)|Task timed out|Runtime exited|Runtime\.\w*Error/;

/** Undefined for a metric, and for Lambda's own lines about an invocation that went well. */
export function parseLogLine(text: string): LogLine | undefined {
  const body = text.replace(CONSOLE_PREFIX, "").trim();
  const entry = tryParseJson(structured, body);
  if (entry) {
    const { level, message, cluster, ...rest } = entry;
    const fields = Object.fromEntries(Object.entries(rest).filter(([name]) => !ROUTINE_FIELDS.test(name)));
    return { level: levelOf(level), message, cluster, fields };
  }
  if (REPEATED.test(body)) return undefined;
  if (FAILURE.test(body)) return { level: "ERROR", message: body, fields: {} };
  if (!body || PLATFORM.test(body) || tryParseJson(metrics, body)) return undefined;
  return { level: levelOf(CONSOLE_PREFIX.exec(text)?.[1]), message: body, fields: {} };
}

function levelOf(word = ""): Level {
  if (/^(ERROR|FATAL|CRITICAL)/i.test(word)) return "ERROR";
  return /^WARN/i.test(word) ? "WARN" : "INFO";
}
