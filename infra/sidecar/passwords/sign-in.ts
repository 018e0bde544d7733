import { createHmac, randomBytes } from "node:crypto";
import { once } from "node:events";
import { setFlagsFromString } from "node:v8";
import { Worker } from "node:worker_threads";
import { LRUCache } from "lru-cache";
import pLimit, { type LimitFunction } from "p-limit";
import type { Accounts } from "./htpasswd.ts";

const CACHED_RESULTS = 10_000;
/** How many checks may wait for one Secret. Further requests get 503. */
const WAITING_LIMIT = 32;
const PASSWORD_LIMIT = 1024;
const IDLE_MS = 60_000;

export type Verdict = { status: 204; user: string } | { status: 401 | 503 };

/** Checks basic-auth credentials against the kinds of hash that Caddy does not know. */
export class SignIn {
  readonly #salt = randomBytes(32);
  readonly #results = new LRUCache<string, Promise<boolean>>({ max: CACHED_RESULTS });
  readonly #secretQueues = new WeakMap<Accounts, LimitFunction>();
  readonly #threadQueue = pLimit(1);
  #thread: Worker | undefined;
  #idle: NodeJS.Timeout | undefined;

  async check(accounts: Accounts, authorization: string): Promise<Verdict> {
    const credentials = Buffer.from(/^basic +(\S+)$/i.exec(authorization)?.[1] ?? "", "base64");
    const colon = credentials.indexOf(":");
    if (colon < 0 || credentials.length > PASSWORD_LIMIT) return { status: 401 };
    const user = credentials.subarray(0, colon).toString();
    // An unknown user is checked against another user's hash, so that timing does not reveal which users exist.
    const hash = accounts.hashes.get(user) ?? accounts.hashes.values().next().value ?? "";
    const key = createHmac("sha256", this.#salt).update(`${hash}\n`).update(credentials).digest("base64");
    const password = credentials.subarray(colon + 1);
    try {
      const matches = await (this.#results.get(key) ?? this.#enqueue(key, accounts, password, hash));
      return matches && accounts.hashes.has(user) ? { status: 204, user } : { status: 401 };
    } catch {
      this.#results.delete(key);
      return { status: 503 };
    }
  }

  /** Only the head of each Secret's queue waits for the thread, so a flood of guesses barely delays other Secrets. */
  #enqueue(key: string, accounts: Accounts, password: Buffer, hash: string): Promise<boolean> {
    const queue = this.#secretQueues.get(accounts) ?? pLimit(1);
    this.#secretQueues.set(accounts, queue);
    if (queue.activeCount + queue.pendingCount >= WAITING_LIMIT) throw new Error("Too many passwords are waiting");
    const result = queue(() => this.#threadQueue(() => this.#compare(password, hash)));
    this.#results.set(key, result);
    return result;
  }

  /**
   * The thread takes several megabytes, so it ends when idle. tinypool is not used for this, because it starts its
   * threads from a file in its own package, and the image holds only bundles.
   */
  async #compare(password: Buffer, hash: string): Promise<boolean> {
    clearTimeout(this.#idle);
    // The worker starts with the optimising compiler off. Without it, bcrypt takes 14 times as long.
    if (!this.#thread) setFlagsFromString("--opt");
    this.#thread ??= new Worker(new URL("sidecar-hasher.mjs", import.meta.url), { execArgv: [] });
    try {
      this.#thread.postMessage({ password: new Uint8Array(password), hash });
      const [matches] = await once(this.#thread, "message");
      this.#idle = setTimeout(() => this.#endThread(), IDLE_MS);
      return matches === true;
    } catch (error) {
      this.#endThread();
      throw error;
    }
  }

  #endThread(): void {
    void this.#thread?.terminate();
    this.#thread = undefined;
  }
}
