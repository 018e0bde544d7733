// Large builds take turns, under the Lease `forecaddie-build`. If they overlapped, each would refuse the others' writes
// and start over, so that a burst would cost more the further it fell behind. The Lease only saves work: a build that has
// lost its turn, or never had one, is still kept safe by the precondition on its write.
import { hash } from "node:crypto";
import type { Cluster } from "../../shared/kube/cluster.ts";
import { ignoreStatus } from "../../shared/kube/errors.ts";
import { BUILD_LEASE_NAME, PREFIX } from "../../shared/kube/names.ts";
import { type Lease, leases, microTime } from "../../shared/kube/objects.ts";
import type { Run } from "../../shared/lambda/run.ts";
import { pause } from "../../shared/runtime/backoff.ts";

/** An event that names no more objects than this is built at once. */
const SMALL_EVENT = 20;
/** On the Lease: an invocation has left its change to the holder, which must now list everything. */
const LISTING_OWED = `${PREFIX}/listing-owed`;
const RENEW_MS = 2000;
const LEASE_SECONDS = 10;
/** A holder takes on others' changes for only this long, so that it can finish them within Lambda's time-out. */
const OPEN_MS = 20_000;
const POLL_MS = 500;
/** With less time left than this, an invocation stops waiting and takes the turn. */
const BUILD_MS = 30_000;

/**
 * Runs `build`, and again with `everything` for as long as other invocations leave their changes to this one. Returns
 * the results, which are none if this invocation has left its change to another.
 */
export async function inTurn<T>(cluster: Cluster, run: Run, build: (everything: boolean) => Promise<T>): Promise<T[]> {
  const { change } = run.trigger;
  if (!change || (!change.overflow && change.objects.length <= SMALL_EVENT)) return [await build(false)];
  // Named after the event, so that Lambda's retry does not leave the change to the attempt that died.
  const turn = new Turn(cluster, hash("sha256", JSON.stringify(change)).slice(0, 16));
  const start = await turn.take(run);
  if (!start) return [];

  const ended = new AbortController();
  const renewing = turn.renewUntil(ended.signal);
  try {
    const results = [await build(start.everything)];
    while (await turn.releaseUnlessOwed()) results.push(await build(true));
    return results;
  } catch (error) {
    await turn.abandon();
    throw error;
  } finally {
    ended.abort();
    await renewing;
  }
}

class Turn {
  readonly #cluster: Cluster;
  readonly #identity: string;

  constructor(cluster: Cluster, identity: string) {
    this.#cluster = cluster;
    this.#identity = identity;
  }

  /** Returns undefined if the holder is to build our change. */
  async take({ remainingMs, signal }: Run): Promise<{ everything: boolean } | undefined> {
    for (let lease = await this.#read(); lease; lease = await this.#read()) {
      const { holderIdentity: holder, acquireTime, renewTime } = lease.spec ?? {};
      const isTaken = holder && holder !== this.#identity && msSince(renewTime) < LEASE_SECONDS * 1000;
      if (isTaken && (isOwed(lease) || msSince(acquireTime) < OPEN_MS)) {
        if (isOwed(lease) || (await this.#write(lease, true))) return undefined;
      } else if (isTaken && remainingMs() > BUILD_MS) {
        await pause(POLL_MS, signal);
      } else if (
        await this.#write(lease, false, {
          holderIdentity: this.#identity,
          acquireTime: microTime(new Date()),
          renewTime: microTime(new Date()),
        })
      ) {
        // A holder that did not release the Lease may have had others' changes in hand.
        return { everything: !!holder || isOwed(lease) };
      }
    }
    return { everything: false };
  }

  /** Returns true, and keeps the turn, if a listing is owed. */
  async releaseUnlessOwed(): Promise<boolean> {
    for (let lease = await this.#readOwn(); lease; lease = await this.#readOwn()) {
      if (await this.#write(lease, false, isOwed(lease) ? {} : { holderIdentity: undefined })) return isOwed(lease);
    }
    return false;
  }

  /** After a failure. If this fails too, the Lease runs out, to the same effect. */
  async abandon(): Promise<void> {
    const release = (lease?: Lease) => lease && this.#write(lease, true, { holderIdentity: undefined });
    await this.#readOwn()
      .then(release)
      .catch(() => {});
  }

  async renewUntil(ended: AbortSignal): Promise<void> {
    const renew = (lease?: Lease) => lease && this.#write(lease, isOwed(lease), { renewTime: microTime(new Date()) });
    for (await pause(RENEW_MS, ended); !ended.aborted; await pause(RENEW_MS, ended)) {
      await this.#readOwn()
        .then(renew)
        .catch(() => {});
    }
  }

  /** Undefined under a chart that has no such Lease. */
  #read(): Promise<Lease | undefined> {
    const { kube, namespace } = this.#cluster;
    return kube.get(leases, { namespace, name: BUILD_LEASE_NAME }).catch(ignoreStatus(403));
  }

  async #readOwn(): Promise<Lease | undefined> {
    const lease = await this.#read();
    return lease?.spec?.holderIdentity === this.#identity ? lease : undefined;
  }

  /** Returns undefined if the Lease has changed since it was read. */
  #write(lease: Lease, owed: boolean, changes: Lease["spec"] = {}): Promise<Lease | undefined> {
    const metadata = {
      ...lease.metadata,
      annotations: { ...lease.metadata.annotations, [LISTING_OWED]: String(owed) },
    };
    const spec = { ...lease.spec, leaseDurationSeconds: LEASE_SECONDS, ...changes };
    return this.#cluster.kube.replace(leases, { ...lease, metadata, spec }).catch(ignoreStatus(404, 409));
  }
}

function isOwed({ metadata }: Lease): boolean {
  return metadata.annotations?.[LISTING_OWED] === "true";
}

function msSince(time = ""): number {
  return Date.now() - Date.parse(time);
}
