import { setImmediate as nextTurn } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { ObjectKey } from "../../../shared/kube/objects.ts";
import type { Problem } from "../../../shared/kube/problem.ts";
import { wildcardOf } from "../../../shared/options/addresses.ts";
import type { HostEntry } from "../../../shared/protocol/hosts.ts";
import { AssemblyContext, inOwnNamespace } from "../config/context.ts";
import type { Layout } from "../flags.ts";
import type { SecretSource } from "../secrets/secret.ts";
import type { SecretStore } from "../secrets/store.ts";
import { bindingOf, ordersAhead, type TlsOptions } from "./acme.ts";
import { AcmeOrders } from "./acme-orders.ts";
import { CachedPairs, isOdd } from "./cached-pairs.ts";
import { type TlsJson, tlsJson } from "./caddy-json.ts";
import { Certificates, fileOf, isDefault, OPTION, secretsOf, type Wish } from "./certificates.ts";
import { type ClientAuth, verifiersOf } from "./client-authority.ts";
import { type Compiled, ConnectionPolicies } from "./connection-policies.ts";
import { FormerAcme } from "./former-acme.ts";
import { HostIndex } from "./host-index.ts";
import { isHostName, KeyFiles } from "./key-files.ts";
import { KeyPairs } from "./key-pairs.ts";

export type TlsEntry = Pick<HostEntry, "certificate" | "clientAuth">;

/** When a certificate in use expires. It has a Secret, or else a host. */
export interface Expiry {
  namespace: string;
  secret?: string;
  host?: string;
  notAfter: number;
}

/** How often `refresh` looks for certificates that have expired. */
const EXPIRY_MS = 30_000;
/** Files replaced before the event loop gets a turn. One Secret can serve thousands of hosts. */
const BATCH = 200;

/**
 * The TLS of every host. Certificates go into files, which take effect at once. `compiled` names what needs a reload.
 * Calls of `set` for different hosts may overlap, but no other calls.
 */
export class HostTls {
  private readonly layout: Layout;
  private readonly secrets: SecretStore;
  private readonly source: SecretSource;
  private readonly files: KeyFiles;
  private readonly pairs: KeyPairs;
  private readonly certificates: Certificates;
  private readonly orders: AcmeOrders;
  private readonly formerAcme: FormerAcme;
  private readonly index = new HostIndex();
  private readonly clientAuth = new Map<string, ClientAuth>();
  private readonly stapleable = new Set<string>();
  private readonly odd = new Set<string>();
  /** Of the hosts that have or had a connection policy. */
  private readonly namespaces = new Map<string, string>();
  private options: TlsOptions = {};
  private loadedIssuer: unknown;
  private expiryCheckedAt = Date.now();

  /** `source` gives the Secrets of `secrets` as a config gets them: a Quarantine's, for instance. */
  constructor(layout: Layout, secrets: SecretStore, source: SecretSource = secrets.get) {
    this.layout = layout;
    this.secrets = secrets;
    this.source = source;
    this.files = new KeyFiles(layout);
    this.pairs = new KeyPairs(layout, this.files, secrets);
    this.certificates = new Certificates(this.files, this.pairs);
    this.formerAcme = new FormerAcme(layout, this.files);
    this.orders = new AcmeOrders(layout, (host, hash) => this.certificates.hosts.get(host)?.pair?.hash === hash);
  }

  /** Takes what comes from the options. Call it before `set`. */
  async configure({ defaultCertificate, ocspInterval, acme }: TlsOptions): Promise<void> {
    this.options = { defaultCertificate, ocspInterval, acme };
    await this.certificates.prepare();
    await this.secrets.use("tls options", this.optionKeys);
    const source = defaultCertificate && inOwnNamespace(defaultCertificate, this.layout);
    await this.wish(OPTION, source && { object: this.context().options, source });
  }

  /** Call it for every host, also one with no TLS, and with undefined once the host is gone. */
  async set(host: string, entry: TlsEntry | undefined): Promise<void> {
    // No handshake can ask for any other name, and a route that needs a client certificate compares the two.
    if (host !== "" && !isHostName(host)) return;
    const { certificate, clientAuth } = entry ?? {};
    await this.secrets.use(`tls ${host}`, typeof clientAuth === "object" ? [clientAuth.secret] : []);
    const wish = certificate && wishOf(host, certificate);
    const mayBeCached = this.options.acme && this.formerAcme.isSuspect(host, wish);
    await this.wish(host, wish);
    if (clientAuth) this.clientAuth.set(host, clientAuth);
    else this.clientAuth.delete(host);
    this.index.set(host, entry !== undefined);
    toggle(this.odd, host, entry !== undefined && isOdd(host));
    this.orders.set(host, wish?.source === "acme" && !host.startsWith("*") && !isOdd(host));
    if (wish?.source === "acme") this.formerAcme.forget(host);
    else if (this.orders.ordering.has(host)) this.formerAcme.add(host);
    else if (mayBeCached && !this.certificates.usesAcme(host, this.options.acme))
      await this.formerAcme.probe(host, this.certificates);
  }

  /** Follows changed Secrets, expiry and Caddy's verdicts. Client authorities follow `SecretStore.refresh`. */
  async refresh(now = Date.now()): Promise<void> {
    const hosts = await this.pairs.refresh();
    if (now - this.expiryCheckedAt >= EXPIRY_MS) {
      for (const host of this.certificates.affectedByTime(this.expiryCheckedAt, now)) hosts.add(host);
      this.expiryCheckedAt = now;
    }
    await this.placeAgain([...hosts], now);
  }

