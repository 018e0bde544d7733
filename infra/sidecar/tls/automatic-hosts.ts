// The hosts on further ports that get a certificate from ACME. Such a certificate is the host's, whatever the port.
//
// A listener with automatic certificates so shows any host's. That must not let its routes answer for a host that is
// someone else's. So each of these entries has an empty file, and the listener refuses a host that has none.
import { type Matcher, not } from "../../../shared/caddy/routes/json.ts";
import type { HostEntry } from "../../../shared/protocol/hosts.ts";
import { parseScopedKey } from "../../../shared/protocol/ports.ts";
import { ANY_LABEL } from "../rows/names.ts";
import { FOLDERS, isHostName, type KeyFiles } from "./key-files.ts";

type Certificate = NonNullable<HostEntry["certificate"]>;

export class AutomaticHosts {
  readonly #files: KeyFiles;
  /** By host, and then by the entry's key. */
  readonly #wishes = new Map<string, Map<string, Certificate>>();

  constructor(files: KeyFiles) {
    this.#files = files;
  }

  /** Takes any entry. If the wish of a host has changed, it returns that host, which must then be set again. */
  set(key: string, certificate: Certificate | undefined): string | undefined {
    const { host, podPort } = parseScopedKey(key);
    if (!podPort || !isHostName(host)) return undefined;
    const wishes = this.#wishes.get(host) ?? new Map<string, Certificate>();
    if (certificate?.source === "acme") {
      if (!wishes.has(key)) this.#files.write(fileOf(key), "");
      this.#wishes.set(host, wishes.set(key, certificate));
      return host;
    }
    if (!wishes.delete(key)) return undefined;
    this.#files.remove(fileOf(key));
    if (wishes.size === 0) this.#wishes.delete(host);
    return host;
  }

  /** Every pod picks the same, if several ports have the host. */
  wishOf(host: string): Certificate | undefined {
    const wishes = this.#wishes.get(host);
    return wishes?.get([...wishes.keys()].sort()[0] ?? "");
  }

  /** Removes the files that only an earlier worker had. */
  prune(): void {
    for (const name of this.#files.list(FOLDERS.automatic)) {
      const key = name.replace(ANY_LABEL, "*");
      if (!this.#wishes.get(parseScopedKey(key).host)?.has(key)) this.#files.remove(fileOf(key));
    }
  }

  /**
   * Matches if the request's host, or the wildcard above it, is one of these. A wildcard does not count for a host that
   * has a certificate of its own, which may be another namespace's. `parent` is the host without its first label.
   */
  matchers(host: string, parent: string, onPort: (host: string) => string): Matcher[] {
    const exists = (folder: string, name: string): Matcher => ({
      file: { root: this.#files.path(folder), try_files: [`/${name}`] },
    });
    const isListed = (name: string): Matcher => exists(FOLDERS.automatic, onPort(name));
    return [isListed(host), { ...isListed(ANY_LABEL + parent), ...not(exists(FOLDERS.exact, host)) }];
  }
}

function fileOf(key: string): string {
  return `${FOLDERS.automatic}/${key.replace("*", ANY_LABEL)}`;
}
