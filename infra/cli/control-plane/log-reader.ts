// Reads functions' logs from CloudWatch Logs.
import { type CloudWatchLogsClient, paginateFilterLogEvents } from "@aws-sdk/client-cloudwatch-logs";
import { LEVELS, type Level, type LogLine, parseLogLine } from "./log-line.ts";

export interface LogQuery {
  /** In milliseconds since 1970. */
  since: number;
  until?: number;
  cluster?: string;
  /** The lowest level. */
  level?: Level;
  search?: string;
}

export type LogEntry = { time: string; function: string } & LogLine;

/** CloudWatch can take in a line well after later ones, so each reading goes back this far before the newest line. */
const LATE_MS = 30_000;

/** One function's log. Each reading gives only the lines that no earlier one gave. */
export class LogReader {
  readonly #client: CloudWatchLogsClient;
  readonly #name: string;
  readonly #logGroupName: string;
  readonly #query: LogQuery;
  /** The times of the events that a later reading will meet again, by their ids. */
  readonly #seen = new Map<string, number>();
  #startTime: number;

  /** `name` is for display, and `functionName` is the one in Lambda. */
  constructor(client: CloudWatchLogsClient, name: string, functionName: string, query: LogQuery) {
    this.#client = client;
    this.#name = name;
    this.#logGroupName = `/aws/lambda/${functionName}`;
    this.#query = query;
    this.#startTime = query.since;
  }

  async *read(): AsyncGenerator<LogEntry> {
    const { until: endTime, cluster } = this.#query;
    // The pattern only saves traffic. It also finds the name in other fields.
    const filterPattern = cluster && `"${cluster}"`;
    const input = { logGroupName: this.#logGroupName, startTime: this.#startTime, endTime, filterPattern };
    let newest = 0;
    for await (const { events = [] } of paginateFilterLogEvents({ client: this.#client }, input)) {
      for (const { eventId = "", timestamp = 0, message = "" } of events) {
        newest = Math.max(newest, timestamp);
        if (this.#seen.has(eventId)) continue;
        this.#seen.set(eventId, timestamp);
        const line = parseLogLine(message);
        if (line && this.#isWanted(line))
          yield { time: new Date(timestamp).toISOString(), function: this.#name, ...line };
      }
      this.#startTime = Math.max(this.#startTime, newest - LATE_MS);
      for (const [id, time] of this.#seen) if (time < this.#startTime) this.#seen.delete(id);
    }
  }

  #isWanted({ level, message, cluster, fields }: LogLine): boolean {
    const { cluster: only = cluster, level: lowest = "INFO", search } = this.#query;
    const isFound =
      !search || `${message} ${JSON.stringify(fields)}`.toLowerCase().includes(search.trim().toLowerCase());
    return cluster === only && LEVELS.indexOf(level) >= LEVELS.indexOf(lowest) && isFound;
  }
}
