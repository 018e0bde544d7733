// The issuer's side of shared/protocol/challenges.ts.
import { isDeepStrictEqual } from "node:util";
import { type Home, updateConfigMap } from "../../../shared/kube/cluster.ts";
import { CHALLENGE_RESULTS_NAME, CHALLENGES_NAME } from "../../../shared/kube/names.ts";
import { compareText, configMaps } from "../../../shared/kube/objects.ts";
import { watch } from "../../../shared/kube/watch.ts";
import { isInScope, isWithin } from "../../../shared/model/dns.ts";
import {
  type ChallengeRequest,
  type ChallengeResults,
  decodeRequests,
  decodeResults,
  encodeChallenges,
  MOST_REQUESTS,
} from "../../../shared/protocol/challenges.ts";
import { pause } from "../../../shared/runtime/backoff.ts";
import type { OrderRecord } from "../acme/records.ts";
import { onDemand } from "../worker/on-demand.ts";

const POLL_MS = 100;
/** Route 53 usually takes under a minute. */
const SYNC_MS = 5 * 60_000;

export class DnsChallenges {
  readonly #home: Home;
  #results: ChallengeResults | undefined;
  #requests: ChallengeRequest[] | undefined;

  constructor(home: Home) {
    this.#home = home;
  }

  /** Resolves once the results are read. It calls `zonesChanged` when other hosts than before can be challenged. */
  follow(zonesChanged: () => void): Promise<void> {
    const { kube, namespace } = this.#home;
    const { promise, resolve } = Promise.withResolvers<void>();
    const reach = (): unknown => [this.#results?.zones, this.#results?.scope];
    void (async () => {
      const scope = { namespace, fieldSelector: `metadata.name=${CHALLENGE_RESULTS_NAME}` };
      for await (const event of watch(kube, configMaps, scope)) {
        if (event.type === "synced") resolve();
        const before = reach();
        if ("object" in event) this.#results = event.type === "changed" ? decodeResults(event.object) : undefined;
        if (!isDeepStrictEqual(before, reach())) zonesChanged();
      }
    })();
    return promise;
  }

  hasZone(host: string): boolean {
    const results = this.#results;
    return (
      results !== undefined && isInScope(host, results.scope) && results.zones.some((zone) => isWithin(host, zone))
    );
  }

  isShared(host: string): boolean {
    return this.#results?.shared.includes(host) ?? false;
  }

  /** Asks for the challenges of these orders. sync-dns removes all others from Route 53. */
  request(orders: OrderRecord[]): void {
    const requests = orders
      .flatMap(({ host, challenge }) => (challenge?.type === "dns-01" ? { host, value: challenge.value } : []))
      .sort((a, b) => compareText(a.value, b.value));
    if (isDeepStrictEqual(requests, this.#requests)) return;
    this.#requests = requests;
    this.#write();
  }

  /** Waits until Route 53 has the value, or says why it has not. `answerMs` is the time for sync-dns to take it up. */
  async whyAbsent(value: string, answerMs: number): Promise<string | undefined> {
    for (const start = Date.now(); ; await pause(POLL_MS)) {
      const result = this.#results?.results[value];
      if (result?.state === "present") return undefined;
      if (result?.state === "refused") return `sync-dns cannot write its DNS-01 challenge: ${result.reason}`;
      if (result && Date.now() - start > SYNC_MS) return "Route 53 has not confirmed its DNS-01 challenge in time";
      if (!result && Date.now() - start > answerMs)
        return "sync-dns has not taken up its DNS-01 challenge. Run `forecaddie doctor`";
    }
  }

  readonly #write = onDemand("Asking for DNS challenges", 5000, () =>
    updateConfigMap(this.#home, CHALLENGES_NAME, (current) => {
      const requests = this.#requests?.slice(0, MOST_REQUESTS) ?? [];
      if (isDeepStrictEqual(decodeRequests(current), requests)) return undefined;
      return { ...current, data: encodeChallenges({ requests }) };
    }),
  );
}
