import { isDeepStrictEqual } from "node:util";
import pMap from "p-map";
import type { KubeClient } from "../../../shared/kube/client.ts";
import { messageOf } from "../../../shared/kube/errors.ts";
import type { Problem } from "../../../shared/kube/problem.ts";
import type { ConfigDocument } from "../../../shared/protocol/document.ts";
import { shortDigest } from "../../../shared/protocol/published.ts";
import { log } from "../../../shared/runtime/log.ts";
import { Refusal } from "../caddy/admin.ts";
import type { Caddy, Stamp } from "../caddy/caddy.ts";
import { type CaddyVersion, versionOf } from "../caddy/versions.ts";
import type { Layout } from "../flags.ts";
import type { PodTable } from "../pods/pod-table.ts";
import { Quarantine } from "../secrets/quarantine.ts";
import type { SecretSource } from "../secrets/secret.ts";
import type { SecretStore } from "../secrets/store.ts";
import { tlsEntriesOf } from "../tls/format-1.ts";
import { HostTls, type TlsEntry } from "../tls/host-tls.ts";
import { type Assembly, assemble } from "./assemble.ts";
import { secretsOf } from "./context.ts";
import { type Candidate, type ConfigSource, type Published, refusedMessage } from "./source.ts";

export interface SidecarParts {
  layout: Layout;
  kube: KubeClient;
  source: ConfigSource;
  caddy: Caddy;
  secrets: SecretStore;
  pods: PodTable;
}

/** Keeps Caddy on the published config, or failing that on the last good one. */
export class Loader {
  /** What Caddy ran when it was last asked. */
  running: Stamp | undefined;
  /** The last config that Caddy accepted. */
  current: Candidate | undefined;
  published: Published = {};
  readonly tls: HostTls;
  problems: Problem[] = [];
  loads = 0;
  private version: CaddyVersion | undefined;
  private tlsEntries: Map<string, TlsEntry> | undefined;
  private retryDue = false;
  private readonly parts: SidecarParts;
  private readonly quarantine: Quarantine;

  constructor(parts: SidecarParts) {
    this.parts = parts;
    this.quarantine = new Quarantine(parts.secrets.get);
    this.tls = new HostTls(parts.layout, parts.secrets, this.quarantine.source);
  }

  get isCurrent(): boolean {
    return this.running !== undefined && this.running.digest === this.published.digest && !this.published.error;
  }

  /** Makes the next `sync` try a refused config again. The cause may be gone, as when a port was busy. */
  retryRefused(): void {
    this.retryDue = true;
  }

  async sync(): Promise<void> {
    this.running = await this.parts.caddy.stamp();
    await this.parts.secrets.refresh();
    await this.tls.refresh();
    const { published } = this.parts.source;
    this.published = published;
    if (published.candidate && (!published.error || this.retryDue || !this.running)) {
      const before = published.error;
      published.error = await this.activate(published.candidate);
      this.retryDue = false;
      if (!published.error) return;
      if (published.error !== before) log("ERROR", published.error);
    }
    for await (const candidate of this.fallbacks()) if (!(await this.activate(candidate))) return;
  }

  /** If only the sidecar restarted, Caddy may run a newer config than the fallbacks. It must not be rolled back. */
  private async *fallbacks(): AsyncGenerator<Candidate> {
    const { current, running } = this;
    if (current && (!running || running.digest === current.digest)) yield current;
    yield* this.parts.source.fallbacks(running?.digest);
  }

  /** Fetches what a config needs, and loads it. Returns the reason if it is refused. Throws if Caddy is unreachable. */
  private async activate(candidate: Candidate): Promise<string | undefined> {
    const { secrets, pods } = this.parts;
    const { document, packed } = candidate;
    await secrets.use("handlers", secretsOf(document));
    await this.setTls(document);
    await pods.add(document.backends);
    try {
      const assembly = await this.load(candidate);
      this.current = candidate;
      this.problems = [...this.tls.problems, ...assembly.problems];
    } catch (error) {
      if (error instanceof Refusal) return refusedMessage(packed, error);
      throw error;
    }
    await pods.keepOnly(document.backends);
    return undefined;
  }

  private async setTls(document: ConfigDocument): Promise<void> {
    const [before, entries] = [this.tlsEntries, tlsEntriesOf(document.tls)];
    await this.tls.configure(document.tls);
    const changed = [...entries].filter(([host, entry]) => !isDeepStrictEqual(entry, before?.get(host)));
    await pMap(changed, ([host, entry]) => this.tls.set(host, entry), { concurrency: 16 });
    for (const host of before?.keys() ?? []) if (!entries.has(host)) await this.tls.set(host, undefined);
    if (!before) this.tls.prune();
    this.tlsEntries = entries;
  }

  private async load({ document, packed }: Candidate): Promise<Assembly> {
    const { caddy, layout } = this.parts;
    // A Caddy with no config may be a new process, from another image.
    if (!this.running) this.version = undefined;
    this.version ??= await versionOf(caddy.admin);
    const inputs = { layout, version: this.version, tls: this.tls };
    const build = (secrets = this.quarantine.source): Assembly => {
      try {
        return assemble(document, { ...inputs, secrets });
      } catch (error) {
        throw new Refusal(messageOf(error));
      }
    };
    const keys = [...secretsOf(document), ...this.tls.compiledSecrets];
    const attempt = async (): Promise<Assembly> => {
      const [assembly, started] = [build(), performance.now()];
      const stamp = await caddy.load(assembly, packed.digest, this.running);
      if (stamp !== this.running) {
        this.loads++;
        log("INFO", "Loaded", { digest: shortDigest(packed.digest), ms: Math.round(performance.now() - started) });
      }
      this.running = stamp;
      this.quarantine.markAccepted(keys);
      return assembly;
    };
    const accepts = (secrets: SecretSource): Promise<boolean> => caddy.wouldAccept(build(secrets));
    return attempt().catch(async (error: unknown) => {
      if (error instanceof Refusal && (await this.quarantine.isolate(keys, accepts))) return attempt();
      throw error;
    });
  }
}
