import { hash } from "node:crypto";
import { type KubeClient, namespaceScopes, type Scope } from "../../shared/kube/client.ts";
import { discover, type KindName } from "../../shared/kube/discovery.ts";
import { hasStatus, messageOf } from "../../shared/kube/errors.ts";
import { classOf } from "../../shared/kube/ingress-class.ts";
import { Known } from "../../shared/kube/known.ts";
import { CHALLENGES_NAME, OPTIONS_NAME, PROBE_NAME } from "../../shared/kube/names.ts";
import type { KubeObject, Resource } from "../../shared/kube/objects.ts";
import { configMaps, ingressClasses, ingresses, keyOf, services } from "../../shared/kube/objects.ts";
import { watch } from "../../shared/kube/watch.ts";
import { type ChangeDetail, EVENT_VERSION } from "../../shared/protocol/events.ts";
import { pause } from "../../shared/runtime/backoff.ts";
import { log } from "../../shared/runtime/log.ts";
import { retry } from "../../shared/runtime/retry.ts";
import { Backlog } from "./backlog.ts";
import type { Flags } from "./flags.ts";
import { type GatewayWatch, gatewayWatches } from "./gateway-watches.ts";
import type { Change } from "./lanes.ts";
import { metrics } from "./metrics.ts";
import type { Neighbours } from "./neighbours.ts";
import type { Relevance } from "./relevance.ts";

interface Forwarder {
  kube: KubeClient;
  ownNamespace: string;
  relevance: Relevance;
  neighbours: Neighbours;
  send(change: Change): void;
}

const PAGE_SIZE = 100;
const CLASS_DIGITS = 3;
const DISCOVERY_RETRY = { retries: Infinity, firstPauseMs: 250, longestPauseMs: 15_000 };

/** The watches of the kinds that every installation needs, of Gateway API's, and of the further kinds in `--kinds`. */
export function watchesFor(flags: Flags): KindWatch[] {
  const { namespace: own, watchNamespaces, configMapNamespaces, gatewayApi, kinds } = flags;
  const named = (name: string): Scope => ({ namespace: own, fieldSelector: `metadata.name=${name}` });
  return [
    ...namespaceScopes(watchNamespaces).map((namespace) => new KindWatch(ingresses, { namespace })),
    ...namespaceScopes(watchNamespaces, own).map((namespace) => new KindWatch(services, { namespace })),
    new KindWatch(ingressClasses, {}),
    ...[OPTIONS_NAME, PROBE_NAME, CHALLENGES_NAME].map((name) => new KindWatch(configMaps, named(name))),
    ...namespaceScopes(configMapNamespaces).map(
      (namespace) => new KindWatch(configMaps, { namespace, metadataOnly: true }),
    ),
    ...(gatewayApi ? gatewayWatches(flags) : []).map((it) => new KindWatch(it.resource, it.scope, it)),
    ...kinds.map(({ apiVersion, kind, ...scope }) => new KindWatch({ apiVersion, kind }, scope)),
  ];
}

/** Watches one kind in one scope, and passes each change on. */
class KindWatch {
  readonly target: Resource | KindName;
  /** True until the first list of a standard kind. No other holds up readiness: its CRD may be missing. */
  blocksReadiness: boolean;
  readonly #scope: Scope;
  readonly #labels: { kind: string; scope: string };
  readonly #gateway: GatewayWatch | undefined;
  /** Each object's note is its fingerprint. */
  #known = new Known();
  /** What the first listing finds, or a later one of Ingresses. It is sent as a whole, in as few events as will hold it. */
  #listing: Backlog | undefined;

