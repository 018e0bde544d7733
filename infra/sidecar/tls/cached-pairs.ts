// Caddy looks in its cache before it asks for a file. The cache holds ACME certificates, and the few key pairs that must
// be in the config. This decides which those are, and where the handshakes for a name must look.
import type { Problem } from "../../../shared/kube/problem.ts";
import { wildcardOf } from "../../../shared/options/addresses.ts";
import type { TlsOptions } from "./acme.ts";
import { type Certificates, fileOf, isDefault } from "./certificates.ts";
import type { HostIndex } from "./host-index.ts";
import type { KeyFiles, StoredPair } from "./key-files.ts";

/** The names that are not valid in IDNA, such as `my--app` or `my_app`. Caddy asks for no file for these. */
export const ODD_NAME = "(?i)[^a-z0-9.-]|(^|\\.)(-|([^x.][^.]|x[^n.])--)|-(\\.|$)";
const ODD = new RegExp(ODD_NAME.replace("(?i)", ""));

export function isOdd(host: string): boolean {
  return !host.startsWith("*.") && !isDefault(host) && ODD.test(host);
}

/** Where a handshake looks: in the files alone, in the cache and then the files, or for the pair with this id. */
export type Lookup = "files" | "cache" | (string & {});

export interface CacheInputs {
  options: TlsOptions;
  files: KeyFiles;
  certificates: Certificates;
  index: HostIndex;
  /** The hosts whose own certificate names an OCSP responder, and has been accepted. */
  stapleable: ReadonlySet<string>;
  odd: ReadonlySet<string>;
  /** The hosts that have left ACME, and whose old certificate may be in the cache. */
  formerAcme: ReadonlySet<string>;
}

export class CachedPairs {
  /** The file of each pair that goes into the config, by id. */
  readonly pairs = new Map<string, string>();
  /** The names and wildcards that may need a connection policy, each with the cause and the namespace behind it. */
  readonly names = new Map<string, { cause: string; namespace: string }>();
  readonly problems: Problem[] = [];
  /** The lookup of names that have no policy. */
  readonly usual: Lookup;
  private readonly inputs: CacheInputs;
  /** The names under which the cache holds a certificate that they may not get. */
  private readonly shadowed = new Set<string>();

  constructor(inputs: CacheInputs) {
    this.inputs = inputs;
    const { options, files, certificates } = inputs;
    this.usual = options.acme ? "cache" : "files";
    for (const host of options.ocspInterval ? inputs.stapleable : []) this.add(host, host, "stapled-certificate");
    for (const host of inputs.odd) {
      const holder = certificates.holderOf(host);
      // A pair that Go refuses would make Caddy refuse the whole config.
      if (holder !== undefined && files.verdictOf(fileOf(holder)) === "accepted")
        this.add(host, holder, "odd-host-name");
    }
    for (const host of options.acme ? inputs.formerAcme : []) {
      const holder = certificates.holderOf(host) ?? "";
      const placed = certificates.hosts.get(holder);
      if (isDefault(holder) || !placed?.own) continue;
      this.shadowed.add(host);
      this.names.set(host, { cause: "acme-replaced", namespace: placed.object.namespace });
    }
  }

  lookupOf(name: string): Lookup {
    if (this.isAcme(name)) return "cache";
    const { certificates } = this.inputs;
    const id = certificates.hosts.get(certificates.holderOf(name) ?? "")?.pair?.id ?? "";
    if (this.pairs.has(id)) return id;
    return this.shadowed.has(name) || this.shadowed.has(wildcardOf(name) ?? name) ? "files" : this.usual;
  }

  isAcme(name: string): boolean {
    return this.inputs.certificates.usesAcme(name, this.inputs.options.acme);
  }

  /** Puts the pair of `holder` into the config, for the sake of `host`. */
  private add(host: string, holder: string, cause: string): void {
    const { certificates, options } = this.inputs;
    const placed = certificates.hosts.get(holder);
    if (!placed?.pair || this.isAcme(host)) return;
    const { pair, object } = placed;
    const taken = options.acme && this.takenName(pair);
    if (taken) {
      const effect = cause === "odd-host-name" ? `cannot be served for "${host}"` : "gets no OCSP staple";
      const message = `The certificate of Secret "${pair.secret}" ${effect}, because it also names "${taken}", whose certificate comes from ACME.`;
      this.problems.push({ object, reason: "CertificateConflict", message });
      return;
    }
    this.pairs.set(pair.id, fileOf(holder));
    const reason = { cause, namespace: object.namespace };
    // A default certificate is stapled for the names that it is valid for.
    for (const name of isDefault(host) ? pair.cacheNames : [host]) this.names.set(name, reason);
    for (const name of options.acme ? pair.cacheNames : []) {
      this.shadowed.add(name);
      if (!this.names.has(name)) this.names.set(name, reason);
    }
  }

  /** For an ACME host, Caddy picks any cached certificate that has the host's name. */
  private takenName({ cacheNames }: StoredPair): string | undefined {
    const takes = (name: string): boolean =>
      name.startsWith("*.*") || [name, ...this.inputs.index.matching(name)].some((host) => this.isAcme(host));
    return cacheNames.find(takes);
  }
}
