// The ledger records what each Ingress was admitted with. It must be stored because the Ingresses cannot tell what is
// being served: an old one can be edited to grow, and a budget can be lowered.
import * as z from "zod";

/** Counters by name: see cost.ts. A namespace's tally is the sum of its Ingresses'. No counter is 0. */
const tally = z.record(z.string(), z.number());

/** The key is `namespace/name` for an Ingress, `namespace/name/Kind` for a route, and `namespace` for a namespace. */
export const ledgerEntry = z.object({
  tally,
  /** The names and paths that the Ingress serves. */
  marks: z.string().optional(),
  /** Set unless the whole Ingress is served. See `Refusal`. */
  refusal: z
    .object({ why: z.string(), frozen: z.literal(true).optional(), closes: z.literal(true).optional() })
    .optional(),
  /** Its paths that answer 503, since they would take the requests for a refused Ingress's guarded paths. */
  shut: z.string().optional(),
  /** For a namespace: its last change admitted an Ingress that was waiting, which no event may have named. */
  admittedLate: z.literal(true).optional(),
});

export type Tally = z.infer<typeof tally>;
export type LedgerEntry = z.infer<typeof ledgerEntry>;
export type Ledger = ReadonlyMap<string, LedgerEntry>;

export function namespaceOfKey(key: string): string {
  return key.split("/", 1)[0] ?? key;
}
