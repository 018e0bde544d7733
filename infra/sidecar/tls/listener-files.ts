// The files for handshakes on further ports: see ../ports/renewal.ts for when a listener uses them.
import type { ObjectKey } from "../../../shared/kube/objects.ts";
import { SecretFault } from "../secrets/secret.ts";
import { FOLDERS, type KeyFiles, pairFile } from "./key-files.ts";
import type { KeyPairs } from "./key-pairs.ts";

export class ListenerFiles {
  readonly #files: KeyFiles;
  readonly #pairs: KeyPairs;
  /** By name or wildcard, the id of the key pair in its file. */
  readonly #held = new Map<string, string | undefined>();

  /** It takes over the files of an earlier worker, which Caddy may be using. */
  constructor(files: KeyFiles, pairs: KeyPairs) {
    this.#files = files;
    this.#pairs = pairs;
    const wildcards = files.list(FOLDERS.listenerWildcard).map((parent) => `*.${parent}`);
    for (const name of [...files.list(FOLDERS.listenerExact), ...wildcards])
      this.#held.set(name, files.readPair(fileOf(name))?.pair.id);
  }

  /** Follows these Secrets for the entry with this key. */
  use(key: string, secrets: ObjectKey[]): Promise<void> {
    return this.#pairs.use(key, secrets);
  }

  /**
   * Gives the names the Secret's key pair, if its certificate has this hash, and returns whether they all have it. Only
   * a pair that has passed its trial replaces another.
   */
  place(names: string[], secret: ObjectKey, hash: string): boolean {
    const offered = this.#pairs.get(secret);
    if (offered instanceof SecretFault || offered.pair.hash !== hash || offered.verdict === "refused") return false;
    const { id } = offered.pair;
    for (const name of names) {
      if (this.#held.get(name) === id || (offered.verdict === "untried" && this.#held.has(name))) continue;
      this.#files.link(pairFile(id), fileOf(name));
      this.#held.set(name, id);
    }
    return names.every((name) => this.#held.get(name) === id);
  }

  keepOnly(names: ReadonlySet<string>): void {
    for (const name of this.#held.keys()) {
      if (names.has(name)) continue;
      this.#files.remove(fileOf(name));
      this.#held.delete(name);
    }
  }
}

function fileOf(name: string): string {
  return name.startsWith("*.") ? `${FOLDERS.listenerWildcard}/${name.slice(2)}` : `${FOLDERS.listenerExact}/${name}`;
}
