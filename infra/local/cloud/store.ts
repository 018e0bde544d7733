import { readJson, writeJson } from "../files.ts";

/** A map that is written to a file on each change. */
export class Store<T> {
  readonly #file: string;
  readonly #entries: Map<string, T>;

  constructor(file: string) {
    this.#file = file;
    this.#entries = new Map(readJson<{ entries: [string, T][] }>(file)?.entries);
  }

  get(key: string): T | undefined {
    return this.#entries.get(key);
  }

  values(): T[] {
    return [...this.#entries.values()];
  }

  /** `undefined` removes the entry. */
  set(key: string, value: T | undefined): void {
    if (value === undefined) this.#entries.delete(key);
    else this.#entries.set(key, value);
    writeJson(this.#file, { version: 1, entries: [...this.#entries] });
  }
}
