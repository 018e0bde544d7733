import { ingresses, keyOf, services } from "../../shared/kube/objects.ts";
import type { ChangeDetail, ChangedObject } from "../../shared/protocol/events.ts";
import { metrics } from "./metrics.ts";

/** When more objects of a kind are waiting, their names are dropped, and one event says "look at all of them". */
export const PENDING_LIMIT = 10_000;
/** EventBridge bills each 64 KB of an event as one event. */
export const EVENT_LIMIT_BYTES = 60_000;

/** So many changes of these kinds make the functions list everything, and once is enough. */
const LISTED_KINDS = [ingresses.kind, services.kind];
const LISTED_LIMIT = 1000;

/** The changes that the bus has not accepted yet. Only the latest change of each object is kept. */
export class Backlog {
  #groups = new Map<string, { head: Omit<ChangeDetail, "objects">; objects: Map<string, ChangedObject> }>();

  get empty(): boolean {
    return this.#groups.size === 0;
  }

  get size(): number {
    return this.#groups.values().reduce((sum, { objects }) => sum + objects.size, 0);
  }

  /** `older` marks changes that come back from a failed send, which must not replace newer changes. */
  add({ objects, overflow, ...head }: ChangeDetail, older = false): void {
    const id = JSON.stringify([head.apiVersion, head.kind, head.statusOnly, head.ownNamespace, head.gatewayApi]);
    const group = this.#groups.get(id) ?? { head, objects: new Map<string, ChangedObject>() };
    this.#groups.set(id, group);
    if ("overflow" in group.head) return;
    for (const object of objects) {
      if (!older || !group.objects.has(keyOf(object))) group.objects.set(keyOf(object), object);
    }
    if (!overflow && group.objects.size <= PENDING_LIMIT) return;
    if (!overflow) metrics.overflows.inc();
    this.#groups.set(id, { head: { ...head, overflow: true }, objects: new Map() });
  }

  /** Empties the backlog into as few events as will hold it. */
  take(): ChangeDetail[] {
    const groups = [...this.#groups.values()];
    this.#groups.clear();
    return groups.flatMap(({ head, objects }) => {
      const isMany = LISTED_KINDS.includes(head.kind) && !head.statusOnly && objects.size > LISTED_LIMIT;
      // A listing does not tell users' reconcilers what was deleted.
      if (isMany && !objects.values().some(({ deleted }) => deleted)) return { ...head, overflow: true, objects: [] };
      return split(objects.values()).map((part) => ({ ...head, objects: part }));
    });
  }
}

function split(objects: Iterable<ChangedObject>): ChangedObject[][] {
  const parts: ChangedObject[][] = [[]];
  let bytes = 0;
  for (const object of objects) {
    const size = Buffer.byteLength(JSON.stringify(object)) + 1;
    if (bytes + size > EVENT_LIMIT_BYTES) {
      parts.push([]);
      bytes = 0;
    }
    parts.at(-1)?.push(object);
    bytes += size;
  }
  return parts;
}
