import { setImmediate as nextTurn } from "node:timers/promises";
import pMap from "p-map";
import type { ObjectKey } from "../../../shared/kube/objects.ts";
import type { Problem } from "../../../shared/kube/problem.ts";
import { wildcardOf } from "../../../shared/options/addresses.ts";
import type { HostEntry } from "../../../shared/protocol/hosts.ts";
import { OPTION } from "../../../shared/protocol/inventory.ts";
import { AcmeCertificates } from "../acme/certificates.ts";
import { settingsOf } from "../acme/settings.ts";
import { AssemblyContext, inOwnNamespace } from "../config/context.ts";
import type { Layout } from "../flags.ts";
import type { TlsListener } from "../ports/compile.ts";
import type { SecretSource } from "../secrets/secret.ts";
import type { SecretStore } from "../secrets/store.ts";
import { AutomaticHosts } from "./automatic-hosts.ts";
import { CachedPairs, isOdd } from "./cached-pairs.ts";
import { type TlsJson, type TlsOptions, tlsJson } from "./caddy-json.ts";
import { Certificates, fileOf, isDefault, secretsOf, type Wish } from "./certificates.ts";
import { type ClientAuth, verifiersOf } from "./client-authority.ts";
import { type Compiled, ConnectionPolicies } from "./connection-policies.ts";
import { HostIndex } from "./host-index.ts";
import { isHostName, KeyFiles } from "./key-files.ts";
import { KeyPairs } from "./key-pairs.ts";
import { ListenerFiles } from "./listener-files.ts";

export type TlsEntry = Pick<HostEntry, "certificate" | "clientAuth">;

/** When a certificate in use expires. It has a Secret, or else a host. */
export interface Expiry {
  namespace: string;
  secret?: string;
  host?: string;
  notAfter: number;
  /** Of a certificate from ACME. */
  lifetimeMs?: number;
}

/** How often `refresh` looks for certificates that have expired. */
const EXPIRY_MS = 30_000;
/** Files replaced before the event loop gets a turn. One Secret can serve thousands of hosts. */
const BATCH = 200;
const CONCURRENCY = 16;

/**
 * The TLS of every host. Certificates go into files, which take effect at once. `compiled` names what needs a reload.
 * Calls of `set` for different hosts may overlap, but no other calls.
 */
export class HostTls {
  readonly certificates: Certificates;
  readonly acme: AcmeCertificates;
  readonly automatic: AutomaticHosts;
  readonly listenerFiles: ListenerFiles;
  readonly #layout: Layout;
  readonly #secrets: SecretStore;
  readonly #source: SecretSource;
  readonly #files: KeyFiles;
  readonly #pairs: KeyPairs;
  readonly #index = new HostIndex();
  readonly #clientAuth = new Map<string, ClientAuth>();
  readonly #stapleable = new Set<string>();
  readonly #odd = new Set<string>();
  /** Of the hosts that have or had a connection policy. */
  readonly #namespaces = new Map<string, string>();
  #options: TlsOptions = {};
  #expiryCheckedAt = Date.now();

