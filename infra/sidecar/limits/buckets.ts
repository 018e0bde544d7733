import { hash, randomUUID } from "node:crypto";

/** A request, in the units of a bucket. A rate of N a minute drains N units a millisecond, so all sums are whole. */
const REQUEST = 60_000;
const FEWEST_SHARED = 64;
/** This many shared buckets take the memory of one client's own. */
const SHARED_PER_CLIENT = 8;
/** So that no client can choose whose bucket it shares. */
const SALT = randomUUID();

/** The memory that buckets may take, counted in clients. */
export interface Room {
  /** Whether buckets that hold this much may take more. */
  allows(held: number): boolean;
  change(by: number): void;
}

/**
 * The leaky buckets of one rate of one Ingress, as in nginx's `limit_req`. Each admitted request adds one to its
 * client's bucket, and all drain at the rate. A bucket is stored as the value of `#drained` at which it is empty, so
 * a change of the rate keeps its content.
 *
 * A bucket is dropped only once it is empty. When there is no room for another, clients share a fixed number of them.
 * A shared bucket is at least as full as the client's own would be, so no flood of addresses lets anyone past a limit.
 */
export class Buckets {
  readonly #room: Room;
  readonly #own = new Map<string, number>();
  #shared: { buckets: Float64Array; fullest: number } | undefined;
  #drained = 0;
  #drainedAt = 0;
  #perMinute = 0;

  constructor(room: Room) {
    this.#room = room;
  }

  get isEmpty(): boolean {
    return this.#own.size === 0 && !this.#shared;
  }

  /** `now` is in whole milliseconds. The rate applies from now on. */
  drain(now: number, perMinute = this.#perMinute): void {
    this.#drained = this.isEmpty ? 0 : this.#drained + (now - this.#drainedAt) * this.#perMinute;
    this.#drainedAt = now;
    this.#perMinute = perMinute;
  }

  /** Whether the client is ahead of the rate by more than `burst` requests. */
  isOver(client: string, burst: number): boolean {
    return this.#emptyAt(client) - this.#drained > burst * REQUEST;
  }

  add(client: string): void {
    const emptyAt = this.#emptyAt(client) + REQUEST;
    if (this.#own.has(client)) this.#own.set(client, emptyAt);
    else if (this.#room.allows(this.#own.size)) {
      // The text is copied, because a slice would keep the whole request in memory.
      this.#own.set(Buffer.from(client).toString(), emptyAt);
      this.#room.change(1);
    } else {
      const shared = this.#shared ?? this.#startSharing();
      shared.buckets[indexOf(client, shared.buckets)] = emptyAt;
      shared.fullest = Math.max(shared.fullest, emptyAt);
    }
  }

  /** Drops the empty buckets. It yields at each, so that the caller can spread the work. */
  *sweep(): Generator<void> {
    for (const [client, emptyAt] of this.#own) {
      if (emptyAt <= this.#drained && this.#own.delete(client)) this.#room.change(-1);
      yield;
    }
    if (!this.#shared || this.#shared.fullest > this.#drained) return;
    this.#room.change(-sizeOf(this.#shared.buckets));
    this.#shared = undefined;
  }

  #emptyAt(client: string): number {
    const shared = this.#shared?.buckets;
    return Math.max(this.#drained, this.#own.get(client) ?? shared?.[indexOf(client, shared)] ?? 0);
  }

  #startSharing(): { buckets: Float64Array; fullest: number } {
    this.#shared = { buckets: new Float64Array(Math.max(FEWEST_SHARED, this.#own.size)), fullest: 0 };
    this.#room.change(sizeOf(this.#shared.buckets));
    return this.#shared;
  }
}

function indexOf(client: string, { length }: Float64Array): number {
  return hash("sha256", SALT + client, "buffer").readUInt32BE() % length;
}

/** The first few take no room, or a namespace could use it all up by flooding thousands of its own Ingresses. */
function sizeOf({ length }: Float64Array): number {
  return Math.ceil((length - FEWEST_SHARED) / SHARED_PER_CLIENT);
}
