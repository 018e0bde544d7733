import { LRUCache } from "lru-cache";

const known = new LRUCache<string, object>({ max: 500 });

/** Returns an equal value that was seen before, if there is one. Thousands of Services have the same list of ports. */
export function interned<T extends object>(value: T): T {
  const key = JSON.stringify(value);
  if (!known.has(key)) known.set(key, value);
  return known.get(key) as T;
}
