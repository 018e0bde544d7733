import { LRUCache } from "lru-cache";
import { isRecord, parseJson } from "./protocol.ts";

export interface BusEvent {
  version: "0";
  id: string;
  "detail-type": string;
  source: string;
  account: string;
  time: string;
  region: string;
  resources: string[];
  detail: unknown;
}

export interface FunctionError {
  errorType: string;
  errorMessage: string;
  trace?: string[];
}

export interface Invocation {
  /** As in serverless.yml. */
  function: string;
  requestId: string;
  event: unknown;
  async: boolean;
  /** Counted from 1. */
  attempt: number;
  startedAt: number;
  /** The handler's own time. Absent while it runs. */
  durationMs?: number;
  /** Present after a cold start. */
  initMs?: number;
  /** The container's peak memory use so far. */
  memoryMb?: number;
  result?: unknown;
  error?: FunctionError;
  log: string;
}

export interface AwsCall {
  at: number;
  /** A function's name, `forwarder.<cluster>`, or `admin`. */
  caller: string;
  action: string;
  resource: string;
  allowed: boolean;
}

export interface Metric {
  at: number;
  name: string;
  value: number;
  dimensions: Record<string, string>;
}

interface LogLine {
  id: string;
  group: string;
  timestamp: number;
  message: string;
}

/** The limit of each series whose entries can be large, in characters of JSON. */
const MAX_SIZE = 500_000;

/** An entry over the limit counts as exactly the limit, so that the newest entry is always kept. */
const BY_SIZE = {
  maxSize: MAX_SIZE,
  sizeCalculation: (entry: object): number => Math.min(JSON.stringify(entry).length, MAX_SIZE),
};

/** The latest entries of a series. Old ones are dropped, because a stack may run for weeks. */
class Recent<T extends object> extends LRUCache<T, T> {
  get items(): T[] {
    return [...this.rvalues()] as T[];
  }

  add(item: T): void {
    this.set(item, item);
  }
}

/** What has happened in the account. */
export class Journal {
  readonly events = new Recent<BusEvent>(BY_SIZE);
  readonly invocations = new Recent<Invocation>({ max: 2000 });
  readonly calls = new Recent<AwsCall>({ max: 2000 });
  readonly denials = new Recent<AwsCall>({ max: 100 });
  readonly metrics = new Recent<Metric>({ max: 2000 });
  readonly lines = new Recent<LogLine>(BY_SIZE);
  readonly #detailed = new Recent<Invocation>({ ...BY_SIZE, dispose: dropDetails });
  #lineCount = 0;

  /** Only the latest invocations keep their event, result and log. The others can still be counted and timed. */
  addEnding(invocation: Invocation): void {
    this.#detailed.add(invocation);
  }

  /** Takes a function's output as CloudWatch Logs would, embedded metrics included. */
  addOutput(functionName: string, text: string): void {
    for (const message of text.split("\n").filter(Boolean)) {
      console.log(`${functionName} ${message}`);
      this.lines.add({
        id: String(++this.#lineCount),
        group: `/aws/lambda/${functionName}`,
        timestamp: Date.now(),
        message,
      });
      if (message.includes('"_aws"')) for (const metric of embeddedMetrics(message)) this.metrics.add(metric);
    }
  }

  clear(): void {
    for (const series of [this.events, this.invocations, this.#detailed, this.calls, this.denials, this.metrics]) {
      series.clear();
    }
  }
}

function dropDetails(invocation: Invocation): void {
  const error = invocation.error && { errorType: invocation.error.errorType, errorMessage: "" };
  Object.assign(invocation, { event: undefined, result: undefined, log: "", error });
}

interface Directive {
  Dimensions: string[][];
  Metrics: { Name: string }[];
}

function embeddedMetrics(line: string): Metric[] {
  const fields = parseJson(line);
  if (!isRecord(fields) || !isRecord(fields._aws) || !Array.isArray(fields._aws.CloudWatchMetrics)) return [];
  return (fields._aws.CloudWatchMetrics as Directive[]).flatMap(({ Dimensions, Metrics }) =>
    Dimensions.flatMap((names) =>
      Metrics.map(({ Name }) => ({
        at: Date.now(),
        name: Name,
        value: Number(fields[Name]),
        dimensions: Object.fromEntries(names.map((name) => [name, String(fields[name])])),
      })),
    ),
  );
}
