import { readReports } from "../../../shared/installation/reports.ts";
import type { Home } from "../../../shared/kube/cluster.ts";
import type { PodReport } from "../../../shared/protocol/report.ts";
import { pause } from "../../../shared/runtime/backoff.ts";
import { log } from "../../../shared/runtime/log.ts";

const POLL_MS = 100;
/** A pod that has not reported a challenge by then has most likely ended. */
const WAIT_MS = 8000;

/** Tells when every pod answers a challenge, since the load balancer may send the CA to any of them. */
export class Replicas {
  readonly #home: Home;
  /** By pod, the time of the report that it last had when it was given up on. It is awaited again once that changes. */
  readonly #silent = new Map<string, string | undefined>();
  #reading: Promise<PodReport[]> | undefined;

  constructor(home: Home) {
    this.#home = home;
  }

  async answer(token: string): Promise<void> {
    const lacks = ({ pod, digest, stale, renewedAt, challenges }: PodReport): boolean =>
      digest !== undefined && !stale && this.#silent.get(pod) !== renewedAt && !challenges?.includes(token);
    for (const deadline = Date.now() + WAIT_MS; ; ) {
      const reports = await this.#reports();
      const lacking = reports.filter(lacks);
      if (lacking.length === 0 && reports.some(({ challenges }) => challenges?.includes(token))) return;
      if (Date.now() < deadline) continue;
      for (const { pod, renewedAt } of lacking) this.#silent.set(pod, renewedAt);
      return log("WARN", "Not every pod has reported an ACME challenge", { pods: lacking.map(({ pod }) => pod) });
    }
  }

  /** All the orders that are waiting share one reading. */
  #reports(): Promise<PodReport[]> {
    this.#reading ??= pause(POLL_MS)
      .then(() => readReports(this.#home))
      .finally(() => {
        this.#reading = undefined;
      });
    return this.#reading;
  }
}
