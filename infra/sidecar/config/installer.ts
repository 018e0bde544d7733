import { messageOf } from "../../../shared/kube/errors.ts";
import type { Problem } from "../../../shared/kube/problem.ts";
import { wildcardOf } from "../../../shared/options/addresses.ts";
import type { ConfigDocument } from "../../../shared/protocol/document.ts";
import type { Config } from "../../../shared/protocol/hosts.ts";
import { log } from "../../../shared/runtime/log.ts";
import type { Caddy } from "../caddy/caddy.ts";
import type { Layout } from "../flags.ts";
import type { PodTable } from "../pods/pod-table.ts";
import { changeRows } from "../rows/changes.ts";
import { RowTree } from "../rows/tree.ts";
import { Quarantine } from "../secrets/quarantine.ts";
import type { SecretStore } from "../secrets/store.ts";
import { HostTls } from "../tls/host-tls.ts";
import { assemble } from "./assemble.ts";
import { Compiler, type FilledParts } from "./compiler.ts";
import { type Build, Reloader } from "./reloader.ts";
import { type Need, ReloadAllowances } from "./reloads.ts";
import { secretsIn, Wanted } from "./wanted.ts";

export interface InstallerParts {
  layout: Layout;
  caddy: Caddy;
  secrets: SecretStore;
  pods: PodTable;
}

/** After a reload in the background has failed, the next waits this long. */
const RETRY_MS = 2000;

/**
 * Makes the pod serve a config. Rows and certificates take effect at once. What Caddy must compile comes with a reload,
 * which runs in the background: the hosts that need it keep their rows meanwhile, and the others go on changing.
 */
export class Installer<T extends Config = Config> {
  readonly tls: HostTls;
  readonly reloader: Reloader;
  /** The last config that was not refused, and the last of which nothing waits any more. */
  accepted: T | undefined;
  installed: T | undefined;
  readonly #parts: InstallerParts;
  readonly #wake: () => void;
  readonly #quarantine: Quarantine;
  readonly #compiler: Compiler;
  readonly #wanted: Wanted;
  readonly #tree: RowTree;
  readonly #allowances = new ReloadAllowances();
  /** The hosts whose rows in the tree are not the wanted ones. */
  readonly #pending = new Set<string>([""]);
  #reloading: Promise<void> | undefined;
  #reloadedFor: T | undefined;
  #reloadError: string | undefined;
  #retryAt = 0;
  #timer: NodeJS.Timeout | undefined;
  #podsFor: ConfigDocument | undefined;

