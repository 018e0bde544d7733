// A ConfigMap holds a map's root as JSON in `data`, under a key that ends in the collection's name and `.root`, such as
// `owners.root` or `previous.hosts.root`. Shards are collected unless such a key, or the history, leads to them.
import { messageOf } from "../kube/errors.ts";
import type { ConfigMap } from "../kube/objects.ts";
import { parseRoot, type Root } from "./tree.ts";

export function rootKey(collection: string): string {
  return `${collection}.root`;
}

/** The keys under which a ConfigMap holds roots, each with its collection's name. */
export function rootKeysIn(holder: ConfigMap | undefined): { key: string; collection: string }[] {
  const keys = Object.keys(holder?.data ?? {}).filter((key) => key.endsWith(rootKey("")));
  return keys.map((key) => ({ key, collection: String(key.split(".").at(-2)) }));
}

/** The root under `key`, or undefined if there is no such key. Throws if it is damaged. */
export function readRoot(holder: ConfigMap | undefined, key: string): Root | undefined {
  const text = holder?.data?.[key];
  try {
    return text === undefined ? undefined : parseRoot(JSON.parse(text));
  } catch (error) {
    throw new Error(`ConfigMap "${holder?.metadata.name}" cannot be read: ${key} is damaged (${messageOf(error)})`);
  }
}
