import { hasStatus } from "../../../shared/kube/errors.ts";
import { SERVICE_LABEL } from "../../../shared/kube/names.ts";
import { type EndpointSlice, type KubeObject, keyOf, type Service } from "../../../shared/kube/objects.ts";
import type { WatchEvent } from "../../../shared/kube/watch.ts";
import type { Observed } from "./destination.ts";
import { compactSlice, type Slice } from "./endpoints.ts";
import { compactService, type LiveService } from "./services.ts";

export type Watched = "services" | "slices";
export type WatchNews = Extract<WatchEvent<never>, { type: "synced" | "failed" }>;

/** How long a listing stays in use while its watch fails. Meanwhile its addresses may be given to others. */
const OUTAGE_LIMIT_MS = 30_000;

/** The Services and their EndpointSlices, as the watches have seen them. A Service is named by `namespace/name`. */
export class ClusterView {
  readonly #services = new Map<string, LiveService>();
  readonly #slices = new Map<string, (Slice & { key: string })[]>();
  readonly #serviceOfSlice = new Map<string, string>();
  /** The watches with a current listing, as `KIND/NAMESPACE`. The namespace "" stands for all. */
  readonly #current = new Set<string>();
  readonly #failingSince = new Map<string, number>();
  readonly #changed: (service: string) => void;

  constructor(changed: (service: string) => void) {
    this.#changed = changed;
  }

  observe(namespace: string, name: string): Observed {
    const key = keyOf({ namespace, name });
    const knows = (kind: Watched): boolean =>
      this.#current.has(`${kind}/`) || this.#current.has(`${kind}/${namespace}`);
    return {
      service: knows("services") ? (this.#services.get(key) ?? "deleted") : "unknown",
      slices: knows("slices") ? (this.#slices.get(key) ?? []) : undefined,
    };
  }

  putService(service: Service): void {
    const key = keyOf(service.metadata);
    this.#services.set(key, compactService(service));
    this.#changed(key);
  }

  deleteService({ metadata }: KubeObject): void {
    this.#services.delete(keyOf(metadata));
    this.#changed(keyOf(metadata));
  }

  putSlice(slice: EndpointSlice): void {
    const { namespace, labels } = slice.metadata;
    const [key, service] = [keyOf(slice.metadata), `${namespace}/${labels?.[SERVICE_LABEL]}`];
    if (this.#serviceOfSlice.get(key) !== service) this.deleteSlice(slice);
    this.#serviceOfSlice.set(key, service);
    this.#slices.set(service, this.#slicesBut(key, service).concat(Object.assign(compactSlice(slice), { key })));
    this.#changed(service);
  }

  deleteSlice({ metadata }: KubeObject): void {
    const key = keyOf(metadata);
    const service = this.#serviceOfSlice.get(key);
    if (!service) return;
    this.#serviceOfSlice.delete(key);
    const others = this.#slicesBut(key, service);
    if (others.length > 0) this.#slices.set(service, others);
    else this.#slices.delete(service);
    this.#changed(service);
  }

  /**
   * Returns whether the watch's objects have just become known, or unknown. They become unknown at once if the API
   * server refuses the watch. Other failures get a grace period, because withdrawing pods ends affinity and balancing.
   */
  watched(kind: Watched, namespace: string | undefined, event: WatchNews, now: number): boolean {
    const watch = `${kind}/${namespace ?? ""}`;
    if (event.type === "synced") {
      const isNew = !this.#current.has(watch);
      this.#failingSince.delete(watch);
      this.#current.add(watch);
      return isNew;
    }
    const since = this.#failingSince.get(watch) ?? now;
    this.#failingSince.set(watch, since);
    return (hasStatus(event.error, 401, 403) || now - since >= OUTAGE_LIMIT_MS) && this.#current.delete(watch);
  }

  #slicesBut(key: string, service: string): (Slice & { key: string })[] {
    return this.#slices.get(service)?.filter((slice) => slice.key !== key) ?? [];
  }
}
