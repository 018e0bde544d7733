import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { messageOf } from "../../../shared/kube/errors.ts";
import { log } from "../../../shared/runtime/log.ts";
import type { Order, Refusals } from "./thread.ts";

const RESTART_MS = 200;

/** Runs thread.ts, with a socket for each queue that a row names. The thread takes megabytes, so it runs only then. */
export class Limiter {
  readonly #directory: string;
  readonly #script: URL;
  readonly #onRefusals: (refusals: Refusals) => void;
  readonly #used = new Map<string, string[]>();
  readonly #open = new Set<string>();
  #thread: Worker | undefined;

  constructor(directory: string, script: URL, onRefusals: (refusals: Refusals) => void) {
    this.#directory = directory;
    this.#script = script;
    this.#onRefusals = onRefusals;
    mkdirSync(directory, { recursive: true });
    // Caddy still serves an earlier worker's rows. They must not wait for this one to reach the API server.
    for (const queue of readdirSync(directory)) this.#listen(queue);
  }

  /** Says which queues a table of rows needs. */
  use(table: string, queues: string[] | undefined): void {
    if (queues) this.#used.set(table, queues);
    else this.#used.delete(table);
    for (const queue of queues ?? []) if (!this.#open.has(queue)) this.#listen(queue);
  }

  /** Closes the queues that no table needs. Call it only once Caddy reads this worker's tables. */
  prune(): void {
    for (const queue of this.#open.difference(new Set([...this.#used.values()].flat()))) {
      this.#open.delete(queue);
      this.#order(queue, false);
    }
    if (this.#open.size === 0) void this.#thread?.terminate();
  }

  close(): void {
    this.#used.clear();
    this.prune();
  }

  #listen(queue: string): void {
    this.#open.add(queue);
    if (this.#thread) this.#order(queue, true);
    else this.#start();
  }

  #order(queue: string, listen: boolean): void {
    this.#thread?.postMessage({ socket: join(this.#directory, queue), listen } satisfies Order);
  }

  /** A thread removes its sockets as it ends, so the next starts only after that. */
  #start(): void {
    if (this.#thread || this.#open.size === 0) return;
    this.#thread = new Worker(this.#script, { execArgv: [] })
      .on("message", this.#onRefusals)
      .on("error", (error) => log("ERROR", "The limiter has failed, and is replaced", { error: messageOf(error) }))
      .on("exit", () => {
        this.#thread = undefined;
        setTimeout(() => this.#start(), RESTART_MS).unref();
      });
    for (const queue of this.#open) this.#order(queue, true);
  }
}
