// ingress-nginx's ConfigMap. No key is passed over: one that nothing here knows is reported as a difference.
import { accessLog } from "./keys/access-log.ts";
import { addressLists } from "./keys/address-lists.ts";
import { annotationDefaults, globalAuth } from "./keys/annotation-defaults.ts";
import { balancing } from "./keys/balancing.ts";
import { bindAddress } from "./keys/bind-address.ts";
import { blockLists } from "./keys/block-lists.ts";
import { clientAddress } from "./keys/client-address.ts";
import { compression } from "./keys/compression.ts";
import type { Data, KeyGroup, Surroundings } from "./keys/group.ts";
import { headers } from "./keys/headers.ts";
import { noteOtherKey } from "./keys/other.ts";
import { plainOptions } from "./keys/plain-options.ts";
import { rateLimits } from "./keys/rate-limits.ts";
import { sharedSecrets } from "./keys/shared-secrets.ts";
import { snippets } from "./keys/snippets.ts";
import { tls } from "./keys/tls.ts";
import { tracing } from "./keys/tracing.ts";
import { underscores } from "./keys/underscores.ts";
import type { Plan } from "./plan.ts";

/** A key belongs to the first group that claims it. */
const GROUPS: KeyGroup[] = [
  accessLog,
  addressLists,
  annotationDefaults,
  balancing,
  blockLists,
  bindAddress,
  clientAddress,
  compression,
  globalAuth,
  headers,
  rateLimits,
  sharedSecrets,
  tls,
  tracing,
  underscores,
  // It adds to the options of `headers`.
  snippets,
  // Options that take one key's value as it is.
  plainOptions,
];

export async function planNginxKeys(plan: Plan, given: Data, surroundings: Surroundings): Promise<void> {
  const entries = Object.entries(given).filter(([, value]) => value !== "");
  const byGroup = Map.groupBy(entries, ([key]) => GROUPS.find(({ keys }) => keys.test(key)));
  for (const group of GROUPS) await group.plan(plan, Object.fromEntries(byGroup.get(group) ?? []), surroundings);
  for (const [key, value] of byGroup.get(undefined) ?? []) noteOtherKey(plan, key, value, given);
}
