import type { Home } from "../../../shared/kube/cluster.ts";
import { secrets } from "../../../shared/kube/objects.ts";
import { watch } from "../../../shared/kube/watch.ts";
import { pause } from "../../../shared/runtime/backoff.ts";
import { RECORD_KEY, Records } from "../acme/records.ts";
import { Store } from "../acme/store.ts";

const POLL_MS = 10;
const CATCH_UP_MS = 3000;

/**
 * Resolves once the records are listed, and calls `changed` whenever one changes. The store's writes return when the
 * records show them, so that the issuer does not plan from what it has just replaced.
 */
export function watchRecords(home: Home, changed: () => void): Promise<{ records: Records; store: Store }> {
  const records = new Records();
  const versions = new Map<string, number>();
  const store = new Store(home, async (name, written) => {
    const isShown = (): boolean => (written ? (versions.get(name) ?? 0) >= Number(written) : !versions.has(name));
    for (const deadline = Date.now() + CATCH_UP_MS; !isShown() && Date.now() < deadline; ) await pause(POLL_MS);
  });
  const { promise, resolve } = Promise.withResolvers<{ records: Records; store: Store }>();
  const scope = { namespace: home.namespace, labelSelector: RECORD_KEY, metadataOnly: true };
  void (async () => {
    for await (const event of watch(home.kube, secrets, scope)) {
      if (event.type === "synced") resolve({ records, store });
      if (!("object" in event)) continue;
      const { name, resourceVersion } = event.object.metadata;
      if (event.type === "deleted") versions.delete(name);
      else versions.set(name, Number(resourceVersion));
      records.take(event.object, event.type === "deleted");
      changed();
    }
  })();
  return promise;
}
