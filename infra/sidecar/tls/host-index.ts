import { wildcardOf } from "../../../shared/options/addresses.ts";

/** Every host that has an entry, with or without TLS. It finds the hosts that a wildcard covers. */
export class HostIndex {
  /** A wildcard is in its own set. */
  readonly #byWildcard = new Map<string, Set<string>>();

  set(host: string, exists: boolean): void {
    const wildcard = wildcardOf(host) ?? host;
    const hosts = this.#byWildcard.get(wildcard) ?? new Set();
    if (exists) hosts.add(host);
    else hosts.delete(host);
    if (hosts.size > 0) this.#byWildcard.set(wildcard, hosts);
    else this.#byWildcard.delete(wildcard);
  }

  has(host: string): boolean {
    return this.#byWildcard.get(wildcardOf(host) ?? host)?.has(host) ?? false;
  }

  /** The hosts that this name or wildcard matches. */
  matching(name: string): string[] {
    if (name.startsWith("*.")) return [...(this.#byWildcard.get(name) ?? [])];
    return this.has(name) ? [name] : [];
  }
}
