import { openRecord, readHoldings } from "../../shared/installation/host-record.ts";
import { HOSTS_NAME } from "../../shared/kube/names.ts";
import { configMaps, ingresses } from "../../shared/kube/objects.ts";
import { versionsOf } from "./follow.ts";

/**
 * Notices when a host passes from one namespace to another. That happens when a grace period ends, and no event says
 * so: status and DNS follow at the next resync. The harness has no schedule, so it must run them itself.
 */
export class Handovers {
  readonly #hosts = new Set<string>();
  readonly #stop = new AbortController();
  readonly #cluster;

  constructor(cluster) {
    this.#cluster = cluster;
    void this.#follow();
  }

  /**
   * Whether each of these observations is a DNS record of a host that has passed on, or the status of an Ingress with
   * such a host. If so, those handovers are forgotten, so that each explains a difference only once.
   */
  async explain(observations: string[]): Promise<boolean> {
    const all = await this.#cluster.kube.list(ingresses);
    const concerns = (observation: string, host: string) =>
      observation.endsWith(`${host}.`) ||
      all.some(
        ({ metadata, spec }) =>
          observation === `status of ${metadata.name}` && spec.rules.some((it) => it.host === host),
      );
    const hosts = observations.map((observation) => [...this.#hosts].filter((host) => concerns(observation, host)));
    if (hosts.some(({ length }) => length === 0)) return false;
    for (const host of hosts.flat()) this.#hosts.delete(host);
    return true;
  }

  /** For when status and DNS are known to be right. */
  forget() {
    this.#hosts.clear();
  }

  stop() {
    this.#stop.abort();
  }

  async #follow() {
    const { kube, namespace } = this.#cluster;
    /** Each host's latest owner. A host can be free for a moment before it passes on, so none is dropped. */
    const owners = new Map();
    for await (const object of versionsOf(kube.until(this.#stop.signal), configMaps, { namespace, name: HOSTS_NAME })) {
      // While the API server is away its shards cannot be read. The next version is then compared with the last.
      const record = await readHoldings(openRecord({ kube, namespace }, object)).catch(() => []);
      for (const [host, { namespace }] of record) {
        if (owners.has(host) && owners.get(host) !== namespace) this.#hosts.add(host);
        owners.set(host, namespace);
      }
    }
  }
}
