import { keyOf, type ObjectKey } from "../../../shared/kube/objects.ts";
import type { ObjectReference, Problem } from "../../../shared/kube/problem.ts";
import { wildcardOf } from "../../../shared/options/addresses.ts";
import { type InventoryEntry, OPTION } from "../../../shared/protocol/inventory.ts";
import { SecretFault, secretProblem } from "../secrets/secret.ts";
import { defaultFile, FOLDERS, hostFile, type KeyFiles, pairFile, type StoredPair } from "./key-files.ts";
import type { Candidate, KeyPairs } from "./key-pairs.ts";
import { covers as isFor } from "./pem.ts";
import { createSelfSigned } from "./self-signed.ts";

export interface Wish {
  /** The object that asks for it, and gets its Warning. */
  object: ObjectReference;
  source: ObjectKey | "default";
  /** The Secret is the issuer's, which reports on it. */
  acme?: true;
  /** The host gets no file until its Secret is usable, so the usual ports go on showing what they did. */
  isOptional?: boolean;
  /** Secrets that are used in place of the default, if one of them covers the host. */
  spares?: ObjectKey[];
}

/** A host's file. */
export interface Placed extends Wish {
  /** What the file holds. A default that has no usable Secret has no file. */
  pair?: StoredPair;
  /** Whether that is from the host's own Secret, and not a default. */
  own: boolean;
}

/** A certificate that has just been issued may start a little ahead of this node's clock. */
const CLOCK_SKEW_MS = 5 * 60_000;
// The message is the same with or without a last good certificate, so that pods do not undo each other's Events.
const EFFECT = "Until that is mended, its last good certificate is served, or else the default one.";

/** Gives each host's file its Secret's certificate, or else the last good one from that Secret, or else a default. */
export class Certificates {
  readonly hosts = new Map<string, Placed>();
  readonly problems = new Map<string, Problem>();
  /** The hosts for which `describe` may give something new. Whoever reads it empties it. */
  readonly changed = new Set<string>();
  readonly #files: KeyFiles;
  readonly #pairs: KeyPairs;
  #selfSigned: StoredPair | undefined;

  constructor(files: KeyFiles, pairs: KeyPairs) {
    this.#files = files;
    this.#pairs = pairs;
  }

