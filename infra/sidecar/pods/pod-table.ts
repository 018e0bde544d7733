import { hash } from "node:crypto";
import { setImmediate as nextTurn } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { PodBackend } from "../../../shared/protocol/document.ts";
import type { ServicePort } from "../../../shared/protocol/hosts.ts";
import { BACKEND_KEY, DIRECT_STATE, stateName } from "../../../shared/protocol/pods.ts";
import { ClusterView, type Watched, type WatchNews } from "./cluster-view.ts";
import { destinationOf, NOWHERE } from "./destination.ts";
import { Folders } from "./folders.ts";

interface Entry {
  key: string;
  backend: ServicePort;
  owners: number;
  /** The name of the file in the backend's folder, if there is one. The name lists the pods. */
  state?: string;
  pods?: string[];
  /** The pods' port, when there last were any. */
  port?: number;
}

/** Entries written before the event loop gets a turn. */
const BATCH = 50;

/** Keeps each backend's pods where Caddy looks for them: see `shared/protocol/pods.ts`. */
export class PodTable {
  /** The watches write to this. */
  readonly view = new ClusterView((service) => {
    for (const entry of this.#byService.get(service) ?? []) this.#refresh(entry);
  });
  readonly #folders: Folders;
  readonly #byKey = new Map<string, Entry>();
  readonly #byService = new Map<string, Entry[]>();
  readonly #byOwner = new Map<string, Entry[]>();
  /** Format 1's keys are addresses, which are no DNS labels. These are the addresses, by their labels. */
  readonly #addresses = new Map<string, string>();
  readonly #listeners: ((key: string) => void)[] = [];

  constructor(runDirectory: string) {
    this.#folders = new Folders(runDirectory);
  }

  /** Where the link `pods` leads. Whatever else is put here is withdrawn together with the pods. */
  get directory(): string {
    return this.#folders.directory;
  }

  /** Sets the backends that `owner` needs, by key. A backend stays while any owner needs it, so `{}` releases. */
  use(owner: string, backends: Record<string, ServicePort>): void {
    const invalid = Object.keys(backends).find((key) => !BACKEND_KEY.test(key));
    if (invalid !== undefined) throw new Error(`"${invalid}" is not a backend's key`);
    this.#replace(owner, backends);
  }

  /** See `stateName` and `DIRECT_STATE`. With no state, Caddy dials the backend's published address. */
  stateOf(key: string): string | undefined {
    return this.#byKey.get(key)?.state;
  }

  /** Calls `listener` after the state of a backend that was already in use has changed. */
  onChange(listener: (key: string) => void): void {
    this.#listeners.push(listener);
  }

  podsOf(label: string): string[] | undefined {
    const entry = this.#byKey.get(this.#addresses.get(label) ?? label);
    return entry && (entry.pods ?? []);
  }

  /** Lets Caddy read the table. Call it once the backends of the config that Caddy runs are in use. */
  offer(): void {
    this.#folders.offer();
  }

  withdraw(): void {
    this.#folders.withdraw();
  }

  /** Takes the news that a watch has listed its objects, or has failed. */
  async watched(kind: Watched, namespace: string | undefined, event: WatchNews, now = Date.now()): Promise<void> {
    if (this.view.watched(kind, namespace, event, now))
      await inBatches(this.#byKey.values(), (one) => this.#refresh(one));
  }

  /** Adds a format 1 document's backends, and offers the table. Call it before Caddy loads that document. */
  async add(backends: Record<string, PodBackend>): Promise<void> {
    await inBatches(Object.entries(backends), ([address, text]) => {
      const [namespace = "", service = "", portName = ""] = text.split(/[/:]/);
      const port = Number(address.slice(address.lastIndexOf(":") + 1));
      this.#addresses.set(labelOf(address), address);
      this.#replace(`format 1 ${address}`, {
        [address]: { namespace, service, port, portName, address, byName: true },
      });
    });
    this.offer();
  }

  /** Releases the other backends of format 1. Call it after Caddy has loaded the document, of whichever format. */
  async keepOnly(backends: Record<string, PodBackend>): Promise<void> {
    const gone = [...this.#addresses].filter(([, address]) => !Object.hasOwn(backends, address));
    await inBatches(gone, ([label, address]) => {
      this.#replace(`format 1 ${address}`, {});
      this.#addresses.delete(label);
    });
  }

  #replace(owner: string, backends: Record<string, ServicePort>): void {
    const before = this.#byOwner.get(owner) ?? [];
    const entries = Object.entries(backends).map(([key, backend]) => this.#acquire(key, backend));
    if (entries.length > 0) this.#byOwner.set(owner, entries);
    else this.#byOwner.delete(owner);
    for (const entry of before) this.#release(entry);
  }

  #acquire(key: string, backend: ServicePort): Entry {
    const known = this.#byKey.get(key);
    const entry = known ?? { key, backend, owners: 0, state: undefined, pods: undefined, port: undefined };
    entry.owners++;
    if (known && isDeepStrictEqual(known.backend, backend)) return known;
    if (known) {
      this.#unindex(known);
      this.#folders.setStale(key, false);
    }
    Object.assign(entry, { backend, port: undefined });
    this.#byKey.set(key, entry);
    this.#byService.set(serviceOf(entry), (this.#byService.get(serviceOf(entry)) ?? []).concat(entry));
    if (known) this.#refresh(entry);
    else this.#write(entry);
    return entry;
  }

  #release(entry: Entry): void {
    if (--entry.owners > 0) return;
    this.#unindex(entry);
    this.#byKey.delete(entry.key);
    this.#folders.setState(entry.key, entry.state, undefined);
    this.#folders.setStale(entry.key, false);
  }

  #unindex(entry: Entry): void {
    const others = this.#byService.get(serviceOf(entry))?.filter((other) => other !== entry) ?? [];
    if (others.length > 0) this.#byService.set(serviceOf(entry), others);
    else this.#byService.delete(serviceOf(entry));
  }

  #refresh(entry: Entry): void {
    if (this.#write(entry)) for (const listener of this.#listeners) listener(entry.key);
  }

  /** Returns whether the state changed. */
  #write(entry: Entry): boolean {
    const { key, backend, state: before } = entry;
    const observed = this.view.observe(backend.namespace, backend.service);
    // An address that was seen to be stale is not trusted again just because the watch is down.
    const staysStale = observed.service === "unknown" && this.#folders.isStale(key);
    const { pods, stale } = staysStale ? NOWHERE : destinationOf(backend, observed, entry.port);
    const state = pods ? stateName(labelOf(key), pods) : backend.direct && DIRECT_STATE;
    this.#folders.setStale(key, stale);
    if (state !== before) this.#folders.setState(key, before, state);
    Object.assign(entry, { state, pods: pods?.addresses, port: pods?.port || entry.port });
    return state !== before;
  }
}

function serviceOf({ backend }: Entry): string {
  return `${backend.namespace}/${backend.service}`;
}

/** The backend's name in the sidecar's DNS. */
function labelOf(key: string): string {
  return BACKEND_KEY.test(key) ? key : hash("sha256", key).slice(0, 16);
}

async function inBatches<T>(items: Iterable<T>, visit: (item: T) => void): Promise<void> {
  let count = 0;
  for (const item of items) {
    visit(item);
    if (++count % BATCH === 0) await nextTurn();
  }
}
