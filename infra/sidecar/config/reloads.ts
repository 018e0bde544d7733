// Why Caddy reloads, and how often a namespace may make it. Every reload can lose a request on a new connection.

/** docs/traffic.md explains each. */
export const RELOAD_CAUSES: readonly string[] = [
  "start",
  "options",
  "format",
  "profile",
  "expression",
  "listener",
  "listener-certificate",
  "secret",
  "client-authority",
  "stapled-certificate",
  "odd-host-name",
];

/** Something that only a reload can bring. */
export interface Need {
  cause: string;
  /** The namespace that asks for it. Empty if no tenant does. */
  namespace: string;
}

/** Each namespace may cause `perMinute` reloads at once, and then as many a minute, evenly spaced. */
export class ReloadAllowances {
  /** When each namespace will have its whole allowance again. */
  readonly #fullAt = new Map<string, number>();

  /** How long until one of these namespaces may cause a reload. */
  waitMs(namespaces: string[], perMinute: number, now: number): number {
    const readyAt = (namespace: string): number => (this.#fullAt.get(namespace) ?? 0) - 60_000 + 60_000 / perMinute;
    return Math.max(
      0,
      namespaces.reduce((soonest, one) => Math.min(soonest, readyAt(one) - now), Infinity),
    );
  }

  /** Counts a reload against those that may cause it. The changes of the others share it for free. */
  spend(namespaces: string[], perMinute: number, now: number): void {
    for (const [namespace, fullAt] of this.#fullAt) if (fullAt <= now) this.#fullAt.delete(namespace);
    for (const namespace of new Set(namespaces)) {
      if (this.waitMs([namespace], perMinute, now) > 0) continue;
      this.#fullAt.set(namespace, (this.#fullAt.get(namespace) ?? now) + 60_000 / perMinute);
    }
  }
}
