// A function's invocations for large events take turns, under a Lease. If they overlapped, they would refuse each other's
// writes and repeat each other's listings, so that a burst would cost more the further it fell behind. The Lease only saves
// work: an invocation that has lost its turn, or never had one, is still kept safe by the preconditions on its writes.
import { hash } from "node:crypto";
import type { Cluster } from "../kube/cluster.ts";
import { ignoreStatus } from "../kube/errors.ts";
import { PREFIX } from "../kube/names.ts";
import { type Lease, leases, microTime } from "../kube/objects.ts";
import type { Run } from "../lambda/run.ts";
import { pause } from "../runtime/backoff.ts";

export const LEFT_TO_HOLDER = "Left to the invocation whose turn it is";

/** An event that names no more objects than this is handled at once. */
const SMALL_EVENT = 20;
/** On the Lease: an invocation has left its change to the holder, which must now list everything. */
const LISTING_OWED = `${PREFIX}/listing-owed`;
const RENEW_MS = 2000;
const LEASE_SECONDS = 10;
/** A holder takes on others' changes for only this long, so that it can finish them within Lambda's time-out. */
const OPEN_MS = 20_000;
const POLL_MS = 500;
/** With less time left than this, an invocation stops waiting and takes the turn. */
const WORK_MS = 30_000;

/**
 * Runs `work`, and again with `everything` for as long as other invocations leave their changes to this one. Returns
 * the results, which are none if this invocation has left its change to another.
 */
export async function inTurn<T>(
  cluster: Cluster,
  run: Run,
  leaseName: string,
  work: (everything: boolean) => Promise<T>,
): Promise<T[]> {
  const { change, dryRun } = run.trigger;
  if (!change || dryRun || (!change.overflow && change.objects.length <= SMALL_EVENT)) return [await work(false)];
  // Named after the event, so that Lambda's retry does not leave the change to the attempt that died.
  const turn = new Turn(cluster, leaseName, hash("sha256", JSON.stringify(change)).slice(0, 16));
  const start = await turn.take(run);
  if (!start) return [];

  const ended = new AbortController();
  const renewing = turn.renewUntil(ended.signal);
  try {
    const results = [await work(start.everything)];
    while (await turn.releaseUnlessOwed()) results.push(await work(true));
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
  readonly #leaseName: string;
  readonly #identity: string;

  constructor(cluster: Cluster, leaseName: string, identity: string) {
    this.#cluster = cluster;
    this.#leaseName = leaseName;
    this.#identity = identity;
  }

  /** Returns undefined if the holder is to handle our change. */
  async take({ remainingMs, signal }: Run): Promise<{ everything: boolean } | undefined> {
    for (let lease = await this.#read(); lease; lease = await this.#read()) {
      const { holderIdentity: holder, acquireTime, renewTime } = lease.spec ?? {};
      const isTaken = holder && holder !== this.#identity && msSince(renewTime) < LEASE_SECONDS * 1000;
      if (isTaken && (isOwed(lease) || msSince(acquireTime) < OPEN_MS)) {
        if (isOwed(lease) || (await this.#write(lease, true))) return undefined;
      } else if (isTaken && remainingMs() > WORK_MS) {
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
    return kube.get(leases, { namespace, name: this.#leaseName }).catch(ignoreStatus(403));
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
