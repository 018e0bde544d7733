// Renewal information (RFC 9773): the CA says when each certificate should be renewed, and sooner if it must revoke it.
import acme from "acme-client";
import { messageOf } from "../../../shared/kube/errors.ts";
import { log } from "../../../shared/runtime/log.ts";
import { type CertificateRecord, certificateName } from "../acme/records.ts";
import { advisedTime } from "../acme/renewal.ts";
import type { Means } from "./attempt.ts";
import { retryAfterMs } from "./transport.ts";

const HOUR = 3600_000;
const ASK_MS = { soonest: 1000, usual: 6 * HOUR, latest: 24 * HOUR, afterError: HOUR };

/** Stores the advised time in the certificate's record. Returns how long to wait before asking again. */
export async function followAdvice(record: CertificateRecord, { account, store }: Means): Promise<number> {
  const { host, renewalId, notBefore, notAfter } = record;
  try {
    const url = await account.renewalInfoUrl();
    if (!url) return ASK_MS.usual;
    const { data, headers } = await acme.axios.get(`${url.replace(/\/$/, "")}/${renewalId}`);
    const [start = NaN, end = NaN] = ["start", "end"].map((edge) => Date.parse(data?.suggestedWindow?.[edge]));
    if (!(start <= end)) throw new Error("It has no valid window");
    const renewAt = advisedTime({ start, end }, record);
    if (renewAt !== record.renewAt) {
      const stored = await store.read<CertificateRecord>(certificateName(host));
      if (stored.record?.renewalId === renewalId) await store.write(stored, { ...record, ...stored.record, renewAt });
    }
    const askedMs = Math.min(retryAfterMs(headers["retry-after"]) ?? ASK_MS.usual, ASK_MS.latest);
    // Whatever the CA asks for, a certificate is not asked about more than 10,000 times in its life.
    return Math.max(askedMs, ASK_MS.soonest, (notAfter - notBefore) / 10_000);
  } catch (error) {
    log("WARN", "The CA's renewal information cannot be read", { host, error: messageOf(error) });
    return ASK_MS.afterError;
  }
}
