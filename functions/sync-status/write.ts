import pMap from "p-map";
import type { Served } from "../../shared/installation/served.ts";
import type { Cluster } from "../../shared/kube/cluster.ts";
import { hasStatus, messageOf } from "../../shared/kube/errors.ts";
import { type Ingress, ingresses, keyOf } from "../../shared/kube/objects.ts";
import { describeWrite, fieldManagerOf, type StatusWrite } from "./plan.ts";

const CONCURRENCY = 10;

/** Writes statuses over several passes, and remembers what became of each Ingress. One failure stops no other write. */
export class StatusWriter {
  readonly #cluster: Cluster;
  readonly #changes = new Map<string, string>();
  readonly #failures = new Map<string, string>();
  /** The Ingresses that the last pass tried to write, each with the reason to give if its status is still wrong. */
  readonly #tried = new Map<string, string>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  withoutFailed(writes: StatusWrite[]): StatusWrite[] {
    return writes.filter(({ ingress }) => !this.#failures.has(keyOf(ingress.metadata)));
  }

  /** Returns `view` with the written Ingresses, which saves reading them again. Undefined if any write was refused. */
  async write(view: Served, writes: StatusWrite[]): Promise<Served | undefined> {
    this.#tried.clear();
    const written = new Map<Ingress, Ingress>();
    const apply = async (planned: StatusWrite): Promise<void> => {
      const key = keyOf(planned.ingress.metadata);
      try {
        written.set(planned.ingress, await patchStatus(this.#cluster, planned));
        this.#changes.set(key, describeWrite(planned));
        this.#tried.set(key, "it was changed again after the last write");
      } catch (error) {
        (hasStatus(error, 404, 409) ? this.#tried : this.#failures).set(key, messageOf(error));
      }
    };
    await pMap(writes, apply, { concurrency: CONCURRENCY, signal: this.#cluster.kube.signal });
    if (written.size < writes.length) return undefined;
    return { ...view, ingresses: view.ingresses.map((ingress) => written.get(ingress) ?? ingress) };
  }

  /** Records failures for the Ingresses that the last pass tried. Any other just changed, and gets its own event. */
  giveUp(remaining: StatusWrite[], why: string): void {
    for (const key of remaining.map(({ ingress }) => keyOf(ingress.metadata))) {
      if (this.#tried.has(key)) this.#failures.set(key, `${why}: ${this.#tried.get(key)}`);
    }
  }

  /** Returns a line for each status that was written. Throws if any failed. */
  finish(): string[] {
    const [wrote, failed] = [this.#changes.size, this.#failures.size];
    if (failed === 0) return [...this.#changes.values()];
    const examples = [...this.#failures].slice(0, 5).map(([key, cause]) => `Ingress "${key}": ${cause}`);
    throw new Error(`Wrote ${wrote} statuses, and failed to write ${failed}. ${examples.join("; ")}`);
  }
}

function patchStatus({ kube, namespace }: Cluster, { ingress, addresses }: StatusWrite): Promise<Ingress> {
  const patch = {
    metadata: { resourceVersion: ingress.metadata.resourceVersion },
    status: { loadBalancer: { ingress: addresses.length > 0 ? addresses : null } },
  };
  const fieldManager = fieldManagerOf(namespace);
  return kube.patch(ingresses, ingress.metadata, patch, { subresource: "status", fieldManager });
}
