import { messageOf } from "../../../shared/kube/errors.ts";
import type { Problem } from "../../../shared/kube/problem.ts";
import type { ConfigDocument } from "../../../shared/protocol/document.ts";
import type { Config } from "../../../shared/protocol/hosts.ts";
import { log } from "../../../shared/runtime/log.ts";
import type { Caddy } from "../caddy/caddy.ts";
import type { Layout } from "../flags.ts";
import type { Limiter } from "../limits/limiter.ts";
import type { PodTable } from "../pods/pod-table.ts";
import { Ports } from "../ports/ports.ts";
import { ALWAYS_THERE, changeRows } from "../rows/changes.ts";
import { RowTree } from "../rows/tree.ts";
import { Quarantine } from "../secrets/quarantine.ts";
import type { SecretStore } from "../secrets/store.ts";
import { HostTls } from "../tls/host-tls.ts";
import { assemble } from "./assemble.ts";
import { Compiler, type FilledParts } from "./compiler.ts";
import { needsOf } from "./needs.ts";
import { type Build, Reloader } from "./reloader.ts";
import { type Need, ReloadAllowances } from "./reloads.ts";
import { secretsIn, Wanted } from "./wanted.ts";

export interface InstallerParts {
  layout: Layout;
  caddy: Caddy;
  secrets: SecretStore;
  pods: PodTable;
  limiter: Limiter;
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
  readonly ports: Ports;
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
  readonly #pending = new Set(ALWAYS_THERE);
  #reloading: Promise<void> | undefined;
  /** What a reload that has just ended was made for, and what was `installed` when it began. */
  #reloaded: { config: T; hosts: Config["hosts"]; installed: T | undefined } | undefined;
  #reloadError: string | undefined;
  #retryAt = 0;
  #timer: NodeJS.Timeout | undefined;
  #podsFor: ConfigDocument | undefined;

