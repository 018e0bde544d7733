import pLimit from "p-limit";
import type { KubeClient } from "../../../shared/kube/client.ts";
import { hasStatus } from "../../../shared/kube/errors.ts";
import { type ObjectKey, secrets, versionOf } from "../../../shared/kube/objects.ts";
import { ABSENT, FORBIDDEN, type HeldSecret } from "./secret.ts";

/** Throws if it cannot tell what the Secret holds. */
export type SecretReader = (key: ObjectKey) => Promise<HeldSecret>;

const CONCURRENCY = 16;
/** A change waits this long at most for one Secret. */
const READ_MS = 10_000;

export function secretReader(kube: KubeClient): SecretReader {
  const limit = pLimit(CONCURRENCY);
  return (key) => limit(read, kube, key);
}

async function read(kube: KubeClient, key: ObjectKey): Promise<HeldSecret> {
  if (![key.namespace, key.name].every((part) => /^[a-z0-9][-a-z0-9.]{0,252}$/.test(part ?? ""))) return ABSENT;
  try {
    const secret = await kube.until(AbortSignal.timeout(READ_MS)).get(secrets, key);
    return secret ? { version: versionOf(secret.metadata), data: secret.data ?? {} } : ABSENT;
  } catch (error) {
    if (hasStatus(error, 403)) return FORBIDDEN;
    throw error;
  }
}