  /** Makes the self-signed certificate, unless an earlier worker has. */
  async prepare(): Promise<void> {
    this.#selfSigned ??= this.#files.readPair(defaultFile("selfSigned"))?.pair;
    if (this.#selfSigned) return;
    const { leaf, certificate, key } = await createSelfSigned();
    this.#selfSigned = { ...leaf, id: "self-signed", secret: "" };
    this.#files.writePair(defaultFile("selfSigned"), this.#selfSigned, certificate + key);
  }

  /** The host whose file answers a handshake for this name, if any. */
  holderOf(name: string): string | undefined {
    return [name, wildcardOf(name), OPTION, ""].find((host) => host !== undefined && this.hosts.get(host)?.pair);
  }

  /** What the host's Secret holds now. It leaves out a last good certificate, in which pods can differ. */
  describe(host: string): InventoryEntry {
    const { source, acme, spares } = this.hosts.get(host) ?? {};
    const key = typeof source === "object" ? source : spares?.find((one) => this.#goodPair(one, host, Date.now()));
    if (!key) return { source: "default" };
    const { issuer, notAfter } = this.#goodPair(key, host, Date.now()) ?? {};
    return { source: acme ? "acme" : "secret", secret: keyOf(key), issuer, notAfter };
  }

  /** The Secret must be held in `pairs`. If a default has changed, it returns the hosts that must be placed again. */
  place(host: string, wish: Wish | undefined, now: number): string[] {
    const before = this.hosts.get(host);
    this.problems.delete(host);
    if (wish || before) this.changed.add(host);
    if (wish) this.hosts.set(host, { ...wish, ...this.#link(host, wish, now) });
    else this.hosts.delete(host);
    const pair = this.hosts.get(host)?.pair;
    if (!pair) this.#files.remove(fileOf(host));
    if (!isDefault(host) || before?.pair?.id === pair?.id) return [];
    return [...this.hosts].flatMap(([name, { own }]) => (own || isDefault(name) ? [] : [name]));
  }

  /** The hosts whose Secret has expired, or has become valid, between these times. */
  affectedByTime(from: number, to: number): string[] {
    const passed = (time: number): boolean => from <= time && time <= to;
    const isAffected = (key: ObjectKey): boolean => {
      const candidate = this.#pairs.get(key);
      if (candidate instanceof SecretFault) return false;
      return passed(candidate.pair.notAfter) || passed(candidate.pair.notBefore - CLOCK_SKEW_MS);
    };
    const affected = this.hosts.entries().filter(([, placed]) => secretsOf(placed).some(isAffected));
    return [...affected.map(([host]) => host)];
  }

  /** Removes the files of hosts that only an earlier worker had. */
  prune(): void {
    const folders = { exact: "", wildcard: "*." };
    const hosts = Object.entries(folders).flatMap(([folder, prefix]) =>
      this.#files.list(FOLDERS[folder as keyof typeof folders]).map((name) => prefix + name),
    );
    for (const host of [...hosts, ""]) if (!this.hosts.has(host)) this.place(host, undefined, 0);
  }

  #link(host: string, wish: Wish, now: number): Pick<Placed, "pair" | "own"> {
    const served = this.hosts.get(host)?.pair ?? this.#files.readPair(fileOf(host))?.pair;
    const { object, acme } = wish;
    const source = typeof wish.source === "object" ? wish.source : this.#spareFor(host, wish, served, now);
    const own = source && this.#ownPair(host, { object, source, acme }, served, now);
    const hasNoDefault = isDefault(host) || wish.isOptional;
    const [file, pair] = own ? [pairFile(own.id), own] : hasNoDefault ? [] : this.#defaultFor(object.namespace);
    if (file && pair?.id !== served?.id) this.#files.link(file, fileOf(host));
    return { pair, own: own !== undefined };
  }

  /** The first spare that is good for the host, or else the one that the host's last good certificate came from. */
  #spareFor(host: string, { spares }: Wish, served: StoredPair | undefined, now: number): ObjectKey | undefined {
    const good = spares?.find((key) => this.#goodPair(key, host, now));
    return good ?? spares?.find((key) => served?.secret === keyOf(key) && covers(served, host));
  }

  #goodPair(key: ObjectKey, host: string, now: number): StoredPair | undefined {
    const offered = this.#pairs.get(key);
    return offered instanceof SecretFault || faultOf(offered, host, now) ? undefined : offered.pair;
  }

  #ownPair(
    host: string,
    { object, source, acme }: Wish & { source: ObjectKey },
    served: StoredPair | undefined,
    now: number,
  ): StoredPair | undefined {
    const offered = this.#pairs.get(source);
    const lastGood = served?.secret === keyOf(source) && covers(served, host) ? served : undefined;
    const fault = offered instanceof SecretFault ? offered.message : faultOf(offered, host, now);
    if (fault && !acme)
      this.problems.set(host, secretProblem(object, "CertificateUnusable", source, `${fault}. ${EFFECT}`));
    if (offered instanceof SecretFault) return lastGood;
    if (fault) return offered.verdict === "refused" && offered.pair.id === served?.id ? undefined : lastGood;
    // An untried pair waits for its verdict, if there is something to lose.
    return offered.verdict === "untried" && lastGood ? lastGood : offered.pair;
  }

  #defaultFor(namespace: string): [file: string, pair: StoredPair | undefined] {
    const [option, ingress] = [this.hosts.get(OPTION), this.hosts.get("")];
    if (option?.pair) return [defaultFile("option"), option.pair];
    // An Ingress's default certificate is not for the hosts of other namespaces.
    if (ingress?.pair && ingress.object.namespace === namespace) return [defaultFile("ingress"), ingress.pair];
    return [defaultFile("selfSigned"), this.#selfSigned];
  }
}

export function secretsOf({ source, spares = [] }: Wish): ObjectKey[] {
  return typeof source === "object" ? [source] : spares;
}

export function isDefault(host: string): boolean {
  return host === "" || host === OPTION;
}

export function fileOf(host: string): string {
  return isDefault(host) ? defaultFile(host === OPTION ? "option" : "ingress") : hostFile(host);
}

function covers(pair: StoredPair, host: string): boolean {
  return isDefault(host) || isFor(pair, host);
}

function faultOf({ pair, verdict }: Candidate, host: string, now: number): string | undefined {
  const { names, notBefore, notAfter } = pair;
  if (verdict === "refused") return "has a certificate or key that Caddy refuses";
  if (notAfter < now) return `has a certificate that expired on ${new Date(notAfter).toISOString()}`;
  if (notBefore > now + CLOCK_SKEW_MS)
    return `has a certificate that is not valid until ${new Date(notBefore).toISOString()}`;
  if (covers(pair, host)) return undefined;
  return `has a certificate that is not for "${host}", but for ${names.slice(0, 5).join(", ") || "no name"}`;
}
