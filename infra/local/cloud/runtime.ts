// The program of one Lambda container: it loads a handler, and serves one invocation after another.
import { existsSync, readSync, writeSync } from "node:fs";
import { flushCompileCache } from "node:module";
import { setImmediate as nextTurn } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import type { FunctionError } from "./journal.ts";

export interface InvokeRequest {
  requestId: string;
  functionArn: string;
  timeoutMs: number;
  event: unknown;
}

export type RuntimeMessage =
  | { type: "ready" }
  | { type: "output"; text: string }
  | { type: "done"; result?: unknown; error?: FunctionError; memoryMb: number; fatal: boolean };

const CHANNEL = 3;

function send(message: RuntimeMessage): void {
  const bytes = Buffer.from(`${JSON.stringify(message)}\n`);
  for (let sent = 0; sent < bytes.length; ) sent += writeSync(CHANNEL, bytes, sent);
}

/** Blocks the whole process. Like Lambda's freeze, that stops timers and leaves connections to go stale. */
function receive(): InvokeRequest {
  const chunks: Buffer[] = [];
  do {
    const chunk = Buffer.allocUnsafe(65_536);
    const length = readSync(CHANNEL, chunk);
    if (length === 0) process.exit();
    chunks.push(chunk.subarray(0, length));
  } while (chunks.at(-1)?.at(-1) !== 10);
  return JSON.parse(Buffer.concat(chunks).toString()) as InvokeRequest;
}

function finish(ending: { result?: unknown; error?: FunctionError }, fatal = false): void {
  send({ type: "done", ...ending, fatal, memoryMb: Math.ceil(process.resourceUsage().maxRSS / 1024) });
  if (fatal) process.exit(1);
}

function describe(thrown: unknown, errorType?: string): FunctionError {
  if (!(thrown instanceof Error)) return { errorType: errorType ?? typeof thrown, errorMessage: String(thrown) };
  return { errorType: errorType ?? thrown.name, errorMessage: thrown.message, trace: thrown.stack?.split("\n") };
}

function contextFor({ requestId, functionArn, timeoutMs }: InvokeRequest): object {
  const deadline = Date.now() + timeoutMs;
  return {
    awsRequestId: requestId,
    invokedFunctionArn: functionArn,
    functionName: process.env.AWS_LAMBDA_FUNCTION_NAME,
    functionVersion: process.env.AWS_LAMBDA_FUNCTION_VERSION,
    memoryLimitInMB: process.env.AWS_LAMBDA_FUNCTION_MEMORY_SIZE,
    logGroupName: process.env.AWS_LAMBDA_LOG_GROUP_NAME,
    logStreamName: process.env.AWS_LAMBDA_LOG_STREAM_NAME,
    getRemainingTimeInMillis: (): number => deadline - Date.now(),
  };
}

async function load(module = "", exportName = ""): Promise<(event: unknown, context: object) => unknown> {
  const file = [".mjs", ".js", ".cjs"].map((extension) => module + extension).find(existsSync);
  if (!file) throw new Error(`Cannot find the handler's file ${module}.mjs`);
  const handler = (await import(pathToFileURL(file).href))[exportName];
  if (typeof handler !== "function") throw new Error(`${file} exports no function "${exportName}"`);
  return handler;
}

// Output takes the same channel as results, so that an invocation's log is whole when it ends.
for (const stream of [process.stdout, process.stderr]) {
  stream.write = (chunk: string | Uint8Array): boolean => {
    send({ type: "output", text: Buffer.from(chunk).toString() });
    return true;
  };
}
process.on("uncaughtException", (error) => finish({ error: describe(error) }, true));
process.on("unhandledRejection", (error) =>
  finish({ error: describe(error, "Runtime.UnhandledPromiseRejection") }, true),
);
// Keeps the process alive, so that a handler whose promise never settles times out as it would in Lambda.
setInterval(() => {}, 2 ** 30);

const handler = await load(process.argv[2], process.argv[3]);
// Node writes to NODE_COMPILE_CACHE, which the tests set, only on exit. A container is always killed.
flushCompileCache();
send({ type: "ready" });
for (;;) {
  const request = receive();
  // Lets the process learn which connections were closed while it was frozen.
  await nextTurn();
  await nextTurn();
  try {
    finish({ result: (await handler(request.event, contextFor(request))) ?? null });
  } catch (thrown) {
    const error = describe(thrown);
    console.error(`Invoke Error ${JSON.stringify(error)}`);
    finish({ error });
  }
}
