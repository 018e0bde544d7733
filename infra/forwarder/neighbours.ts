// A function reads only the Ingresses that an event names, and those that it has published on their hosts. Suppose that
// a user adds an Ingress that guards a path, and then deletes the one that guarded it so far. If the second event came
// first, or alone, the path would be served open. So an event also names the earlier changes on its hosts.
import { type Ingress, keyOf } from "../../shared/kube/objects.ts";
import { wildcardOf } from "../../shared/options/addresses.ts";
import type { ChangedObject } from "../../shared/protocol/events.ts";

/** By then a resync has published a change whose event was lost. */
const RECENT_MS = 180_000;
const MOST_RECENT = 5000;
/** With more neighbours than this, an event asks for a listing instead. */
export const MOST_NEIGHBOURS = 200;
const ANY_HOST = "*";

export class Neighbours {
  /** Each Ingress's hosts, joined by spaces. A change also concerns those that it removes. */
  readonly #hosts = new Map<string, string>();
  /** Oldest first. */
  readonly #recent = new Map<string, { object: ChangedObject; places: string[]; at: number }>();
  /** The keys of the recent changes: by host, and by `under WILDCARD`. */
  readonly #byPlace = new Map<string, Set<string>>();

  /** Notes an Ingress of the first listing, which is sent as a whole. */
  listed(ingress: Ingress): void {
    this.#hosts.set(keyOf(ingress.metadata), hostsOf(ingress).join(" "));
  }

  /** Returns the recent changes of other Ingresses that can get the same requests, or undefined if they are too many. */
  changed(object: ChangedObject, ingress: Ingress, now: number): ChangedObject[] | undefined {
    const key = keyOf(object);
    const hosts = [...new Set([...(this.#hosts.get(key)?.split(" ") ?? []), ...hostsOf(ingress)])].filter(Boolean);
    if (object.deleted) this.#hosts.delete(key);
    else this.listed(ingress);

    this.#forget(key);
    for (const [other, { at }] of this.#recent) {
      if (now - at < RECENT_MS && this.#recent.size < MOST_RECENT) break;
      this.#forget(other);
    }
    const above = hosts.map((host) => wildcardOf(host) ?? ANY_HOST);
    const groups = [...new Set([...hosts, ...above, ANY_HOST, ...hosts.map((host) => `under ${host}`)])].flatMap(
      (place) => this.#byPlace.get(place) ?? [],
    );
    const isCrowded = groups.some(({ size }) => size > MOST_NEIGHBOURS);
    const found = isCrowded ? [] : [...new Set(groups.flatMap((keys) => [...keys]))];

    // A function finds a deletion by itself, since it reads all that it has published on a host.
    if (!object.deleted) this.#remember(object, [...hosts, ...above.map((wildcard) => `under ${wildcard}`)], now);
    if (isCrowded || found.length > MOST_NEIGHBOURS) return undefined;
    return found.flatMap((other) => this.#recent.get(other)?.object ?? []);
  }

  #remember(object: ChangedObject, places: string[], at: number): void {
    const key = keyOf(object);
    this.#recent.set(key, { object, places, at });
    for (const place of places) this.#byPlace.set(place, (this.#byPlace.get(place) ?? new Set<string>()).add(key));
  }

  #forget(key: string): void {
    for (const place of this.#recent.get(key)?.places ?? []) {
      const keys = this.#byPlace.get(place);
      if (keys?.delete(key) && keys.size === 0) this.#byPlace.delete(place);
    }
    this.#recent.delete(key);
  }
}

function hostsOf({ spec }: Ingress): string[] {
  return spec?.rules?.map(({ host }) => host || ANY_HOST) ?? (spec ? [ANY_HOST] : []);
}