  /** `source` gives the Secrets of `secrets` as a config gets them: a Quarantine's, for instance. */
  constructor(layout: Layout, secrets: SecretStore, source: SecretSource = secrets.get) {
    this.#layout = layout;
    this.#secrets = secrets;
    this.#source = source;
    this.#files = new KeyFiles(layout);
    this.#pairs = new KeyPairs(layout, this.#files, secrets);
    this.certificates = new Certificates(this.#files, this.#pairs);
    this.automatic = new AutomaticHosts(this.#files);
    this.listenerFiles = new ListenerFiles(this.#files, this.#pairs);
    this.acme = new AcmeCertificates(this.#files, this.certificates, this.#pairs, this.#context().options);
  }

  /** Takes what comes from the options. Call it before `set`. */
  async configure({ defaultCertificate, ocspInterval, acme }: TlsOptions): Promise<void> {
    this.#options = { defaultCertificate, ocspInterval, acme };
    await this.certificates.prepare();
    await this.#secrets.use("tls options", this.#optionKeys);
    await this.acme.configure(acme && settingsOf(acme, this.#context()));
    const source = defaultCertificate && inOwnNamespace(defaultCertificate, this.#layout);
    await this.#wish(OPTION, source && { object: this.#context().options, source });
  }

  /** Call it for every host, also one with no TLS, and with undefined once the host is gone. */
  async set(host: string, entry: TlsEntry | undefined): Promise<void> {
    // No handshake can ask for any other name, and a route that needs a client certificate compares the two.
    if (host !== "" && !isHostName(host)) return;
    const { certificate: own, clientAuth } = entry ?? {};
    await this.#secrets.use(`tls ${host}`, typeof clientAuth === "object" ? [clientAuth.secret] : []);
    const certificate = own && !own.guest ? own : (this.automatic.wishOf(host) ?? own);
    this.acme.set(host, certificate);
    const wish = certificate?.source === "acme" ? this.acme.wishOf(host) : certificate && wishOf(host, certificate);
    await this.#wish(host, wish && !own ? { ...wish, isOptional: true } : wish);
    if (clientAuth) this.#clientAuth.set(host, clientAuth);
    else this.#clientAuth.delete(host);
    this.#index.set(host, entry !== undefined || certificate !== undefined);
    toggle(this.#odd, host, entry !== undefined && isOdd(host));
  }

  /** With on-demand TLS: gives the names that no Ingress has their files, or takes them away. Call it after `set`. */
  async setUnnamed(now = Date.now()): Promise<void> {
    await pMap(this.acme.review(now), (name) => this.#wish(name, this.acme.wishOf(name)), { concurrency: CONCURRENCY });
    this.acme.markDemands(now);
  }

  /** Follows changed Secrets, expiry and Caddy's verdicts. Client authorities follow `SecretStore.refresh`. */
  async refresh(now = Date.now()): Promise<void> {
    const hosts = await this.#pairs.refresh();
    if (now - this.#expiryCheckedAt >= EXPIRY_MS) {
      for (const host of this.certificates.affectedByTime(this.#expiryCheckedAt, now)) hosts.add(host);
      this.#expiryCheckedAt = now;
    }
    await this.#placeAgain([...hosts], now);
    // The key for external account binding may have changed.
    if (this.#options.acme) await this.acme.configure(settingsOf(this.#options.acme, this.#context()));
  }

  /** Removes what an earlier worker left of hosts that are gone. Call it once, when every host has been set. */
  prune(): void {
    this.certificates.prune();
    this.#pairs.prune();
    this.automatic.prune();
  }

  /**
   * Call it whenever Caddy is known to run `json`, and at least once a minute. In the background, it tries new key
   * pairs. It calls `wake` when `refresh` has something to do.
   */
  loaded(wake: () => void): Promise<void> {
    return this.#pairs.tryAll(wake);
  }

  /**
   * What only a reload can bring, by host. A reload is needed if an entry's fingerprint is not the one in `loaded`,
   * which holds the fingerprints that `compiled()` gave when Caddy's config was made. A host whose loaded policy has
   * become wrong gets the fingerprint "none"; one whose policy does no harm gets no entry.
   */
  compiled(loaded: ReadonlyMap<string, string> = new Map()): Map<string, Compiled> {
    const compiled = this.#plan(this.#context()).policies.compiled(loaded);
    // The removal of a policy counts against the namespace that had it.
    for (const [host, entry] of compiled) {
      entry.namespace ||= this.#namespaces.get(host) ?? this.#namespaces.get(wildcardOf(host) ?? host) ?? "";
      this.#namespaces.set(host, entry.namespace);
    }
    if (loaded.size > 0)
      for (const host of this.#namespaces.keys())
        if (!compiled.has(host) && !loaded.has(host)) this.#namespaces.delete(host);
    return compiled;
  }

  /** The same bytes whatever the hosts are, apart from those in `compiled()` and the `listeners` of further ports. It adds no problem to `context`. */
  json(context: AssemblyContext, listeners: TlsListener[] = []): TlsJson {
    return tlsJson(this.#options, this.#files, this.#plan(context), this.#layout, listeners);
  }

  /**
   * What the usual ports need for the handshakes that this name or wildcard matches: only the self-signed certificate,
   * that or the one of `secret`, or something other.
   */
  useOf(name: string, secret: string): "none" | "same" | "other" {
    const hosts = [...this.#index.matching(name), wildcardOf(name) ?? name, OPTION, ""];
    const placed = hosts.flatMap((host) => this.certificates.hosts.get(host) ?? []);
    // Any name can ask for a certificate on demand, and one from a file is not stapled.
    if (this.#options.acme?.onDemand || this.#options.ocspInterval) return "other";
    if (placed.some(({ pair }) => pair?.secret !== secret)) return "other";
    if (placed.length > 0) return "same";
    return hosts.some((host) => this.#clientAuth.has(host)) ? "other" : "none";
  }

  /** The Secrets whose content `json` takes from its context. */
  get compiledSecrets(): ObjectKey[] {
    return [...this.#clientAuth.values()].flatMap((auth) => (auth === "none" ? [] : [auth.secret]));
  }

  get problems(): Problem[] {
    const context = this.#context();
    if (this.#options.acme) settingsOf(this.#options.acme, context);
    verifiersOf(this.#clientAuth, context, true);
    return [...this.certificates.problems.values(), ...context.problems];
  }

  *expiries(): Generator<Expiry> {
    for (const [host, { object, pair, own, acme }] of this.certificates.hosts) {
      const [namespace = "", secret] = pair?.secret.split("/") ?? [];
      // A new pod does not serve an expired certificate, but must still tell of it.
      const issued = acme && (own ? pair : this.acme.records.certificates.get(host));
      if (issued) {
        const { notBefore, notAfter } = issued;
        yield { namespace: object.namespace, host, notAfter, lifetimeMs: notAfter - notBefore };
      } else if (own && pair) yield { namespace, secret, notAfter: pair.notAfter };
    }
  }

  get #optionKeys(): ObjectKey[] {
    const key = this.#options.acme?.externalAccount?.secret;
    return key ? [inOwnNamespace(key, this.#layout)] : [];
  }

  #context(): AssemblyContext {
    return new AssemblyContext(this.#layout, this.#source);
  }

  async #wish(host: string, wish: Wish | undefined): Promise<void> {
    await this.#pairs.use(host, wish ? secretsOf(wish) : []);
    await this.#placeAgain(this.#place(host, wish, Date.now()), Date.now());
  }

  async #placeAgain(hosts: string[], now: number): Promise<void> {
    for (const [index, host] of hosts.entries()) {
      await this.#placeAgain(this.#place(host, this.certificates.hosts.get(host), now), now);
      if (index % BATCH === BATCH - 1) await nextTurn();
    }
  }

  #place(host: string, wish: Wish | undefined, now: number): string[] {
    const affected = this.certificates.place(host, wish, now);
    const placed = this.certificates.hosts.get(host);
    if (placed?.acme) this.acme.changed.add(host);
    const hasResponder = placed?.own === true && placed.pair?.hasResponder === true;
    toggle(this.#stapleable, host, hasResponder && this.#files.verdictOf(fileOf(host)) === "accepted");
    return affected;
  }

  #plan(context: AssemblyContext): { cached: CachedPairs; policies: ConnectionPolicies } {
    const stapled = this.#options.ocspInterval ? this.#stapleable : [];
    const cached = new CachedPairs({ files: this.#files, certificates: this.certificates, stapled, odd: this.#odd });
    return { cached, policies: new ConnectionPolicies(cached, verifiersOf(this.#clientAuth, context), this.#index) };
  }
}

function wishOf(host: string, { ingress, source, spares }: NonNullable<TlsEntry["certificate"]>): Wish | undefined {
  if (typeof source === "object")
    return { object: ingress, source: { namespace: ingress.namespace, name: source.secret } };
  const keys = spares?.map((name) => ({ namespace: ingress.namespace, name }));
  return isDefault(host) ? undefined : { object: ingress, source: "default", spares: keys };
}

function toggle(set: Set<string>, item: string, present: boolean): void {
  if (present) set.add(item);
  else set.delete(item);
}
