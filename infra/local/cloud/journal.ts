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
  /** From 1. */
  attempt: number;
  startedAt: number;
  /** The handler's own time. Absent while it runs. */
  durationMs?: number;
  /** Present after a cold start. */
  initMs?: number;
  /** The container's peak so far. */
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

export interface LogLine {
  group: string;
  timestamp: number;
  message: string;
}

/** The latest entries of a series: a stack may run for weeks. */
export class Recent<T> {
  items: T[] = [];
  readonly #limit: number;

  constructor(limit: number) {
    this.#limit = limit;
  }

  add(item: T): void {
    if (this.items.push(item) > this.#limit) this.items.shift();
  }
}

/** What has happened in the account. */
export class Journal {
  readonly events = new Recent<BusEvent>(2000);
  readonly invocations = new Recent<Invocation>(2000);
  readonly calls = new Recent<AwsCall>(5000);
  readonly denials = new Recent<AwsCall>(100);
  readonly metrics = new Recent<Metric>(2000);
  readonly lines = new Recent<LogLine>(5000);

  /** Takes a function's output as CloudWatch Logs would, embedded metrics included. */
  addOutput(functionName: string, text: string): void {
    for (const message of text.split("\n").filter(Boolean)) {
      console.log(`${functionName} ${message}`);
      this.lines.add({ group: `/aws/lambda/${functionName}`, timestamp: Date.now(), message });
      if (message.includes('"_aws"')) for (const metric of embeddedMetrics(message)) this.metrics.add(metric);
    }
  }

  clear(): void {
    for (const series of [this.events, this.invocations, this.calls, this.denials, this.metrics]) series.items = [];
  }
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