  /** `wake` asks for another call of `install`, when something that had to wait can go on. */
  constructor(parts: InstallerParts, wake: () => void) {
    const { layout, caddy, secrets, pods } = parts;
    this.#parts = parts;
    this.#wake = wake;
    this.#quarantine = new Quarantine(secrets.get);
    this.#compiler = new Compiler(layout);
    this.tls = new HostTls(layout, secrets, this.#quarantine.source);
    this.reloader = new Reloader(caddy, this.#quarantine);
    this.#wanted = new Wanted(this.#compiler, secrets, this.#quarantine.source, this.tls);
    // The sidecar checks some passwords itself, also for the rows that a host keeps while it waits.
    this.#tree = new RowTree(layout.runDirectory, pods, (owner, entry) => void secrets.use(owner, secretsIn(entry)));
  }

  get problems(): Problem[] {
    return this.#wanted.problems;
  }

  /** Why some hosts are not served as the config says, although the others are. */
  get failure(): string | undefined {
    for (const [id, reason] of this.reloader.refusedParts) {
      const host = this.#wanted.hosts.keys().find((name) => this.#wanted.hosts.get(name)?.parts?.[id]);
      if (host !== undefined) return `Caddy refuses a setting of host "${host}", whose routes answer 503: ${reason}`;
      this.reloader.refusedParts.delete(id);
    }
    return this.#reloadError;
  }

  /** Throws a `Refusal` if the config cannot be served, and another error if Caddy cannot be reached. */
  async install(config: T): Promise<void> {
    const { document } = config;
    const { pods, secrets } = this.#parts;
    await Promise.all([secrets.refresh(), this.tls.refresh()]);
    await this.#wanted.take(config, this.#pending);
    if (this.#podsFor !== document) await pods.add(document.backends);
    const isRead = this.#tree.isOffered && this.reloader.loaded?.readsRows;
    // A tree that Caddy does not read yet is written whole first, so that a new config finds every host.
    if (document.parts && !isRead) await this.#changeRows(() => false);
    if (document.parts && !this.reloader.loaded?.readsRows) this.#tree.offer();
    await this.#loadStructure(document);
    if (this.#podsFor !== document) await pods.keepOnly(document.backends);
    [this.#podsFor, this.accepted] = [document, config];

    const needs = this.#needs();
    if (needs.size === 0 && document.parts) this.#tree.offer();
    await this.#changeRows((host) => needs.has(host) || needs.has(wildcardOf(host) ?? host));
    if (needs.size === 0) [this.installed, this.#reloadError] = [config, undefined];
    // Under steady changes something always waits. A config is served once its reload has ended, and its rows are in.
    else if (this.#reloadedFor && this.#tree.isOffered) this.installed = this.#reloadedFor;
    this.#reloadedFor = undefined;
    if (needs.size > 0) this.#reloadSoon([...needs.values()], config);
  }

  #changeRows(mustWait: (host: string) => boolean): Promise<void> {
    return changeRows(this.#tree, this.#wanted.hosts, this.#pending, mustWait);
  }

  /** Every host depends on the structure, so nothing else goes on until Caddy has it. */
  async #loadStructure(document: ConfigDocument): Promise<void> {
    const { fingerprint } = this.#compiler.server(document, this.#quarantine.source);
    const common = this.#compiler.parts(document, this.#quarantine.source);
    if (this.reloader.has(({ server }) => server === fingerprint) && !this.#missingAmong(common)) return;
    await this.#reloading;
    const { loaded } = this.reloader;
    const cause = !loaded ? "start" : loaded.readsRows && document.parts ? "options" : "format";
    // Any row in use may name a part of the old structure.
    await this.#reload(cause, document, loaded?.parts ?? {});
  }

  #missingAmong(parts: FilledParts): string | undefined {
    const isLoaded = (id: string): boolean =>
      this.reloader.has((contents) => contents.parts[id]?.fingerprint === parts[id]?.fingerprint);
    return Object.keys(parts).find((id) => !isLoaded(id) && !this.reloader.refusedParts.has(id));
  }

  /** By host, the first thing that it needs and Caddy lacks. */
  #needs(): Map<string, Need> {
    const needs = new Map<string, Need>();
    const { loaded } = this.reloader;
    for (const [host, { fingerprint, ...need }] of this.tls.compiled(new Map(Object.entries(loaded?.policies ?? {})))) {
      if (!this.reloader.has(({ policies }) => policies[host] === fingerprint)) needs.set(host, need);
    }
    const wanted = this.#wanted;
    for (const host of this.#tree.isOffered ? [...this.#pending, ...wanted.secretHosts] : wanted.hosts.keys()) {
      const parts = wanted.partsOf(host);
      const id = this.#missingAmong(parts);
      if (id === undefined) continue;
      const kind = "expression" in (parts[id]?.content ?? {}) ? "expression" : "profile";
      needs.set(host, { cause: loaded?.parts[id] ? "secret" : kind, namespace: wanted.namespaceOf(host, id) });
    }
    return needs;
  }

  /** One reload brings all that is needed when it starts. What is needed after that shares the next. */
  #reloadSoon(needs: Need[], config: T): void {
    clearTimeout(this.#timer);
    if (this.#reloading) return;
    const [now, perMinute] = [Date.now(), config.document.reloadsPerMinute ?? Infinity];
    const namespaces = needs.map(({ namespace }) => namespace);
    const waitMs = Math.max(this.#retryAt - now, this.#allowances.waitMs(namespaces, perMinute, now));
    if (waitMs > 0) {
      this.#timer = setTimeout(this.#wake, waitMs).unref();
      return;
    }
    const { cause = "" } = needs.find(({ namespace }) => !this.#allowances.waitMs([namespace], perMinute, now)) ?? {};
    this.#allowances.spend(namespaces, perMinute, now);
    const before = this.installed;
    const succeeded = (): void => {
      if (this.installed === before) this.#reloadedFor = config;
    };
    const failed = (error: unknown): void => {
      const message = `Caddy cannot be reloaded: ${messageOf(error)}`;
      if (message !== this.#reloadError) log("ERROR", message);
      [this.#reloadError, this.#retryAt] = [message, Date.now() + RETRY_MS];
    };
    this.#reloading = this.#reload(cause, config.document, this.#partsInUse())
      .then(succeeded, failed)
      .finally(() => {
        this.#reloading = undefined;
        this.#wake();
      });
  }

  /** The loaded parts that the rows in use may name, beyond the wanted ones. Every other part goes with this reload. */
  #partsInUse(): FilledParts {
    const loaded = this.reloader.loaded?.parts ?? {};
    if (!this.#tree.isOffered) return loaded;
    const ids = [...this.#pending].flatMap((host) => Object.keys(this.#tree.entryOf(host)?.parts ?? {}));
    return Object.fromEntries(ids.flatMap((id) => (loaded[id] ? [[id, loaded[id]]] : [])));
  }

  async #reload(cause: string, document: ConfigDocument, inUse: FilledParts): Promise<void> {
    const build: Build = (version, secrets, without) => {
      const ofHosts = [...this.#wanted.hosts.keys()].map((host) => this.#wanted.partsOf(host, secrets));
      const parts: FilledParts = document.parts ? { ...inUse, ...this.#compiler.parts(document, secrets) } : {};
      for (const some of ofHosts) Object.assign(parts, some);
      for (const id of without) delete parts[id];
      const server = this.#compiler.server(document, secrets);
      return assemble(document, { layout: this.#parts.layout, version, secrets, tls: this.tls, server, parts });
    };
    await this.reloader.reload(cause, build, this.#wanted.compiledSecrets);
    this.#compiler.forgetAllBut(this.reloader.loaded?.parts ?? {});
  }
}
