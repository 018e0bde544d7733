// Large builds take turns, under the Lease `forecaddie-build`. If they overlapped, each would refuse the others' writes
// and start over, so that a burst would cost more the further it fell behind. The Lease only saves work: a build that has
// lost its turn, or never had one, is still kept safe by the precondition on its write.
import { randomUUID } from "node:crypto";
import type { Cluster } from "../../shared/kube/cluster.ts";
import { ignoreStatus } from "../../shared/kube/errors.ts";
import { BUILD_LEASE_NAME, PREFIX } from "../../shared/kube/names.ts";
import { type Lease, leases } from "../../shared/kube/objects.ts";
import type { Run } from "../../shared/lambda/run.ts";
import { backoffMs, pause } from "../../shared/runtime/backoff.ts";

/** An event that names no more objects than this is built at once. */
const SMALL_EVENT = 20;
const RENEW_MS = 2000;
const LEASE_SECONDS = 10;
/** With less time left than this, an invocation stops waiting. */
const BUILD_MS = 20_000;
/** The number of the last turn that built everything. Turns are numbered by `leaseTransitions`. */
const LISTED_IN_TURN = `${PREFIX}/listed-in-turn`;

/**
 * Runs `build`, for a large event once it is this invocation's turn. `everything` is set if a queue has formed: one
 * listing then does the work of all who wait. Returns undefined if another invocation's listing has done ours.
 */
export async function inTurn<T>(
  cluster: Cluster,
  run: Run,
  build: (everything: boolean) => Promise<T>,
): Promise<T | undefined> {
  const { change } = run.trigger;
  if (!change || (!change.overflow && change.objects.length <= SMALL_EVENT)) return build(false);

  let lease = await readLease(cluster);
  const arrival = lease ? Math.max(turnOf(lease), listedIn(lease)) : 0;
  for (let waits = 0; lease; lease = await readLease(cluster)) {
    if (listedIn(lease) > arrival) return undefined;
    if (isHeld(lease) && run.remainingMs() > BUILD_MS) {
      await pause(backoffMs(waits++, 50, 500), run.signal);
      continue;
    }
    const everything = change.overflow === true || turnOf(lease) > arrival;
    const ours = await write(cluster, lease, { holderIdentity: randomUUID(), leaseTransitions: turnOf(lease) + 1 });
    if (ours) return holding(cluster, ours, everything, () => build(everything));
  }
  return build(false);
}

async function holding<T>(cluster: Cluster, lease: Lease, everything: boolean, build: () => Promise<T>): Promise<T> {
  const ended = new AbortController();
  const renewing = renewUntil(cluster, lease, ended.signal);
  let mark = {};
  try {
    const result = await build();
    if (everything) mark = { [LISTED_IN_TURN]: String(turnOf(lease)) };
    return result;
  } finally {
    ended.abort();
    const last = await renewing;
    const metadata = { ...last.metadata, annotations: { ...last.metadata.annotations, ...mark } };
    // A Lease that is not released runs out.
    await write(cluster, { ...last, metadata }, { holderIdentity: undefined }).catch(() => {});
  }
}

/** Returns the Lease as we last wrote it. If another invocation has taken it over, our further writes are refused. */
async function renewUntil(cluster: Cluster, lease: Lease, ended: AbortSignal): Promise<Lease> {
  for (let last = lease; ; ) {
    await pause(RENEW_MS, ended);
    if (ended.aborted) return last;
    last = (await write(cluster, last, {}).catch(() => undefined)) ?? last;
  }
}

/** Undefined under a chart that has no such Lease. */
function readLease({ kube, namespace }: Cluster): Promise<Lease | undefined> {
  return kube.get(leases, { namespace, name: BUILD_LEASE_NAME }).catch(ignoreStatus(403));
}

/** Undefined if the Lease has changed since it was read. */
function write({ kube }: Cluster, lease: Lease, changes: Lease["spec"]): Promise<Lease | undefined> {
  // The API server wants microseconds.
  const renewTime = new Date().toISOString().replace("Z", "000Z");
  const spec = { ...lease.spec, renewTime, leaseDurationSeconds: LEASE_SECONDS, ...changes };
  return kube.replace(leases, { ...lease, spec }).catch(ignoreStatus(404, 409));
}

function isHeld({ spec }: Lease): boolean {
  return !!spec?.holderIdentity && Date.now() - Date.parse(spec.renewTime ?? "") < LEASE_SECONDS * 1000;
}

function turnOf({ spec }: Lease): number {
  return spec?.leaseTransitions ?? 0;
}

function listedIn({ metadata }: Lease): number {
  return Number(metadata.annotations?.[LISTED_IN_TURN]) || 0;
}
