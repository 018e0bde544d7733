// The hosts on further ports that get a certificate from ACME. Such a certificate is the host's, whatever the port.
//
// A listener with automatic certificates so shows any host's. That must not let its routes answer for a host that is
// someone else's. So each of these entries has an empty file, and the listener refuses a host that has none.
import type { Matcher } from "../../../shared/caddy/routes/json.ts";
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

  /** Matches if it has an entry with any of these keys, which may be placeholders. `ANY_LABEL` replaces a star. */
  matcher(...keys: string[]): Matcher {
    return { file: { root: this.#files.path(FOLDERS.automatic), try_files: keys.map((key) => `/${key}`) } };
  }
}

function fileOf(key: string): string {
  return `${FOLDERS.automatic}/${key.replace("*", ANY_LABEL)}`;
}
