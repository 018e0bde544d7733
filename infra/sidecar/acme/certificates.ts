import type { ObjectReference } from "../../../shared/kube/problem.ts";
import { isHostName, wildcardOf } from "../../../shared/options/addresses.ts";
import type { HostEntry } from "../../../shared/protocol/hosts.ts";
import { SecretFault } from "../secrets/secret.ts";
import { isOdd } from "../tls/cached-pairs.ts";
import type { Certificates, Wish } from "../tls/certificates.ts";
import { demandFile, FOLDERS, type KeyFiles } from "../tls/key-files.ts";
import type { KeyPairs } from "../tls/key-pairs.ts";
import { covers } from "../tls/pem.ts";
import { writeChallenges } from "./challenge-files.ts";
import { certificateName, Records, WEEK_MS } from "./records.ts";
import { partOfLife } from "./renewal.ts";
import type { Settings } from "./settings.ts";

/** A host that should have a certificate from ACME. */
export interface AcmeHost {
  /** It gets the Events, and its namespace is charged for the orders. */
  object: ObjectReference;
  /**
   * When a certificate is ordered.
   * - `ahead`: as soon as one is due.
   * - `first-use`: the first waits for a handshake. That is for a host that an Ingress names, with on-demand TLS.
   * - `use`: each waits for a handshake. That is for a name that no Ingress has.
   * - `never`: the host's owner does not serve it, or no CA would take its name.
   */
  ordered: "ahead" | "first-use" | "use" | "never";
  /** This pod has found no key pair for the host in its Secret. */
  unusable?: boolean;
}

/** A name with no handshake since its renewal was due is dropped at this part of its life, before the alert on expiry. */
const IDLE_PART = 5 / 6;

/** Which hosts get their certificates from ACME: those that the config says, and on demand those that clients ask for. */
export class AcmeCertificates {
  readonly records = new Records();
  settings: Settings | undefined;
  /** Awaited before settings take effect, so that no client gets the default certificate in place of an imported one. */
  beforeUse = async (_: Settings): Promise<void> => {};
  /** The hosts of the config. */
  readonly named = new Map<string, AcmeHost>();
  /** The further names that have a certificate or an order. */
  unnamed = new Map<string, AcmeHost>();
  /** The hosts for which `get` may give something new. Whoever reads it empties it. */
  readonly changed = new Set<string>();
  readonly #files: KeyFiles;
  readonly #certificates: Certificates;
  readonly #pairs: KeyPairs;
  readonly #options: ObjectReference;
  /** The files that have Caddy report handshakes. */
  #marks: Set<string>;

  /** `options` is the options' ConfigMap. */
  constructor(files: KeyFiles, certificates: Certificates, pairs: KeyPairs, options: ObjectReference) {
    this.#files = files;
    this.#certificates = certificates;
    this.#pairs = pairs;
    this.#options = options;
    const folders = [FOLDERS.demandExact, FOLDERS.demandWildcard];
    this.#marks = new Set(folders.flatMap((folder) => files.list(folder).map((name) => `${folder}/${name}`)));
  }

  async configure(settings: Settings | undefined): Promise<void> {
    if (settings && settings.directory !== this.settings?.directory) await this.beforeUse(settings);
    if (Boolean(settings?.onDemand) !== Boolean(this.settings?.onDemand))
      for (const host of this.named.keys()) this.changed.add(host);
    this.settings = settings;
  }

  /** Takes what the config says of a host's certificate. */
  set(host: string, certificate: HostEntry["certificate"]): void {
    const { ingress: object, source, guest } = certificate ?? {};
    if (this.named.delete(host) || this.unnamed.delete(host) || source === "acme") this.changed.add(host);
    if (object && source === "acme" && host !== "")
      this.named.set(host, { object, ordered: guest || isOdd(host) ? "never" : "ahead" });
  }

