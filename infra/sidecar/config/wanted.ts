import { setImmediate as nextTurn } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import pMap from "p-map";
import { parseRow } from "../../../shared/caddy/routes/row.ts";
import { messageOf } from "../../../shared/kube/errors.ts";
import type { ObjectKey } from "../../../shared/kube/objects.ts";
import type { Problem } from "../../../shared/kube/problem.ts";
import type { ConfigDocument } from "../../../shared/protocol/document.ts";
import type { Config, HostEntry } from "../../../shared/protocol/hosts.ts";
import { Refusal } from "../caddy/admin.ts";
import type { Ports } from "../ports/ports.ts";
import { secretsOfPort } from "../ports/secrets.ts";
import { checkEntry } from "../rows/check.ts";
import type { SecretSource } from "../secrets/secret.ts";
import type { SecretStore } from "../secrets/store.ts";
import { tlsEntriesOf } from "../tls/format-1.ts";
import type { HostTls } from "../tls/host-tls.ts";
import type { Compiler, FilledParts } from "./compiler.ts";
import { secretsOf } from "./context.ts";
import { changedHosts } from "./host-map.ts";

/** Secrets are fetched for this many hosts at once. */
const CONCURRENCY = 16;
/** Entries checked before the event loop gets a turn. */
const BATCH = 200;

/** The config that the pod should serve. Taking a new one checks it, fetches its Secrets and writes its certificates. */
export class Wanted {
  document: ConfigDocument | undefined;
  hosts: ReadonlyMap<string, HostEntry> = new Map();
  /** The hosts whose parts read a Secret, and can so change while their entries do not. */
  readonly secretHosts = new Set<string>();
  readonly ports: Ports;
  readonly #compiler: Compiler;
  readonly #secrets: SecretStore;
  readonly #source: SecretSource;
  readonly #tls: HostTls;
  /** The hosts whose Secrets and certificate have not been set yet. A failure leaves them here for the next `take`. */
  readonly #due = new Set<string>();

  constructor(compiler: Compiler, secrets: SecretStore, source: SecretSource, tls: HostTls, ports: Ports) {
    this.ports = ports;
    this.#compiler = compiler;
    this.#secrets = secrets;
    this.#source = source;
    this.#tls = tls;
  }

  /** Adds the hosts that change to `changed`. Throws a `Refusal`, with nothing changed, if the config is not allowed. */
  async take(config: Config, changed: Set<string>): Promise<void> {
    const { document } = config;
    const isNew = document !== this.document;
    const hosts = document.parts ? config.hosts : isNew ? this.#tlsEntries(document) : this.hosts;
    const differing = hosts === this.hosts ? [] : changedHosts(this.hosts, hosts);
    // An entry that stays may name parts of the old structure.
    await this.#check(document, hosts, isNew ? [...hosts.keys()] : differing);
    if (isNew) {
      await this.#secrets.use("document", secretsOf(document));
      await this.#tls.configure(document.tls);
    }
    const isFirst = this.document === undefined;
    [this.document, this.hosts] = [document, hosts];
    for (const host of differing) for (const set of [changed, this.#due]) set.add(host);
    for (const key of differing) {
      const host = this.#tls.automatic.set(key, hosts.get(key)?.certificate);
      if (host) this.#due.add(host);
    }
    await pMap([...this.#due], (host) => this.#prepare(host), { concurrency: CONCURRENCY });
    await this.#tls.setUnnamed();
    if (isFirst) this.#tls.prune();
  }

  partsOf(host: string): FilledParts {
    return this.#compiler.parts(this.hosts.get(host) ?? {}, this.#source);
  }

  /** The namespace that a reload for this host's part counts against. */
  namespaceOf(host: string, id: string): string {
    const { rows = [], parts = {} } = this.hosts.get(host) ?? {};
    const all = rows.flatMap(({ shares = [], expression, ...row }) =>
      [row, ...shares].map(({ text }) => ({ ...parseRow(text).main, expression })),
    );
    const user = all.find(({ profile, expression }) => profile === id || expression === id);
    return (user ?? all.find(({ profile }) => profile in parts) ?? all[0])?.namespace ?? "";
  }

  /** The Secrets that go into Caddy's config. */
  get compiledSecrets(): ObjectKey[] {
    const ofHosts = [...this.secretHosts].flatMap((host) => secretsIn(this.hosts.get(host)));
    return [
      ...(this.document ? secretsOf(this.document) : []),
      ...ofHosts,
      ...this.#tls.compiledSecrets,
      ...this.ports.secrets.keys,
    ];
  }

  get problems(): Problem[] {
    const keys = [this.document, ...[...this.secretHosts].map((host) => this.hosts.get(host)?.parts)];
    return [
      ...this.#tls.problems,
      ...this.ports.secrets.problems,
      ...keys.flatMap((key) => this.#compiler.problemsOf(key)),
    ];
  }

  /** Format 1 has no entries, but lists certificates. An entry that has not changed keeps its identity. */
  #tlsEntries({ tls }: ConfigDocument): Map<string, HostEntry> {
    const entries = tlsEntriesOf(tls);
    for (const [host, entry] of this.hosts) if (isDeepStrictEqual(entry, entries.get(host))) entries.set(host, entry);
    return entries;
  }

  async #check(document: ConfigDocument, hosts: Wanted["hosts"], names: string[]): Promise<void> {
    try {
      this.#compiler.server(document, this.#source);
      this.#compiler.parts(document, this.#source);
      for (const [index, host] of names.entries()) {
        const entry = hosts.get(host);
        if (entry === undefined) continue;
        checkEntry(host, entry, document.parts ?? {});
        this.#compiler.parts(entry, this.#source);
        if (entry.parts || index % BATCH === BATCH - 1) await nextTurn();
      }
    } catch (error) {
      throw new Refusal(messageOf(error));
    }
  }

  async #prepare(host: string): Promise<void> {
    const entry = this.hosts.get(host);
    await Promise.all([this.#secrets.use(`host ${host}`, secretsIn(entry)), this.#tls.set(host, entry)]);
    await this.ports.set(host, entry?.port);
    if (entry && this.#compiler.readsSecrets(entry)) this.secretHosts.add(host);
    else this.secretHosts.delete(host);
    if (this.#due.delete(host) && this.#due.size % CONCURRENCY === CONCURRENCY - 1) await nextTurn();
  }
}

export function secretsIn(entry: HostEntry | undefined): ObjectKey[] {
  return [...(entry?.secretUses?.map(({ secret }) => secret) ?? []), ...secretsOfPort(entry?.port)];
}
