// A few key pairs must be in Caddy's config, and so in its cache, and not in files alone. This decides which those are,
// and where the handshakes for a name must look.
import { type Certificates, fileOf, isDefault } from "./certificates.ts";
import type { KeyFiles } from "./key-files.ts";

/** The names that are not valid in IDNA, such as `my--app` or `my_app`. Caddy asks for no file for these. */
export const ODD_NAME = "(?i)[^a-z0-9.-]|(^|\\.)(-|([^x.][^.]|x[^n.])--)|-(\\.|$)";
const ODD = new RegExp(ODD_NAME.replace("(?i)", ""));

export function isOdd(host: string): boolean {
  return !host.startsWith("*.") && !isDefault(host) && ODD.test(host);
}

/** Where a handshake looks: in the files, or in the cache for the pair with this id. */
export type Lookup = typeof FILES | (string & {});
export const FILES = "files";

export interface CacheInputs {
  files: KeyFiles;
  certificates: Certificates;
  /** The hosts whose own certificate is to be stapled. It names an OCSP responder, and has been accepted. */
  stapled: Iterable<string>;
  odd: ReadonlySet<string>;
}

export class CachedPairs {
  /** The file of each pair that goes into the config, by id. */
  readonly pairs = new Map<string, string>();
  /** The names and wildcards that may need a connection policy, each with the cause and the namespace behind it. */
  readonly names = new Map<string, { cause: string; namespace: string }>();
  readonly #certificates: Certificates;

  constructor({ files, certificates, stapled, odd }: CacheInputs) {
    this.#certificates = certificates;
    for (const host of stapled) this.#add(host, host, "stapled-certificate");
    for (const host of odd) {
      const holder = certificates.holderOf(host);
      // A pair that Go refuses would make Caddy refuse the whole config.
      if (holder !== undefined && files.verdictOf(fileOf(holder)) === "accepted")
        this.#add(host, holder, "odd-host-name");
    }
  }

  lookupOf(name: string): Lookup {
    const id = this.#certificates.hosts.get(this.#certificates.holderOf(name) ?? "")?.pair?.id ?? "";
    return this.pairs.has(id) ? id : FILES;
  }

  /** Puts the pair of `holder` into the config, for the sake of `host`. */
  #add(host: string, holder: string, cause: string): void {
    const { pair, object } = this.#certificates.hosts.get(holder) ?? {};
    if (!pair || !object) return;
    this.pairs.set(pair.id, fileOf(holder));
    // A default certificate is stapled for the names that it is valid for.
    for (const name of isDefault(host) ? pair.cacheNames : [host])
      this.names.set(name, { cause, namespace: object.namespace });
  }
}
