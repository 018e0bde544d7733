import { openRecord, readHoldings } from "../../shared/installation/host-record.ts";
import { HOSTS_NAME } from "../../shared/kube/names.ts";
import { configMaps } from "../../shared/kube/objects.ts";
import { watch } from "../../shared/kube/watch.ts";

/**
 * Notices when a host passes from one namespace to another. That happens when a grace period ends, and no event says
 * so: status and DNS follow at the next resync. The harness has no schedule, so it must run them itself.
 */
export class Handovers {
  #seen = false;
  readonly #stop = new AbortController();

  constructor(cluster) {
    void this.#follow(cluster);
  }

  /** Whether a host has passed on since the last call. */
  take(): boolean {
    const seen = this.#seen;
    this.#seen = false;
    return seen;
  }

  stop() {
    this.#stop.abort();
  }

  async #follow({ kube, namespace }) {
    const scope = { namespace, fieldSelector: `metadata.name=${HOSTS_NAME}` };
    let before = new Map();
    for await (const event of watch(kube.until(this.#stop.signal), configMaps, scope)) {
      if (event.type !== "changed") continue;
      const record = await readHoldings(openRecord({ kube, namespace }, event.object));
      this.#seen ||= [...record].some(
        ([host, now]) => before.has(host) && before.get(host).namespace !== now.namespace,
      );
      before = record;
    }
  }
}