  /** Removes what an earlier worker left of hosts that are gone. Call it once, when every host has been set. */
  prune(): void {
    this.certificates.prune();
    this.pairs.prune();
  }

  /**
   * Call it whenever Caddy is known to run `json`, and at least once a minute. In the background, it tries new key
   * pairs and obtains ACME certificates. It calls `wake` when `refresh` has something to do.
   */
  loaded(wake: () => void): Promise<void> {
    const { acme } = this.options;
    const binding = acme?.externalAccount && bindingOf(acme.externalAccount, this.context());
    if (!isDeepStrictEqual([acme, binding], this.loadedIssuer)) this.orders.reset();
    this.loadedIssuer = [acme, binding];
    // An order that must fail would hold up the next one for minutes.
    if (ordersAhead(acme) && (binding || !acme?.externalAccount)) this.orders.start(wake);
    return this.pairs.tryAll(wake);
  }

  /**
   * What only a reload can bring, by host. A reload is needed if an entry's fingerprint is not the one in `loaded`,
   * which holds the fingerprints that `compiled()` gave when Caddy's config was made. A host whose loaded policy has
   * become wrong gets the fingerprint "none"; one whose policy does no harm gets no entry.
   */
  compiled(loaded: ReadonlyMap<string, string> = new Map()): Map<string, Compiled> {
    const compiled = this.plan(this.context()).policies.compiled(loaded);
    // The removal of a policy counts against the namespace that had it.
    for (const [host, entry] of compiled) {
      entry.namespace ||= this.namespaces.get(host) ?? this.namespaces.get(wildcardOf(host) ?? host) ?? "";
      this.namespaces.set(host, entry.namespace);
    }
    if (loaded.size > 0)
      for (const host of this.namespaces.keys())
        if (!compiled.has(host) && !loaded.has(host)) this.namespaces.delete(host);
    return compiled;
  }

  /** The same bytes whatever the hosts are, apart from those in `compiled()`. It adds no problem to `context`. */
  json(context: AssemblyContext): TlsJson {
    return tlsJson(this.options, this.files, this.plan(context), context);
  }

  /** The Secrets whose content `json` takes from its context. */
  get compiledSecrets(): ObjectKey[] {
    const authorities = [...this.clientAuth.values()].flatMap((auth) => (auth === "none" ? [] : [auth.secret]));
    return [...authorities, ...this.optionKeys];
  }

  get problems(): Problem[] {
    const context = this.context();
    const account = this.options.acme?.externalAccount;
    if (account) bindingOf(account, context, true);
    verifiersOf(this.clientAuth, context, true);
    return [...this.certificates.problems.values(), ...this.cache().problems, ...context.problems];
  }

  *expiries(): Generator<Expiry> {
    for (const [host, { object, pair, own }] of this.certificates.hosts) {
      const notAfter = this.orders.expiryOf(host);
      const [namespace = "", secret] = pair?.secret.split("/") ?? [];
      if (own && pair) yield { namespace, secret, notAfter: pair.notAfter };
      else if (notAfter) yield { namespace: object.namespace, host, notAfter };
    }
  }

  private get optionKeys(): ObjectKey[] {
    const key = this.options.acme?.externalAccount?.secret;
    return key ? [inOwnNamespace(key, this.layout)] : [];
  }

  private context(): AssemblyContext {
    return new AssemblyContext(this.layout, this.source);
  }

  private async wish(host: string, wish: Wish | undefined): Promise<void> {
    await this.pairs.use(host, wish ? secretsOf(wish) : []);
    await this.placeAgain(this.place(host, wish, Date.now()), Date.now());
  }

  private async placeAgain(hosts: string[], now: number): Promise<void> {
    for (const [index, host] of hosts.entries()) {
      await this.placeAgain(this.place(host, this.certificates.hosts.get(host), now), now);
      if (index % BATCH === BATCH - 1) await nextTurn();
    }
  }

  private place(host: string, wish: Wish | undefined, now: number): string[] {
    const affected = this.certificates.place(host, wish, now);
    const placed = this.certificates.hosts.get(host);
    const hasResponder = placed?.own === true && placed.pair?.hasResponder === true;
    toggle(this.stapleable, host, hasResponder && this.files.verdictOf(fileOf(host)) === "accepted");
    return affected;
  }

  private cache(): CachedPairs {
    const { options, files, certificates, index, stapleable, odd } = this;
    const formerAcme = this.formerAcme.hosts;
    return new CachedPairs({ options, files, certificates, index, stapleable, odd, formerAcme });
  }

  private plan(context: AssemblyContext): { cached: CachedPairs; policies: ConnectionPolicies } {
    const cached = this.cache();
    return { cached, policies: new ConnectionPolicies(cached, verifiersOf(this.clientAuth, context), this.index) };
  }
}

function wishOf(host: string, { ingress, source, spares }: NonNullable<TlsEntry["certificate"]>): Wish | undefined {
  if (typeof source === "object")
    return { object: ingress, source: { namespace: ingress.namespace, name: source.secret } };
  const keys = source === "default" ? spares?.map((name) => ({ namespace: ingress.namespace, name })) : undefined;
  return isDefault(host) ? undefined : { object: ingress, source, spares: keys };
}

function toggle(set: Set<string>, item: string, present: boolean): void {
  if (present) set.add(item);
  else set.delete(item);
}
