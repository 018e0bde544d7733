import { log } from "../../../shared/runtime/log.ts";
import { type CertificateRecord, certificateName, type OrderRecord, orderName } from "../acme/records.ts";
import type { Store } from "../acme/store.ts";

/** Notes since when a certificate has been unused, or that it is used again, or deletes it once it has been for long. */
export async function keepOrDelete(
  store: Store,
  host: string,
  isWanted: () => boolean,
  keepSeconds: number,
): Promise<void> {
  const stored = await store.read<CertificateRecord>(certificateName(host));
  if (!stored.record) return;
  const [now, before] = [Date.now(), stored.record.unusedSince];
  const unusedSince = isWanted() ? undefined : (before ?? now);
  if (unusedSince !== before) await store.write(stored, { ...stored.record, unusedSince });
  else if (before !== undefined && now >= before + keepSeconds * 1000) {
    await store.delete(stored);
    log("INFO", "Deleted the certificate of a host that is gone", { host });
  }
}

/** Deletes an order's record, unless it has been written since it was judged. */
export async function endOrder(store: Store, { host, updatedAt }: OrderRecord): Promise<void> {
  const stored = await store.read<OrderRecord>(orderName(host));
  if (stored.record?.updatedAt === updatedAt) await store.delete(stored);
}
