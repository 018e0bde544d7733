/** The limiter can hear of a client's next request before it hears that the last has ended. So that one waits a little. */
const WAIT_MS = 100;

interface Client {
  open: number;
  /** Each takes over the place of a request that has ended. */
  waiting: Set<() => void>;
}

/** Counts the requests that each client has open. A client with none takes no memory. */
export class OpenRequests {
  readonly #clients = new Map<string, Client>();

  /** Whether the client may open another request. If so, call `leave` when it has ended. */
  async enter(key: string, most: number): Promise<boolean> {
    const client = this.#clients.get(key) ?? { open: 0, waiting: new Set() };
    this.#clients.set(key, client);
    if (client.open < most) {
      client.open++;
      return true;
    }
    const { promise, resolve } = Promise.withResolvers<boolean>();
    const takeOver = (): void => resolve(true);
    // Once the limit has been lowered, requests end without making room.
    if (client.open === most) client.waiting.add(takeOver);
    const timer = setTimeout(() => {
      client.waiting.delete(takeOver);
      resolve(false);
    }, WAIT_MS);
    return promise.finally(() => clearTimeout(timer));
  }

  leave(key: string): void {
    const client = this.#clients.get(key);
    if (!client) return;
    const [next] = client.waiting;
    if (next && client.waiting.delete(next)) next();
    else if (--client.open === 0) this.#clients.delete(key);
  }
}
