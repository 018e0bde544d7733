// One sidecar at a time is the issuer: the one that holds the Lease. Clocks need not agree. A pod takes the Lease over
// once it has itself seen it unchanged for its whole duration, and the holder stands down earlier than that.
import type { Home } from "../../../shared/kube/cluster.ts";
import { ignoreStatus, messageOf } from "../../../shared/kube/errors.ts";
import { ISSUER_LEASE_NAME } from "../../../shared/kube/names.ts";
import { type Lease, leases, microTime } from "../../../shared/kube/objects.ts";
import { pause } from "../../../shared/runtime/backoff.ts";
import { log } from "../../../shared/runtime/log.ts";

const DURATION_MS = 15_000;
const RENEW_MS = 4000;
const STAND_DOWN_MS = 12_000;
const POLL_MS = 2000;

/** Competes until `signal` aborts. It calls `leads` whenever it learns whether this pod is the issuer. */
export async function compete(
  home: Home,
  pod: string,
  signal: AbortSignal,
  leads: (is: boolean) => void,
): Promise<void> {
  let seen: { version?: string; at: number } = { at: 0 };
  let standDown: NodeJS.Timeout | undefined;
  let lastError = "";

  const tryToHold = async (): Promise<boolean> => {
    const kube = home.kube.until(AbortSignal.any([signal, AbortSignal.timeout(RENEW_MS)]));
    const key = { namespace: home.namespace, name: ISSUER_LEASE_NAME };
    const lease = await kube.get(leases, key);
    const version = lease?.metadata.resourceVersion;
    if (version !== seen.version) seen = { version, at: performance.now() };
    const holder = lease?.spec?.holderIdentity;
    if (holder && holder !== pod && performance.now() - seen.at < DURATION_MS) return false;
    const now = microTime(new Date());
    const acquireTime = holder === pod ? lease?.spec?.acquireTime : now;
    const spec = { holderIdentity: pod, leaseDurationSeconds: DURATION_MS / 1000, acquireTime, renewTime: now };
    const next: Lease = { metadata: lease?.metadata ?? key, spec };
    return Boolean(
      await (lease ? kube.replace(leases, next) : kube.create(leases, next)).catch(ignoreStatus(404, 409)),
    );
  };

  while (!signal.aborted) {
    const startedAt = performance.now();
    const holds = await tryToHold().catch((error: unknown) => {
      if (!signal.aborted && messageOf(error) !== lastError)
        log("WARN", "The issuer's Lease cannot be read or written", { error: messageOf(error) });
      lastError = messageOf(error);
    });
    if (holds !== undefined && !signal.aborted) {
      clearTimeout(standDown);
      if (holds) standDown = setTimeout(leads, startedAt + STAND_DOWN_MS - performance.now(), false);
      leads(holds);
    }
    await pause(holds ? RENEW_MS : POLL_MS, signal);
  }
  clearTimeout(standDown);
}