  get(host: string): AcmeHost | undefined {
    const found = this.named.get(host) ?? this.unnamed.get(host);
    if (!found) return undefined;
    const waits = found.ordered === "ahead" && this.settings?.onDemand && !host.startsWith("*");
    const offered = this.#pairs.get({ namespace: this.#options.namespace, name: certificateName(host) });
    const unusable = offered instanceof SecretFault || !covers(offered.pair, host);
    return { object: found.object, ordered: waits ? "first-use" : found.ordered, unusable };
  }

  wishOf(host: string): Wish | undefined {
    const { object } = this.named.get(host) ?? this.unnamed.get(host) ?? {};
    if (!object || isOdd(host)) return object && { object, source: "default" };
    return { object, source: { namespace: this.#options.namespace, name: certificateName(host) }, acme: true };
  }

  /** Whether Caddy has a certificate of the host's own that has not expired. */
  isServed(host: string): boolean {
    const { own, pair } = this.#certificates.hosts.get(host) ?? {};
    return own === true && Date.now() < (pair?.notAfter ?? 0);
  }

  isDue(host: string, now: number): boolean {
    const { directory, renewAt = 0 } = this.records.certificates.get(host) ?? {};
    return directory !== this.settings?.directory || now >= renewAt;
  }

  /** Works out `unnamed` again, and returns the names that have joined or left it. */
  review(now: number): string[] {
    const [before, after] = [this.unnamed, new Map<string, AcmeHost>()];
    for (const name of this.settings?.onDemand ? this.records.hosts() : []) {
      const certificate = this.records.certificates.get(name);
      const isIdle = certificate && now >= partOfLife(certificate, IDLE_PART) && !this.records.orders.has(name);
      const object = isIdle ? undefined : this.sponsorOf(name);
      if (object) after.set(name, { object, ordered: "use" });
    }
    this.unnamed = after;
    const names = new Set([...before.keys(), ...after.keys()]);
    const differing = [...names].filter((name) => before.get(name)?.object !== after.get(name)?.object);
    for (const name of differing) this.changed.add(name);
    return differing;
  }

  /** The object on whose behalf a name that no Ingress has may get a certificate on demand, if there is one. */
  sponsorOf(name: string): ObjectReference | undefined {
    const [wildcard, { onDemand } = {}] = [wildcardOf(name), this.settings];
    const isInConfig = this.#certificates.hosts.has(name) && !this.unnamed.has(name);
    if (!onDemand || !wildcard || isInConfig || !isHostName(name) || isOdd(name)) return undefined;
    if (!this.#certificates.hosts.has(wildcard)) return onDemand.ask ? this.#options : undefined;
    const above = this.named.get(wildcard);
    return above?.ordered === "ahead" && !this.isServed(wildcard) ? above.object : undefined;
  }

  /** The names under this wildcard that handshakes have first asked for in the last week. */
  admittedUnder(wildcard: string | undefined, now: number): Set<string> {
    const isRecent = (name: string): boolean => now - (this.records.usageOf(name).admittedAt ?? 0) < WEEK_MS;
    return new Set([...this.records.hosts()].filter((name) => wildcardOf(name) === wildcard && isRecent(name)));
  }

  /** With on-demand TLS: has Caddy report the handshakes of hosts whose order waits for one. */
  markDemands(now: number): void {
    const marks = new Set<string>();
    for (const [host, { ordered }] of this.settings?.onDemand ? [...this.named, ...this.unnamed] : []) {
      const isWaiting = !this.isServed(host) || (ordered === "use" && this.isDue(host, now));
      if (ordered !== "never" && isWaiting) marks.add(demandFile(host));
    }
    for (const file of marks.difference(this.#marks)) this.#files.write(file, "");
    for (const file of this.#marks.difference(marks)) this.#files.remove(file);
    this.#marks = marks;
  }

  /** Returns the tokens of the HTTP-01 challenges that Caddy then answers. */
  writeChallenges(): string[] {
    return writeChallenges(this.#files, this.records);
  }
}
