import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { KubeClient } from "../../../shared/kube/client.ts";
import { log } from "../../../shared/runtime/log.ts";
import { Refusal } from "../caddy/admin.ts";
import { Installer, type InstallerParts } from "./installer.ts";
import { type Candidate, type ConfigSource, type Published, refusedMessage } from "./source.ts";

export interface SidecarParts extends InstallerParts {
  kube: KubeClient;
  source: ConfigSource;
}

/** Keeps Caddy on the published config, or failing that on the last good one. */
export class Loader {
  readonly installer: Installer<Candidate>;
  published: Published = {};
  #retryDue = false;
  /** The digests of the last config that was served whole, and of the last that was begun. */
  #digests: { served?: string; begun?: string };
  /** A restarted worker learns them from this file. */
  readonly #digestFile: string;
  readonly #source: ConfigSource;

  /** `wake` asks for another `sync`. */
  constructor(parts: SidecarParts, wake: () => void) {
    this.installer = new Installer(parts, wake);
    this.#source = parts.source;
    this.#digestFile = join(parts.layout.runDirectory, "digest");
    const [served, begun] = readFileSync(this.#digestFile, { encoding: "utf8", flag: "a+" }).split(" ");
    this.#digests = { served: served?.replaceAll("-", ""), begun };
  }

  /** The digest of the last config that the pod served whole. Absent while Caddy has no config. */
  get digest(): string | undefined {
    return (this.installer.reloader.loaded && this.#digests.served) || undefined;
  }

  get isCurrent(): boolean {
    return this.digest !== undefined && this.digest === this.published.digest && !this.published.error;
  }

  /** Makes the next `sync` try a refused config again. The cause may be gone, as when a port was busy. */
  retryRefused(): void {
    this.#retryDue = true;
  }

  async sync(): Promise<void> {
    const { reloader } = this.installer;
    if (!reloader.loaded) await reloader.observe();
    const { published } = this.#source;
    this.published = published;
    if (published.candidate && (!published.error || this.#retryDue || !reloader.loaded)) {
      const before = published.error;
      published.error = await this.#activate(published.candidate);
      this.#retryDue = false;
      if (!published.error) return;
      if (published.error !== before) log("ERROR", published.error);
    }
    for await (const candidate of this.#fallbacks()) if (!(await this.#activate(candidate))) return;
  }

  /** If only the sidecar restarted, Caddy may serve a newer config than the fallbacks. It must not be rolled back. */
  async *#fallbacks(): AsyncGenerator<Candidate> {
    if (this.installer.accepted) yield this.installer.accepted;
    yield* this.#source.fallbacks(this.installer.reloader.loaded && this.#digests.begun);
  }

  /** Returns the reason if the config is refused. Throws if Caddy cannot be reached. */
  async #activate(candidate: Candidate): Promise<string | undefined> {
    try {
      await this.installer.install(candidate);
    } catch (error) {
      if (error instanceof Refusal) return refusedMessage(candidate, error);
      throw error;
    }
    const digests = { served: this.installer.installed?.digest ?? this.#digests.served, begun: candidate.digest };
    // The text always has the same length, so one write replaces all of it.
    const text = `${digests.served || "-".repeat(digests.begun.length)} ${digests.begun}`;
    if (!isDeepStrictEqual(digests, this.#digests)) writeFileSync(this.#digestFile, text, { flag: "r+" });
    this.#digests = digests;
    return undefined;
  }
}
