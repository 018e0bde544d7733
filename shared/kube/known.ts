import { hash } from "node:crypto";
import { type KubeObject, keyOf, versionOf } from "./objects.ts";

/**
 * The objects that a watch has yielded, with which a relist is compared. There can be a hundred thousand, so each is
 * one short string. `join` makes a flat one, where a template would keep all its pieces.
 */
export class Known {
  readonly #entries = new Map<string, string>();

  keys(): Iterable<string> {
    return this.#entries.keys();
  }

  resourceVersionOf(key: string): string {
    return this.#fields(key)[0] ?? "";
  }

  isCurrent(metadata: KubeObject["metadata"]): boolean {
    return this.#fields(keyOf(metadata))[1] === digestOf(metadata);
  }

  /** Keeps the object's note. */
  remember(metadata: KubeObject["metadata"]): void {
    const key = metadata.namespace ? [metadata.namespace, metadata.name].join("/") : metadata.name;
    this.#entries.set(key, [metadata.resourceVersion, digestOf(metadata), this.noteOf(key)].join(" "));
  }

  forget(key: string): void {
    this.#entries.delete(key);
  }

  /** A word that the watch's consumer keeps with an object, which saves it a map of its own. */
  noteOf(key: string): string | undefined {
    return this.#fields(key)[2] || undefined;
  }

  setNote(key: string, note: string): void {
    this.#entries.set(key, [...this.#fields(key).slice(0, 2), note].join(" "));
  }

  #fields(key: string): string[] {
    return this.#entries.get(key)?.split(" ") ?? [];
  }
}

function digestOf(metadata: KubeObject["metadata"]): string {
  return hash("sha256", versionOf(metadata), "base64").slice(0, 8);
}
