import pMap from "p-map";
import { type Cluster, readConfigMap } from "../../../shared/kube/cluster.ts";
import { hasStatus, messageOf } from "../../../shared/kube/errors.ts";
import { GATEWAYS_NAME } from "../../../shared/kube/names.ts";
import { configMaps, keyOf, type Service, services } from "../../../shared/kube/objects.ts";
import { fieldManagerOf } from "../plan.ts";
import type { ServiceWrite } from "./services.ts";
import type { StatusWrite } from "./statuses.ts";

const CONCURRENCY = 10;

export function describeStatusWrite({ resource, object }: StatusWrite): string {
  return `~ the status of ${resource.kind} ${keyOf(object.metadata)}`;
}

export function describeServiceWrite({ name, stored, wanted }: ServiceWrite): string {
  return `${stored ? (wanted ? "~" : "-") : "+"} Service ${name}`;
}

/** Writes Services and statuses over several passes. One failure stops no other write, and is not tried again. */
export class GatewayWriter {
  /** By the Service's name: why the API server refused it. */
  readonly refusals = new Map<string, string>();
  readonly #cluster: Cluster;
  readonly #changes = new Set<string>();
  readonly #failures: string[] = [];
  /** The writes that failed, or changed nothing. */
  readonly #futile = new Set<string>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  isWorthTrying(description: string): boolean {
    return !this.#futile.has(description);
  }

  /** Brings `stored` up to date with what it writes. */
  async writeServices(writes: ServiceWrite[], stored: Map<string, Service>): Promise<void> {
    await this.#each(writes, describeServiceWrite, async (write) => {
      try {
        const service = await this.#writeService(write);
        if (service) stored.set(write.name, service);
        else stored.delete(write.name);
        // A webhook or a default may undo the whole edit.
        return service?.metadata.resourceVersion !== write.stored?.metadata.resourceVersion;
      } catch (error) {
        if (write.wanted && hasStatus(error, 403, 422)) this.refusals.set(write.name, messageOf(error));
        // These are the Gateway's problem, and show in its status.
        if (hasStatus(error, 422) || /exceeded quota/.test(messageOf(error))) return false;
        throw error;
      }
    });
  }

  /** Returns those that took effect. */
  writeStatuses(writes: StatusWrite[]): Promise<Set<StatusWrite>> {
    const { kube, namespace } = this.#cluster;
    return this.#each(writes, describeStatusWrite, async ({ resource, object: { metadata }, status }) => {
      const { resourceVersion } = metadata;
      const fields = Object.fromEntries(Object.entries(status).map(([field, value]) => [field, value ?? null]));
      const how = { subresource: "status", fieldManager: fieldManagerOf(namespace) } as const;
      const written = await kube.patch(resource, metadata, { metadata: { resourceVersion }, status: fields }, how);
      // An older CRD drops the fields that it does not know.
      return written.metadata.resourceVersion !== resourceVersion;
    });
  }

  /** Returns a line for each write. Throws if any failed. */
  finish(): string[] {
    const failed = this.#failures.length;
    if (failed === 0) return [...this.#changes];
    throw new Error(`Failed to write ${failed} Gateway API objects. ${this.#failures.slice(0, 5).join("; ")}`);
  }

  /** `write` returns whether it changed anything. After a conflict, the next pass decides anew. */
  async #each<T>(items: T[], describe: (item: T) => string, write: (item: T) => Promise<boolean>): Promise<Set<T>> {
    const written = new Set<T>();
    const attempt = async (item: T): Promise<void> => {
      const description = describe(item);
      try {
        if (await write(item)) written.add(item);
        (written.has(item) ? this.#changes : this.#futile).add(description);
      } catch (error) {
        if (hasStatus(error, 404, 409)) return;
        this.#futile.add(description);
        this.#failures.push(`${description.slice(2)}: ${messageOf(error)}`);
      }
    };
    await pMap(items, attempt, { concurrency: CONCURRENCY, signal: this.#cluster.kube.signal });
    return written;
  }

  async #writeService({ name, stored, wanted }: ServiceWrite): Promise<Service | undefined> {
    const { kube, namespace } = this.#cluster;
    if (!wanted) {
      await kube.delete(services, { namespace, name }, { resourceVersion: stored?.metadata.resourceVersion });
      return undefined;
    }
    if (stored) return kube.replace(services, wanted);
    // An owner in the chart makes Kubernetes delete the Service when `gateway.enabled` is turned off, or on uninstall.
    const uid = (await readConfigMap(this.#cluster, GATEWAYS_NAME))?.metadata.uid;
    if (!uid) throw new Error(`ConfigMap "${namespace}/${GATEWAYS_NAME}" is missing: upgrade the chart`);
    const ownerReferences = [{ apiVersion: configMaps.apiVersion, kind: configMaps.kind, name: GATEWAYS_NAME, uid }];
    return kube.create(services, { ...wanted, metadata: { ...wanted.metadata, ownerReferences } });
  }
}
