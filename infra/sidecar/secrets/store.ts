import pMap from "p-map";
import { messageOf } from "../../../shared/kube/errors.ts";
import { type KubeObject, keyOf, type ObjectKey, versionOf } from "../../../shared/kube/objects.ts";
import type { SecretReader } from "./reader.ts";
import { ABSENT, FORBIDDEN, type HeldSecret, type SecretSource, UNREADABLE } from "./secret.ts";

const CONCURRENCY = 16;
/**
 * The longest wait before a forbidden Secret is asked for again. No watch reports a change of RBAC. The first waits are
 * short, because an API server that has just started forbids everything for a moment.
 */
const FORBIDDEN_MS = 60_000;

interface Holding {
  key: ObjectKey;
  owners: string[];
  /** Absent until the first read has ended. */
  secret?: HeldSecret;
  reading?: Promise<void>;
}

/** Holds the Secrets that something uses. Of all others, the sidecar watches only the metadata. */
export class SecretStore {
  readonly #read: SecretReader;
  readonly #holdings = new Map<string, Holding>();
  readonly #byOwner = new Map<string, Holding[]>();
  readonly #outdated = new Set<Holding>();
  /** Why a Secret's last read failed. Nothing waits for it again: `retry` finds out when it can be read. */
  readonly #failed = new Map<Holding, string>();
  /** When a Secret was first and last found to be forbidden. */
  readonly #forbidden = new Map<Holding, { first: number; last: number }>();
  readonly #derived: SecretStore[] = [];

  constructor(read: SecretReader) {
    this.#read = read;
  }

  readonly get: SecretSource = (key) => this.#holdings.get(keyOf(key))?.secret ?? ABSENT;

  /** A further store, which holds only what `keep` makes of each Secret. This one watches and retries for it. */
  derive(keep: (key: ObjectKey, secret: HeldSecret) => Promise<HeldSecret>): SecretStore {
    const store = new SecretStore(async (key) => keep(key, await this.#read(key)));
    this.#derived.push(store);
    return store;
  }

  /**
   * Holds these Secrets for `owner`, in place of those that it had, and fetches the ones that are not held yet. An
   * empty list releases them all. A Secret that cannot be read is held with a fault.
   */
  async use(owner: string, keys: ObjectKey[]): Promise<void> {
    const before = new Set(this.#byOwner.get(owner));
    const now = new Set(keys.map((key) => this.#holdingOf(key)));
    for (const holding of now.difference(before)) {
      // `push` would give each of many thousand Secrets room for 17 owners.
      if (holding.owners.length === 0) holding.owners = [owner];
      else holding.owners.push(owner);
    }
    for (const holding of before.difference(now)) this.#release(holding, owner);
    if (now.size > 0) this.#byOwner.set(owner, [...now]);
    else this.#byOwner.delete(owner);
    const unread = [...now].filter(({ secret }) => !secret);
    await pMap(unread, (holding) => holding.reading ?? (holding.secret ? undefined : this.#fetch(holding)), {
      concurrency: CONCURRENCY,
    });
  }

  ownersOf(key: ObjectKey): readonly string[] {
    return this.#holdings.get(keyOf(key))?.owners ?? [];
  }

  /** Fetches the Secrets that have changed, and returns their owners. If a read fails, the held version stays. */
  async refresh(): Promise<Set<string>> {
    const owners = new Set<string>();
    const refresh = async (holding: Holding): Promise<void> => {
      const before = holding.secret;
      while (holding.reading) await holding.reading;
      await this.#fetch(holding);
      if (holding.secret !== before) for (const owner of holding.owners) owners.add(owner);
    };
    await pMap([...this.#outdated], refresh, { concurrency: CONCURRENCY });
    return owners;
  }

  /** Takes an event from the watch. Returns true if a Secret that is in use has changed, so that `refresh` is due. */
  markIfChanged(object: KubeObject, deleted: boolean): boolean {
    const holding = this.#holdings.get(keyOf(object.metadata));
    const changed = holding !== undefined && (deleted || holding.secret?.version !== versionOf(object.metadata));
    if (changed) this.#outdated.add(holding);
    return this.#derived.map((store) => store.markIfChanged(object, deleted)).includes(true) || changed;
  }

  /** Names the Secrets whose last read failed, with the first one's cause. */
  get failure(): string | undefined {
    const failed = [this, ...this.#derived].flatMap((store) => [...store.#failed]);
    const causes = new Map(failed.map(([{ key }, cause]) => [keyOf(key), cause]));
    const [name, ...others] = [...causes.keys()].sort();
    if (name === undefined) return undefined;
    const more = others.length > 0 ? ` and ${others.length} more` : "";
    return `Secret "${name}"${more} cannot be read: ${causes.get(name)}`;
  }

  /**
   * Tries the failed reads again, and returns whether `refresh` is due. It only marks the Secrets for that. If it
   * stored them itself, a slow answer could overwrite a newer version.
   */
  async retry(): Promise<boolean> {
    let due = false;
    for (const store of [this, ...this.#derived]) {
      const markIfReadable = async (holding: Holding): Promise<void> => {
        const secret = await this.#read(holding.key).catch(() => undefined);
        const refusals = store.#forbidden.get(holding);
        if (secret === FORBIDDEN && refusals) refusals.last = Date.now();
        const same = secret === FORBIDDEN && !store.#failed.has(holding);
        if (!secret || same || holding.owners.length === 0) return;
        store.#outdated.add(holding);
        due = true;
      };
      const forbidden = [...store.#forbidden].filter(
        ([, { first, last }]) => Date.now() - last >= Math.min(last - first, FORBIDDEN_MS),
      );
      const holdings = [...store.#failed.keys(), ...forbidden.map(([holding]) => holding)];
      await pMap(holdings, markIfReadable, { concurrency: CONCURRENCY });
    }
    return due;
  }

  #holdingOf(key: ObjectKey): Holding {
    const holding = this.#holdings.get(keyOf(key)) ?? { key, owners: [] };
    this.#holdings.set(keyOf(key), holding);
    return holding;
  }

  #release(holding: Holding, owner: string): void {
    holding.owners.splice(holding.owners.indexOf(owner), 1);
    if (holding.owners.length > 0) return;
    this.#holdings.delete(keyOf(holding.key));
    for (const marks of [this.#outdated, this.#failed, this.#forbidden]) marks.delete(holding);
  }

  #fetch(holding: Holding): Promise<void> {
    this.#outdated.delete(holding);
    const keep = (secret: HeldSecret): void => {
      holding.secret = secret;
      this.#failed.delete(holding);
      if (secret === FORBIDDEN && holding.owners.length > 0)
        this.#forbidden.set(holding, { first: Date.now(), last: Date.now() });
      else this.#forbidden.delete(holding);
    };
    const fail = (error: unknown): void => {
      holding.secret ??= UNREADABLE;
      if (holding.owners.length > 0) this.#failed.set(holding, messageOf(error));
    };
    holding.reading = this.#read(holding.key)
      .then(keep, fail)
      .finally(() => {
        holding.reading = undefined;
      });
    return holding.reading;
  }
}
