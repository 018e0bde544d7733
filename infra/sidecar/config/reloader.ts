import { messageOf } from "../../../shared/kube/errors.ts";
import type { ObjectKey } from "../../../shared/kube/objects.ts";
import { log } from "../../../shared/runtime/log.ts";
import { Refusal } from "../caddy/admin.ts";
import type { Caddy, Stamp } from "../caddy/caddy.ts";
import { type CaddyVersion, versionOf } from "../caddy/versions.ts";
import { culpritsAmong, type Quarantine } from "../secrets/quarantine.ts";
import type { SecretSource } from "../secrets/secret.ts";
import type { Assembly, Contents } from "./assemble.ts";
import type { FilledParts } from "./compiler.ts";

/** Builds the config for one reload. It is called again, with less, to find out what Caddy refuses. */
export type Build = (version: CaddyVersion, secrets: SecretSource, without: ReadonlySet<string>) => Assembly;

/** Knows what Caddy has compiled, and reloads it. */
export class Reloader {
  /** Absent while Caddy runs no config from a sidecar. */
  loaded: Contents | undefined;
  /** The reloads of this worker, by cause. */
  readonly counts = new Map<string, number>();
  /** Caddy's reason for each part that it refuses. Loads go on without those, and their rows answer 503. */
  readonly refusedParts = new Map<string, string>();
  #loading: Contents | undefined;
  #stamp: Stamp | undefined;
  #version: CaddyVersion | undefined;
  /** It is odd during a reload, so that an answer from before or in one is not taken for news. */
  #phase = 0;
  readonly #caddy: Caddy;
  readonly #quarantine: Quarantine;

  constructor(caddy: Caddy, quarantine: Quarantine) {
    this.#caddy = caddy;
    this.#quarantine = quarantine;
  }

  get isBusy(): boolean {
    return this.#phase % 2 === 1;
  }

  /** Asks Caddy what it runs, and returns whether that is news. Throws while Caddy cannot be reached. */
  async observe(): Promise<boolean> {
    const phase = this.#phase;
    if (this.isBusy) return false;
    const stamp = await this.#caddy.stamp();
    if (phase !== this.#phase || stamp?.fingerprint === this.#stamp?.fingerprint) return false;
    this.#stamp = stamp;
    this.loaded = stamp && this.#caddy.contentsOf(stamp);
    return true;
  }

  /** The configs that may answer a request. During a reload, the old and the new one both do. */
  get running(): Contents[] {
    return [this.loaded, this.#loading].filter((contents) => contents !== undefined);
  }

  /** Whether every config that may answer a request has this. */
  has(isIn: (contents: Contents) => boolean): boolean {
    return this.loaded !== undefined && this.running.every(isIn);
  }

  /** The ids of the parts that Caddy lacks, or has with an older Secret. Those that it refuses are not tried again. */
  outdatedAmong(parts: FilledParts): string[] {
    const isLoaded = (id: string): boolean =>
      this.has((contents) => contents.parts[id]?.fingerprint === parts[id]?.fingerprint);
    return Object.keys(parts).filter((id) => !isLoaded(id) && !this.refusedParts.has(id));
  }

  /**
   * Returns once the old config has drained. `secretKeys` are the Secrets that go into the config. If Caddy refuses one
   * of the `essential` parts, the whole config is refused.
   */
  async reload(cause: string, build: Build, secretKeys: ObjectKey[], essential: string[]): Promise<void> {
    this.#phase++;
    try {
      // A Caddy with no config may be a new process, from another image.
      if (!this.loaded || !this.#version) this.#version = await versionOf(this.#caddy.admin);
      const version = this.#version;
      const assemble = (secrets = this.#quarantine.source, without: string[] = []): Assembly => {
        try {
          return build(version, secrets, new Set([...this.refusedParts.keys(), ...without]));
        } catch (error) {
          throw new Refusal(messageOf(error));
        }
      };
      await this.#load(cause, assemble()).catch(async (error: unknown) => {
        if (!(error instanceof Refusal && (await this.#isolate(assemble, secretKeys, essential)))) throw error;
        await this.#load(cause, assemble());
      });
      this.#quarantine.markAccepted(secretKeys);
    } finally {
      this.#phase++;
    }
  }

  async #load(cause: string, assembly: Assembly): Promise<void> {
    const started = performance.now();
    this.#loading = assembly.contents;
    try {
      this.#stamp = await this.#caddy.load(assembly, this.#stamp);
    } finally {
      this.#loading = undefined;
    }
    this.loaded = assembly.contents;
    this.counts.set(cause, (this.counts.get(cause) ?? 0) + 1);
    log("INFO", "Loaded", { cause, ms: Math.round(performance.now() - started) });
  }

  /** Finds the Secrets and the new parts that Caddy refuses, so that one tenant's do not keep out everyone's. */
  async #isolate(
    assemble: (secrets?: SecretSource, without?: string[]) => Assembly,
    keys: ObjectKey[],
    essential: string[],
  ): Promise<boolean> {
    const refusalOf = (secrets?: SecretSource, without?: string[]): Promise<string | undefined> =>
      this.#caddy.refusalOf(assemble(secrets, without));
    const fresh = Object.keys(assemble().contents.parts).filter(
      (id) => !this.loaded?.parts[id] && !essential.includes(id),
    );
    const only = (some: string[]): string[] => [...new Set(fresh).difference(new Set(some))];
    // Parts are tried with no Secret that is new, and then Secrets without the parts that were refused.
    const trusted = this.#quarantine.acceptedOnly;
    if (await refusalOf(trusted, fresh)) return false;
    const culprits = await culpritsAmong(fresh, async (some) => !(await refusalOf(trusted, only(some))));
    for (const id of culprits) this.refusedParts.set(id, (await refusalOf(trusted, only([id]))) ?? "");
    const foundSecrets = await this.#quarantine.isolate(keys, async (secrets) => !(await refusalOf(secrets)));
    return foundSecrets || culprits.length > 0;
  }
}
