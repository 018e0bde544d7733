import type { Ingress, ObjectKey, Service } from "../../kube/objects.ts";
import type { Holding, HostRecord } from "../../model/owners.ts";
import { wildcardOf } from "../../options/addresses.ts";
import type { Options } from "../../options/options.ts";
import { attachRoutes, olderRoute } from "../../translate/gateway/attach.ts";
import type { Frame } from "../../translate/gateway/frame.ts";
import { type GatewayInputs, NO_GATEWAY_OBJECTS, type RouteObjects } from "../../translate/gateway/inputs.ts";
import { operatorsBackend } from "../../translate/ingress/default-backend.ts";
import { parseIngresses } from "../../translate/ingress/parse.ts";
import { type Selection, type ServedIngress, select } from "../../translate/ingress/selection.ts";
import { type Admission, admit } from "../budget/admit.ts";
import type { Ledger, LedgerEntry } from "../budget/ledger.ts";
import { frameDigest, linksOfRoute, tablesAbove } from "./gateway-links.ts";
import type { Index, IndexEntry } from "./index-entry.ts";
import {
  CLUSTER,
  countOf,
  FRAME,
  indexKey,
  isKind,
  isServedKind,
  linkedTo,
  nameIn,
  namesOf,
  objectsOf,
} from "./index-entry.ts";
import { addressesOf, linksOf } from "./links.ts";

/** Where a partial build reads. Each method returns those of the keys that exist. */
export interface Sources {
  options: Options;
  selection: Selection;
  /** With more keys than this, it is cheaper to list everything. */
  limit: number;
  index(keys: string[]): Promise<Index>;
  ledger(keys: string[]): Promise<Ledger>;
  holdings(names: string[]): Promise<HostRecord>;
  /** With the ConfigMaps that they name. */
  ingresses(keys: ObjectKey[]): Promise<Ingress[]>;
  services(keys: ObjectKey[]): Promise<Service[]>;
  /** By their keys in the index. */
  routes(keys: string[]): Promise<RouteObjects>;
  /** Undefined if Gateway API is switched off. */
  frame(): Promise<Frame | undefined>;
}

/**
 * The part of a cluster that one build reads. With each Ingress it has its hosts and Services, and with each host its
 * wildcard and all the Ingresses and routes that serve it. With each route it has the frame, and its tables with all that
 * is in and above them. So every host and table in it comes out as it would in a build of everything.
 */
export class Scope {
  readonly keys = new Set<string>();
  readonly index = new Map<string, IndexEntry>();
  readonly holdings = new Map<string, Holding>();
  /** What the budgets make of the Ingresses that have been read. */
  admission: Admission = { served: [], changes: new Map(), needsWhole: [] };
  /** By key in the index. */
  readonly services = new Map<string, Service>();
  /** By key in the index: the resourceVersion of each Ingress that was found. */
  readonly versions = new Map<string, string | undefined>();
  readonly #selected: ServedIngress[] = [];
  #gateway: GatewayInputs | undefined;
  readonly #ledger = new Map<string, LedgerEntry>();
  readonly #sources: Sources;

  constructor(sources: Sources) {
    this.#sources = sources;
  }

  /** The frame was read, and is not the one that the index was made with. */
  get hasNewFrame(): boolean {
    return this.#gateway !== undefined && frameDigest(this.#gateway.frame) !== this.index.get(FRAME)?.digest;
  }

  /** Reads these keys, and all that they need. Returns false if that is too much. */
  async add(keys: Iterable<string>): Promise<boolean> {
    for (let wanted: Set<string> | undefined = new Set(keys); wanted; wanted = this.#needs()) {
      // An Ingress is admitted against its namespace's total, so the two are read together.
      const served = [...objectsOf("ingress", wanted), ...objectsOf("route", wanted)];
      for (const { namespace } of served) wanted.add(indexKey("namespace", namespace));
      if (wanted.values().some((key) => isKind("route", key) || isKind("table", key))) wanted.add(FRAME);
      const fresh = [...wanted.difference(this.keys)];
      if (fresh.length === 0) return true;
      if (this.keys.size + fresh.length > this.#sources.limit) break;
      await this.#read(fresh);
    }
    return false;
  }

  async #read(keys: string[]): Promise<void> {
    const sources = this.#sources;
    const [index, ledger, holdings, ingresses, services] = await Promise.all([
      sources.index(keys),
      sources.ledger([...keys.filter(isServedKind).map(nameIn), ...namesOf("namespace", keys)].filter(Boolean)),
      sources.holdings(namesOf("host", keys)),
      sources.ingresses(objectsOf("ingress", keys)),
      sources.services(objectsOf("service", keys)),
      this.#readRoutes(keys),
    ]);
    for (const key of keys) this.keys.add(key);
    for (const [key, entry] of index) this.index.set(key, entry);
    for (const [name, holding] of holdings) this.holdings.set(name, holding);
    for (const service of services) this.services.set(indexKey("service", service.metadata), service);
    for (const [key, entry] of ledger) this.#ledger.set(key, entry);
    for (const { metadata } of ingresses) this.versions.set(indexKey("ingress", metadata), metadata.resourceVersion);
    this.#selected.push(...select(sources.selection, ingresses));
    this.admission = admit(
      this.#selected,
      sources.options,
      { ledger: this.#ledger, isWhole: () => false },
      this.#gateway,
    );
  }

  async #readRoutes(keys: string[]): Promise<void> {
    const sources = this.#sources;
    const [read, frame] = await Promise.all([
      sources.routes(keys.filter((key) => isKind("route", key))),
      keys.includes(FRAME) ? sources.frame() : this.#gateway?.frame,
    ]);
    if (!frame) return;
    const { found: earlier = NO_GATEWAY_OBJECTS, routes = [] } = this.#gateway ?? {};
    const found = {
      httpRoutes: [...earlier.httpRoutes, ...read.httpRoutes],
      grpcRoutes: [...earlier.grpcRoutes, ...read.grpcRoutes],
    };
    this.#gateway = {
      frame,
      found,
      routes: [...routes, ...attachRoutes(read, frame, sources.options)].sort(olderRoute),
    };
  }

  /** All that the keys so far refer to, or did when they were indexed. Undefined if a host has too many Ingresses. */
  #needs(): Set<string> | undefined {
    const { options } = this.#sources;
    const needed: string[][] = [];
    for (const entry of this.index.values()) {
      const servers = linkedTo(entry, "serves");
      if (!servers) return undefined;
      needed.push(servers, entry.chosen ? [entry.chosen] : [], ...Object.values(entry.links ?? {}));
    }
    const lastResort = operatorsBackend(options, [...this.services.values()]);
    for (const parsed of [...parseIngresses(this.admission.served, options), ...(lastResort ? [lastResort] : [])]) {
      needed.push(...Object.values(linksOf(parsed, this.services)));
    }
    const { gateway } = this.admission;
    if (gateway) {
      needed.push(...gateway.routes.flatMap((route) => Object.values(linksOfRoute(route))));
      needed.push(gateway.routes.flatMap(({ parents }) => parents.map((it) => indexKey("gateway", it.gateway.object))));
      needed.push([...this.keys].flatMap((key) => (isKind("table", key) ? tablesAbove(key, gateway.frame) : [])));
    }
    needed.push(namesOf("host", this.keys).map((host) => indexKey("host", wildcardOf(host) ?? host)));
    if (countOf(this.index.get(CLUSTER), "addresses") > 0) {
      needed.push([...this.services.values()].flatMap(addressesOf).map((address) => indexKey("address", address)));
    }
    return new Set(needed.flat());
  }
}