  constructor(target: Resource | KindName, scope: Scope, gateway?: GatewayWatch) {
    this.target = target;
    this.blocksReadiness = "plural" in target && !gateway;
    this.#gateway = gateway;
    this.#scope = scope;
    const selectors = [scope.namespace, scope.fieldSelector, scope.labelSelector].filter(Boolean);
    this.#labels = { kind: `${target.apiVersion}/${target.kind}`, scope: selectors.join(" ") };
    metrics.watchFailures.inc(this.#labels, 0);
  }

  /** The watch of all ConfigMaps. It gets no content, and passes on and remembers only those that something names. */
  get isSelective(): boolean {
    return this.#scope.metadataOnly === true;
  }

  /** The watch has caught up when a list of the same kind and scope gives the same digest. */
  get cursor(): object {
    const { apiVersion, kind } = this.target;
    const versions = Array.from(this.#known.keys(), (key) => ({ resourceVersion: this.#known.resourceVersionOf(key) }));
    return { apiVersion, kind, scope: this.#scope, digest: digestOfVersions(versions) };
  }

  /** Runs until the client's signal aborts. A further kind is looked up again whenever its CRD has been removed. */
  async run(to: Forwarder): Promise<void> {
    if ("plural" in this.target) return this.#forward(to, this.target);
    const { signal } = to.kube;
    const when = (error: unknown): boolean => {
      this.#reportFailure(error);
      return true;
    };
    const discoverAndForward = async (): Promise<void> => this.#forward(to, await discover(to.kube, this.target));
    for (; !signal?.aborted; await pause(2 * DISCOVERY_RETRY.firstPauseMs, signal)) {
      // `retry` rejects only when the signal aborts.
      await retry(discoverAndForward, { ...DISCOVERY_RETRY, signal, when }).catch(() => {});
      this.#known = new Known();
    }
  }

  async #forward(to: Forwarder, resource: Resource): Promise<void> {
    this.#listing = new Backlog();
    for await (const event of watch(to.kube, resource, { ...this.#scope, pageSize: PAGE_SIZE }, this.#known)) {
      if (event.type === "synced") {
        for (const detail of this.#listing?.take() ?? []) to.send({ detail, isNew: true, isIdle: false });
        this.#listing = undefined;
        metrics.watchUp.set(this.#labels, 1);
        this.blocksReadiness = false;
      } else if (event.type === "failed") {
        if (!("plural" in this.target) && hasStatus(event.error, 404)) return;
        this.#reportFailure(event.error);
      } else this.#take(to, resource, event.object, event.type === "deleted");
    }
  }

  #take(to: Forwarder, resource: Resource, object: KubeObject, deleted: boolean): void {
    if (this.isSelective && !to.relevance.isNamedConfigMap(object.metadata)) this.#known.forget(keyOf(object.metadata));
    else {
      const change = this.#changeOf(to, resource, object, deleted);
      if (change) this.#pass(to, change, object);
    }
  }

  #pass({ send, neighbours }: Forwarder, change: Change, object: KubeObject): void {
    let { detail } = change;
    if (this.target === ingresses) {
      // Only the items of a list have no kind. Their order is not that of time, so none may go ahead of the others.
      if (!object.kind) this.#listing ??= new Backlog();
      if (this.blocksReadiness) neighbours.listed(object);
      else if (!detail.statusOnly && !change.isIdle) detail = withNeighbours(detail, object, neighbours);
    }
    if (this.#listing) this.#listing.add(detail);
    else send({ ...change, detail });
  }

  /** Undefined if the change is not worth an event. */
  #changeOf(to: Forwarder, resource: Resource, object: KubeObject, deleted: boolean): Change | undefined {
    const { ownNamespace, relevance } = to;
    const { namespace, name, resourceVersion = "" } = object.metadata;
    const key = keyOf(object.metadata);
    const essence = this.#gateway?.essence;
    const [before, after] = [this.#known.noteOf(key), essence ? digestOf(essence(object)) : fingerprintOf(object)];
    if (!deleted) this.#known.setNote(key, after);
    if (essence && !deleted && after === (before ?? digestOf(undefined))) return undefined;
    const statusOnly = before === after && !this.isSelective && !essence;
    const isForGateways = this.#gateway || ("plural" in this.target && relevance.isNamedByGateways(resource, object));
    const mayHaveMoved = before !== undefined && before.slice(0, CLASS_DIGITS) !== after.slice(0, CLASS_DIGITS);
    const detail: Change["detail"] = {
      version: EVENT_VERSION,
      apiVersion: resource.apiVersion,
      kind: resource.kind,
      statusOnly,
      ownNamespace: namespace === ownNamespace,
      ...(isForGateways && { gatewayApi: true }),
      objects: [{ namespace, name, resourceVersion, deleted: deleted || undefined }],
    };
    // A further kind was asked for by name, so none of its changes is idle, even if it is also a standard kind.
    const isIdle =
      "plural" in this.target && !this.isSelective && relevance.isIdle(resource, object, { statusOnly, mayHaveMoved });
    return { detail, isNew: !deleted && before === undefined, isIdle };
  }

  #reportFailure(error: unknown): void {
    // A cluster need not have all of Gateway API's CRDs. The watch keeps asking, and so finds one that comes later.
    if (this.#gateway && hasStatus(error, 404)) {
      metrics.watchUp.remove(this.#labels);
      return;
    }
    log("WARN", `Cannot watch ${this.target.kind}, and will try again: ${messageOf(error)}`, this.#labels);
    metrics.watchFailures.inc(this.#labels);
    metrics.watchUp.set(this.#labels, 0);
  }
}

function withNeighbours(detail: ChangeDetail, ingress: KubeObject, neighbours: Neighbours): ChangeDetail {
  const [object] = detail.objects;
  const others = object && neighbours.changed(object, ingress, performance.now());
  return others ? { ...detail, objects: [object, ...others] } : { ...detail, overflow: true };
}

/** Changes whenever one of the objects is created, edited or deleted. */
export function digestOfVersions(objects: { resourceVersion?: string }[]): string {
  const versions = objects.map(({ resourceVersion }) => resourceVersion);
  return hash("sha256", versions.sort().join());
}

/** A hash of the Ingress class, followed by one of all but the status. */
function fingerprintOf(object: KubeObject): string {
  const { uid, labels, annotations, finalizers, ownerReferences, deletionTimestamp } = object.metadata;
  const metadata = [uid, labels, annotations, finalizers, ownerReferences, deletionTimestamp];
  // The items of a list carry no apiVersion or kind, and those of a watch do.
  const content = { ...object, apiVersion: undefined, kind: undefined, status: undefined, metadata };
  return digestOf(classOf(object), CLASS_DIGITS) + digestOf(content);
}

function digestOf(value: unknown, digits = 9): string {
  return hash("sha256", JSON.stringify(value ?? null), "base64").slice(0, digits);
}