  /** `wake` asks for another call of `install`, when something that had to wait can go on. */
  constructor(parts: InstallerParts, wake: () => void) {
    const { layout, caddy, secrets, pods, limiter } = parts;
    this.#parts = parts;
    this.#wake = wake;
    this.#quarantine = new Quarantine(secrets.get);
    this.#compiler = new Compiler(layout);
    this.tls = new HostTls(layout, secrets, this.#quarantine.source);
    this.reloader = new Reloader(caddy, this.#quarantine);
    this.ports = new Ports(layout, this.#quarantine.source, this.tls, this.reloader);
    this.#wanted = new Wanted(this.#compiler, secrets, this.#quarantine.source, this.tls, this.ports);
    // The sidecar checks rate limits and some passwords itself, also for the rows that a host keeps while it waits.
    this.#tree = new RowTree(layout.runDirectory, pods, (table, entry) => {
      void secrets.use(table, secretsIn(entry));
      limiter.use(table, entry?.limiterQueues);
    });
  }

  get problems(): Problem[] {
    return this.#wanted.problems;
  }

  /** Why some hosts are not served as the config says, although the others are. */
  get failure(): string | undefined {
    for (const [id, reason] of this.reloader.refusedParts) {
      const host = this.#wanted.hosts.keys().find((name) => this.#wanted.hosts.get(name)?.parts?.[id]);
      if (host !== undefined) return `Caddy refuses a setting of host "${host}", whose routes answer 503: ${reason}`;
      const port = this.ports.numberOf(id);
      if (port) return `Caddy refuses a setting of the pod's port ${port}, which stays closed: ${reason}`;
      this.reloader.refusedParts.delete(id);
    }
    const [busy] = this.ports.busy;
    if (busy) return `The pod's port ${busy} is in use. Leave it out of the option gatewayPorts`;
    return this.#reloadError;
  }

  /** Throws a `Refusal` if the config cannot be served, and another error if Caddy cannot be reached. */
  async install(config: T): Promise<void> {
    const { document } = config;
    const { pods, secrets } = this.#parts;
    await secrets.refresh();
    await this.tls.refresh();
    await this.#wanted.take(config, this.#pending);
    await this.ports.tryNew();
    if (this.#podsFor !== document) await pods.add(document.backends);
    // A new config must find every host at once.
    if (document.parts && !this.reloader.loaded?.readsRows) {
      await changeRows(this.#tree, this.#wanted.hosts, this.#pending, () => false);
      this.#tree.offer();
    }
    await this.#loadStructure(document);
    if (this.#podsFor !== document) await pods.keepOnly(document.backends);
    [this.#podsFor, this.accepted] = [document, config];

    // Under steady changes some host always waits. It then gets the rows that the last reload was made for.
    const reloaded = this.#reloaded;
    this.#reloaded = undefined;
    const needs = needsOf([...this.#pending, ...this.#wanted.secretHosts], this.#wanted, this.tls, this.reloader);
    await changeRows(this.#tree, this.#wanted.hosts, this.#pending, needs.mustWait, reloaded?.hosts);
    if (document.parts && (this.#pending.size === 0 || reloaded)) this.#tree.offer();
    if (needs.all.length === 0) [this.installed, this.#reloadError] = [config, undefined];
    else {
      if (reloaded && reloaded.installed === this.installed) this.installed = reloaded.config;
      this.#reloadSoon(needs.all, config);
    }
  }

  /** Every host depends on the structure, so nothing else goes on until Caddy has it. */
  async #loadStructure(document: ConfigDocument): Promise<void> {
    const { fingerprint } = this.#compiler.server(document, this.#quarantine.source);
    const common = this.#compiler.parts(document, this.#quarantine.source);
    if (this.reloader.has(({ server }) => server === fingerprint) && this.reloader.outdatedAmong(common).length === 0)
      return;
    await this.#reloading;
    const { loaded } = this.reloader;
    const cause = !loaded ? "start" : loaded.readsRows && document.parts ? "options" : "format";
    // Any row in use may name a part of the old structure.
    await this.#reload(cause, document, () => loaded?.parts ?? {});
    this.#reloaded = undefined;
  }

  /** One reload brings all that is needed when it starts. What is needed after that shares the next. */
  #reloadSoon(needs: Need[], config: T): void {
    clearTimeout(this.#timer);
    // The end of a reload wakes the caller, who then finds out what is still needed.
    if (this.#reloading || this.#reloaded) return;
    const [now, perMinute] = [Date.now(), config.document.reloadsPerMinute ?? Infinity];
    const namespaces = needs.map(({ namespace }) => namespace);
    const waitMs = Math.max(this.#retryAt - now, this.#allowances.waitMs(namespaces, perMinute, now));
    if (waitMs > 0) {
      this.#timer = setTimeout(this.#wake, waitMs).unref();
      return;
    }
    const { cause = "" } = needs.find(({ namespace }) => !this.#allowances.waitMs([namespace], perMinute, now)) ?? {};
    this.#allowances.spend(namespaces, perMinute, now);
    const { installed } = this;
    const succeeded = (hosts: Config["hosts"]): void => {
      this.#reloaded = { config, hosts, installed };
    };
    const failed = (error: unknown): void => {
      const message = `Caddy cannot be reloaded: ${messageOf(error)}`;
      if (message !== this.#reloadError) log("ERROR", message);
      [this.#reloadError, this.#retryAt] = [message, Date.now() + RETRY_MS];
    };
    this.#reloading = this.#reload(cause, config.document, () => this.#partsInUse())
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

  /** Returns the hosts whose needs the new config meets. */
  async #reload(cause: string, document: ConfigDocument, inUse: () => FilledParts): Promise<Config["hosts"]> {
    let { hosts } = this.#wanted;
    const build: Build = (version, secrets, without) => {
      hosts = this.#wanted.hosts;
      const parts: FilledParts = document.parts ? { ...inUse(), ...this.#compiler.parts(document, secrets) } : {};
      for (const entry of hosts.values()) Object.assign(parts, this.#compiler.parts(entry, secrets));
      for (const [id, { content }] of Object.entries(parts)) if ("port" in content) delete parts[id];
      Object.assign(parts, this.ports.parts(secrets));
      for (const id of without) delete parts[id];
      const server = this.#compiler.server(document, secrets);
      return assemble(document, { layout: this.#parts.layout, version, secrets, tls: this.tls, server, parts });
    };
    await this.reloader.reload(cause, build, this.#wanted.compiledSecrets, Object.keys(document.parts ?? {}));
    this.#compiler.forgetAllBut(this.reloader.loaded?.parts ?? {});
    return hosts;
  }
}
