import { hash } from "node:crypto";
import { keyOf, type ObjectKey } from "../../../shared/kube/objects.ts";
import type { Layout } from "../flags.ts";
import { type HeldSecret, SecretFault } from "../secrets/secret.ts";
import type { SecretStore } from "../secrets/store.ts";
import { TRIAL_DOMAIN } from "./certificate-server.ts";
import { handshake, type Outcome } from "./handshake.ts";
import { FOLDERS, type KeyFiles, pairFile, type StoredPair, type Verdict } from "./key-files.ts";
import { keyPairOf } from "./pem.ts";

/** What a Secret holds now. */
export interface Candidate {
  key: ObjectKey;
  pair: StoredPair;
  verdict: Verdict;
}

const NO_DATA = {};
const TRIAL_MS = 2000;
const AGAIN_MS = 1000;

/** Turns the Secrets that hold certificates into files, and keeps no key or chain on the heap. */
export class KeyPairs {
  readonly #layout: Layout;
  readonly #files: KeyFiles;
  readonly #store: SecretStore;
  readonly #keys = new Map<string, ObjectKey[]>();
  /** The latest of each Secret, by `namespace/name`. */
  readonly #candidates = new Map<string, Candidate>();
  readonly #untried = new Set<Candidate>();
  /** Those that got their verdict after their owners had seen them. */
  #judged: Candidate[] = [];
  #caddyAnswers = false;
  #wake = (): void => {};
  #trying: Promise<void> | undefined;

  constructor(layout: Layout, files: KeyFiles, secrets: SecretStore) {
    this.#layout = layout;
    this.#files = files;
    this.#store = secrets.derive((key, secret) => this.#file(key, secret));
  }

  async use(owner: string, keys: ObjectKey[]): Promise<void> {
    const before = this.#keys.get(owner) ?? [];
    if (keys.length > 0) this.#keys.set(owner, keys);
    else this.#keys.delete(owner);
    await this.#store.use(owner, keys);
    for (const one of [...before, ...keys]) if (this.#store.ownersOf(one).length === 0) this.#replace(one, undefined);
  }

  get(key: ObjectKey): Candidate | SecretFault {
    return this.#candidates.get(keyOf(key)) ?? new SecretFault(this.#store.get(key).fault ?? "cannot be used");
  }

  /** Fetches the Secrets that have changed. Returns their owners, and the owners of pairs that have got a verdict. */
  async refresh(): Promise<Set<string>> {
    const owners = await this.#store.refresh();
    for (const { key } of this.#judged) for (const owner of this.#store.ownersOf(key)) owners.add(owner);
    this.#judged = [];
    return owners;
  }

  /** Tries the untried pairs, one at a time. It calls `wake` when `refresh`, or a further call of this, is due. */
  tryAll(wake: () => void): Promise<void> {
    this.#caddyAnswers = true;
    this.#wake = wake;
    const run = async (): Promise<void> => {
      for (const candidate of this.#untried) {
        await this.#try(candidate);
        if (candidate.verdict !== "untried") this.#judged.push(candidate);
        if (candidate.verdict === "refused") wake();
        if (!this.#caddyAnswers) break;
      }
      if (this.#judged.length > 0) wake();
    };
    this.#trying ??= run().finally(() => {
      this.#trying = undefined;
    });
    return this.#trying;
  }

  /** Removes the files that an earlier worker left. */
  prune(): void {
    const held = new Set(this.#candidates.values().map(({ pair }) => pair.id));
    for (const id of this.#files.list(FOLDERS.pairs)) if (!held.has(id)) this.#files.remove(pairFile(id));
  }

  async #file(key: ObjectKey, secret: HeldSecret): Promise<HeldSecret> {
    const candidate = this.#candidateOf(key, secret);
    if (candidate instanceof SecretFault) {
      this.#replace(key, undefined);
      return secret.fault ? secret : { version: secret.version, data: NO_DATA, fault: candidate.message };
    }
    if (candidate.verdict === "untried" && this.#caddyAnswers) await this.#try(candidate);
    this.#replace(key, candidate);
    if (this.#store.ownersOf(key).length === 0) this.#replace(key, undefined);
    return { version: secret.version, data: NO_DATA };
  }

  /** Parses the Secret, unless it has a file already. */
  #candidateOf(key: ObjectKey, secret: HeldSecret): Candidate | SecretFault {
    const content = JSON.stringify([keyOf(key), secret.data["tls.crt"], secret.data["tls.key"]]);
    const id = hash("sha256", content).slice(0, 32);
    const held = this.#candidates.get(keyOf(key));
    if (held?.pair.id === id) return held;
    const found = this.#files.readPair(pairFile(id))?.pair;
    if (found) return { key, pair: found, verdict: this.#files.verdictOf(pairFile(id)) };
    const parsed = keyPairOf(secret);
    if (parsed instanceof SecretFault) return parsed;
    // The copy frees the long texts that the leaf's names are slices of.
    const pair = structuredClone({ ...parsed.leaf, id, secret: keyOf(key) });
    this.#files.writePair(pairFile(id), pair, parsed.certificate + parsed.key);
    return { key, pair, verdict: "untried" };
  }

  #replace(key: ObjectKey, candidate: Candidate | undefined): void {
    const before = this.#candidates.get(keyOf(key));
    if (before && before.pair.id !== candidate?.pair.id) this.#files.remove(pairFile(before.pair.id));
    if (before && before !== candidate) this.#untried.delete(before);
    if (candidate) this.#candidates.set(keyOf(key), candidate);
    else this.#candidates.delete(keyOf(key));
    if (candidate?.verdict === "untried") this.#untried.add(candidate);
  }

  async #try(candidate: Candidate): Promise<void> {
    const { id, hash } = candidate.pair;
    const ask = (name: string): Promise<Outcome> => handshake(this.#layout, `${name}.${TRIAL_DOMAIN}`, TRIAL_MS);
    const outcome = await ask(id);
    if (typeof outcome === "object" && outcome.hash === hash) candidate.verdict = "accepted";
    // The control, which gets the self-signed certificate, shows that the fault is the pair's.
    else if (outcome === "refused" && typeof (await ask("control")) === "object" && (await ask(id)) === "refused")
      candidate.verdict = "refused";
    const waited = this.#untried.delete(candidate);
    if (candidate.verdict !== "untried") return this.#files.judge(pairFile(id), candidate.verdict);
    // It goes to the back of the queue, unless its Secret has changed meanwhile.
    if (waited) this.#untried.add(candidate);
    if (!this.#files.has(pairFile(id))) return;
    if (this.#caddyAnswers) setTimeout(this.#wake, AGAIN_MS).unref();
    this.#caddyAnswers = false;
  }
}
