// Most hosts have no connection policy. Those that have one are all that a reload is needed for.
import { wildcardOf } from "../../../shared/options/addresses.ts";
import { type CachedPairs, FILES, isOdd, type Lookup, ODD_NAME } from "./cached-pairs.ts";
import type { ClientVerifier } from "./client-authority.ts";
import type { HostIndex } from "./host-index.ts";

/** Something of one host that only a reload can bring. */
export interface Compiled {
  fingerprint: string;
  cause: string;
  namespace: string;
}

/** The fingerprint of a host whose loaded policy must go. */
const NO_POLICY = "none";
export const SELF_SIGNED_TAG = "self-signed";

interface Treatment {
  lookup: Lookup;
  verifier?: ClientVerifier;
}

export class ConnectionPolicies {
  readonly #cached: CachedPairs;
  readonly #verifiers: ReadonlyMap<string, ClientVerifier>;
  readonly #index: HostIndex;
  readonly #policies = new Map<string, Treatment & Compiled>();

  constructor(cached: CachedPairs, verifiers: ReadonlyMap<string, ClientVerifier>, index: HostIndex) {
    this.#cached = cached;
    this.#verifiers = verifiers;
    this.#index = index;
    const reasons = new Map(cached.names);
    for (const [name, reason] of cached.names) {
      // A wildcard's policy would also catch the hosts under it that have another certificate.
      for (const host of index.matching(name)) if (!reasons.has(host)) reasons.set(host, reason);
    }
    for (const [host, { namespace }] of verifiers) reasons.set(host, { cause: "client-authority", namespace });
    // Each name is compared with the policy that it would get otherwise, so the widest come first.
    for (const [name, reason] of [...reasons].sort(([a], [b]) => rankOf(b) - rankOf(a) || (a < b ? -1 : 1))) {
      const treatment = this.#wanted(name);
      const fingerprint = fingerprintOf(treatment);
      // A host's own authority always has an entry, so that its rows wait until that is loaded.
      if (verifiers.get(name)?.ca || fingerprint !== fingerprintOf(this.#inherited(name)))
        this.#policies.set(name, { ...treatment, ...reason, fingerprint });
    }
  }

  /** See `HostTls.compiled`. */
  compiled(loaded: ReadonlyMap<string, string>): Map<string, Compiled> {
    const compiled = new Map<string, Compiled>();
    for (const [host, { fingerprint, cause, namespace }] of this.#policies)
      compiled.set(host, { fingerprint, cause, namespace });
    for (const [name, fingerprint] of loaded) {
      if (compiled.has(name) || fingerprint === NO_POLICY) continue;
      const [lookup = "", authority] = fingerprint.split(" ");
      const harm = (host: string): string | undefined => this.#harmOf(host, lookup, authority);
      const others = this.#index.matching(name).filter((host) => host !== name && !loaded.has(host));
      // The hosts under a stale wildcard get entries too, so that their rows wait.
      for (const host of [name, ...others]) {
        const cause = compiled.has(host) ? undefined : harm(host);
        if (cause) compiled.set(host, { fingerprint: NO_POLICY, cause, namespace: "" });
      }
    }
    return compiled;
  }

  /** Exact names come first, then wildcards, then the rest. Hosts that are treated alike share a policy. */
  json(): object[] {
    const named = [...this.#policies].filter(([name]) => name !== "").sort(([a], [b]) => rankOf(a) - rankOf(b));
    const groups = Map.groupBy(named, ([name, { fingerprint }]) => `${rankOf(name)} ${fingerprint}`);
    const rest = this.#policies.get("") ?? { lookup: FILES };
    return [
      ...groups.values().map((group) => ({
        match: { sni: group.map(([name]) => name) },
        ...policyOf(group[0]?.[1] ?? rest),
      })),
      // With no name, Caddy would pick any cached certificate that has the pod's address.
      { match: { sni_regexp: { pattern: "^$" } }, ...policyOf({ ...rest, lookup: FILES }) },
      { match: { sni_regexp: { pattern: ODD_NAME } }, ...policyOf({ ...rest, lookup: SELF_SIGNED_TAG }) },
      policyOf(rest),
    ];
  }

  /** For each name or wildcard that asks for client certificates, the Secret of their authority. The widest is last. */
  authorities(): [name: string, secret: string][] {
    const sorted = [...this.#policies].sort(([a], [b]) => rankOf(a) - rankOf(b));
    return sorted.flatMap(([name, { verifier }]) => (verifier?.ca ? [[name, verifier.secret ?? ""]] : []));
  }

  #wanted(name: string): Treatment {
    const [verifiers, cached] = [this.#verifiers, this.#cached];
    const verifier = verifiers.get(name) ?? verifiers.get(wildcardOf(name) ?? name) ?? verifiers.get("");
    const lookup = name === "" ? FILES : cached.lookupOf(name);
    return { lookup: isOdd(name) && !cached.pairs.has(lookup) ? SELF_SIGNED_TAG : lookup, verifier };
  }

  #inherited(name: string): Treatment {
    const wildcard = this.#policies.get(wildcardOf(name) ?? name);
    const rest = this.#policies.get("");
    return wildcard ?? { lookup: isOdd(name) ? SELF_SIGNED_TAG : FILES, verifier: rest?.verifier };
  }

  /** Why a policy that is no longer wanted must not stay loaded for this host. Undefined if it may. */
  #harmOf(host: string, lookup: Lookup, authority: string | undefined): string | undefined {
    const wanted = this.#wanted(host);
    if (lookup !== wanted.lookup) return isOdd(host) ? "odd-host-name" : "stapled-certificate";
    if (authority === wanted.verifier?.fingerprint) return undefined;
    // A deleted host's authority only asks for a certificate that nothing looks at, unless another entry now answers.
    const answered = host === "" || this.#index.has(host) || this.#index.has(wildcardOf(host) ?? host);
    return answered || wanted.verifier?.ca ? "client-authority" : undefined;
  }
}

function rankOf(name: string): number {
  return name === "" ? 2 : Number(name.startsWith("*"));
}

function fingerprintOf({ lookup, verifier }: Treatment): string {
  return verifier?.ca ? `${lookup} ${verifier.fingerprint}` : lookup;
}

/** No certificate has the tag "files", so selecting it skips the cache. */
export function policyOf({ lookup, verifier }: Treatment): object {
  return {
    certificate_selection: { any_tag: [lookup] },
    client_authentication: verifier?.ca && { mode: "verify_if_given", ca: verifier.ca },
  };
}
