// How a listener's certificate is renewed without a reload.
//
// Caddy can take a certificate from a file, but asks for it by name alone, and does not say for which port. So every
// listener's certificate is in the config. Where no other port needs another for the same names, handshakes for those
// names read a file instead, and the usual ports are told to go on showing the self-signed one for them.
import { isIP } from "node:net";
import { keyOf, type ObjectKey } from "../../../shared/kube/objects.ts";
import { mostSpecific } from "../../../shared/model/listeners.ts";
import { wildcardOf } from "../../../shared/options/addresses.ts";
import type { ListenerEntry } from "../../../shared/protocol/ports.ts";
import { isOdd } from "../tls/cached-pairs.ts";
import type { HostTls } from "../tls/host-tls.ts";
import { isHostName } from "../tls/key-files.ts";
import type { Leaf } from "../tls/pem.ts";

/** The handshakes of one listener that read a file. */
export interface FromFile {
  podPort: number;
  secret: ObjectKey;
  /** Names, and wildcards of one label. */
  names: string[];
  /** Those that the usual ports must not show the certificate for. */
  hidden: string[];
}

/** The names for which a client of this listener could accept its certificate. Empty if a file cannot serve them all. */
export function namesOf(listener: ListenerEntry, leaf: Leaf, all: ListenerEntry[]): string[] {
  const { hostname } = listener;
  if (hostname && !hostname.startsWith("*")) return isOdd(hostname) || !isHostName(hostname) ? [] : [hostname];
  const own = leaf.names.filter((name) => mostSpecific(name, all, (one) => one.hostname) === listener);
  const isForAddress = leaf.cacheNames.some((name) => isIP(name));
  return isForAddress || own.some((name) => isOdd(name) || !isHostName(name)) ? [] : [...new Set(own)].sort();
}

/** Gives names to the listener that asks first. */
export class FileNames {
  readonly #tls: HostTls;
  readonly #only: Set<string> | undefined;
  /** By the wildcard that covers them. */
  readonly #holders = new Map<string, { name: string; podPort: number; secret: string }[]>();

  /** `inUse` are those of the configs that Caddy runs. Further names get a file only if a config `isToBeLoaded`. */
  constructor(tls: HostTls, inUse: FromFile[], isToBeLoaded: boolean) {
    this.#only = isToBeLoaded ? undefined : new Set(inUse.flatMap(({ names }) => names));
    this.#tls = tls;
    for (const one of inUse) this.#hold(one);
  }

  /** Undefined if some handshake would get the wrong certificate. */
  take(podPort: number, secret: ObjectKey, names: string[], hash: string): FromFile | undefined {
    if (names.length === 0 || names.some((name) => this.#only?.has(name) === false)) return undefined;
    const usual = names.map((name) => this.#tls.useOf(name, keyOf(secret)));
    const isTaken = usual.includes("other") || names.some((name) => this.#isHeld(name, podPort, keyOf(secret)));
    if (isTaken || !this.#tls.listenerFiles.place(names, secret, hash)) return undefined;
    const taken = { podPort, secret, names, hidden: names.filter((_, index) => usual[index] === "none") };
    this.#hold(taken);
    return taken;
  }

  #hold({ names, podPort, secret }: FromFile): void {
    for (const name of names) {
      const holders = this.#holders.get(groupOf(name)) ?? [];
      holders.push({ name, podPort, secret: keyOf(secret) });
      this.#holders.set(groupOf(name), holders);
    }
  }

  /** On one port, a name's own listener comes before its wildcard's, as its file does. */
  #isHeld(name: string, podPort: number, secret: string): boolean {
    const overlaps = (other: string): boolean => name.startsWith("*") || other.startsWith("*");
    const rivals = this.#holders.get(groupOf(name))?.filter((other) => other.secret !== secret) ?? [];
    return rivals.some((other) => other.name === name || (other.podPort !== podPort && overlaps(other.name)));
  }
}

function groupOf(name: string): string {
  return wildcardOf(name) ?? name;
}
