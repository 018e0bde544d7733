import type { KubeClient } from "../../../shared/kube/client.ts";
import { messageOf } from "../../../shared/kube/errors.ts";
import type { Problem } from "../../../shared/kube/problem.ts";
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
import { type Served, selfSignedFor } from "../tls/certificates.ts";
import { type KeyPair, keyPairOf } from "../tls/pem.ts";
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
  served: Served | undefined;
  problems: Problem[] = [];
  loads = 0;
  private version: CaddyVersion | undefined;
  private selfSigned: KeyPair | undefined;
  private retryDue = false;
  private readonly parts: SidecarParts;
  private readonly quarantine: Quarantine;

  constructor(parts: SidecarParts) {
    this.parts = parts;
    this.quarantine = new Quarantine(parts.secrets.get);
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
    this.served ??= await this.parts.caddy.served();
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
    const { layout, secrets, pods } = this.parts;
    const { document, packed } = candidate;
    const keys = secretsOf(document, layout);
    // Each key pair is parsed as it arrives. Parsing a thousand in one go would block the event loop.
    await secrets.fetch(keys, keyPairOf);
    await pods.add(document.backends);
    try {
      const assembly = await this.load(candidate);
      this.current = candidate;
      this.served = assembly.served;
      this.problems = assembly.problems;
    } catch (error) {
      if (error instanceof Refusal) return refusedMessage(packed, error);
      throw error;
    }
    secrets.keepOnly(keys);
    await pods.keepOnly(document.backends);
    return undefined;
  }

  private async load({ document, packed }: Candidate): Promise<Assembly> {
    const { caddy, layout } = this.parts;
    // A Caddy with no config may be a new process, from another image.
    if (!this.running) this.version = undefined;
    this.version ??= await versionOf(caddy.admin);
    this.selfSigned ??= await selfSignedFor(this.served);
    const inputs = { layout, version: this.version, selfSigned: this.selfSigned, served: this.served ?? new Map() };
    const build = (secrets = this.quarantine.source): Assembly => {
      try {
        return assemble(document, { ...inputs, secrets, now: Date.now() });
      } catch (error) {
        throw new Refusal(messageOf(error));
      }
    };
    const keys = secretsOf(document, layout);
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
