/** The shortest gap between changes that ends a burst. A longer burst needs a longer gap: see `#quietMs`. */
export const QUIET_MS = 250;

/** Decides when a lane's changes are sent. */
export interface Pace {
  arrived(now: number): void;
  /** When to send changes that have waited from `since`. */
  dueAt(since: number): number;
  sent(objects: number, now: number): void;
}

export interface Windows {
  /** How many sends go at once after a quiet spell. */
  free: number;
  /** The times between the sends that follow. The last one repeats. */
  windowsMs: number[];
  /** In a large burst, a window is at least this long for each object of the send before it. */
  msPerObject?: number;
}

export const SINGLE: Windows = { free: 4, windowsMs: [250, 500, 1000] };
/** Large builds that overlap refuse each other's writes and start over. So each gets time to end before the next. */
export const BULK: Windows = { free: 0, windowsMs: [500, 1000, 1500], msPerObject: 40 };
/** Most status changes come from the functions' own writes. */
export const STATUS: Windows = { free: 2, windowsMs: [500, 2000, 2000, 2000, 4000] };

const LARGE_BURST = 1000;
const LONGEST_WINDOW_MS = 30_000;
const MOST_FREE = 32;
/** After this long with no change, the free sends are back to their first number. */
const FORGET_MS = 5000;

/** Sends at once after a quiet spell, and ever more rarely within a burst. */
export class BurstPace implements Pace {
  readonly #windows: Windows;
  #free: number;
  /** The sends since the last quiet spell. */
  #sends = 0;
  /** The objects in those sends, and in the last one. */
  #objects = 0;
  #lastObjects = 0;
  #lastArrival = Number.NEGATIVE_INFINITY;

  constructor(windows: Windows) {
    this.#windows = windows;
    this.#free = windows.free;
  }

  get #windowMs(): number {
    const { windowsMs, msPerObject = 0 } = this.#windows;
    const forSize = this.#objects > LARGE_BURST ? Math.min(this.#lastObjects * msPerObject, LONGEST_WINDOW_MS) : 0;
    return Math.max(windowsMs[Math.min(this.#sends - this.#free, windowsMs.length - 1)] ?? 0, forSize);
  }

  /**
   * An API server under load delivers changes with gaps. If each gap began a new burst, the extra sends would load it
   * further, so an older burst takes a longer gap to end.
   */
  get #quietMs(): number {
    return Math.max(QUIET_MS, this.#windowMs / 4);
  }

  arrived(now: number): void {
    if (now - this.#lastArrival >= this.#quietMs) [this.#sends, this.#objects] = [0, 0];
    if (now - this.#lastArrival >= FORGET_MS) this.#free = this.#windows.free;
    this.#lastArrival = now;
  }

  /** At the end of the window, or earlier if the burst ends. */
  dueAt(since: number): number {
    return Math.min(since + this.#windowMs, this.#lastArrival + this.#quietMs);
  }

  /**
   * A window that gathers only one change has saved nothing: its writer waits for each change to take effect before it
   * makes the next. So more sends are free from then on.
   */
  sent(objects: number, now: number): void {
    const isInVain = objects === 1 && this.#sends === this.#free && now - this.#lastArrival >= QUIET_MS - 1;
    if (isInVain) this.#free = Math.min(4 * this.#free, MOST_FREE);
    else if (objects > 1 && this.#free > this.#windows.free) {
      this.#free = this.#windows.free;
      this.#sends = Math.min(this.#sends, this.#free);
    }
    this.#sends = isInVain ? 0 : this.#sends + 1;
    this.#objects += objects;
    this.#lastObjects = objects;
  }
}

export const FOLD_MS = 30_000;

/** For changes that probably concern no function: one send in each `FOLD_MS`, and at once if the last was that long ago. */
export class FoldingPace implements Pace {
  #lastSend = Number.NEGATIVE_INFINITY;

  arrived(): void {
    // More changes do not move the next send.
  }

  dueAt(since: number): number {
    return Math.max(since, this.#lastSend + FOLD_MS);
  }

  sent(_objects: number, now: number): void {
    this.#lastSend = now;
  }
}
