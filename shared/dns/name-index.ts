import { gunzipSync, gzipSync } from "node:zlib";
import * as z from "zod";
import { compareText } from "../kube/objects.ts";

const INDEX_VERSION = 1;
/** A DynamoDB item holds 400 KB. */
const STORED_LIMIT = 390_000;
const PLAIN_LIMIT = 64 * 2 ** 20;

const owner = z.object({
  id: z.string(),
  prefix: z.string(),
  suffix: z.string(),
  wildcard: z.string(),
  legacyAliases: z.boolean(),
  weighted: z.boolean(),
});

const wish = z.object({
  resource: z.string(),
  ttl: z.number(),
  sets: z.array(
    z.object({ setId: z.string().optional(), weight: z.number().optional(), addresses: z.array(z.string()) }),
  ),
});

const entry = z.object({
  host: z.string(),
  zoneId: z.string(),
  state: z.enum(["synced", "pending", "waiting", "kept", "held", "federated", "blocked"]),
  /** The wish that `state` answers. */
  wish: wish.optional(),
  /** The owner's address records, as text. */
  records: z.array(z.string()),
  detail: z.string().optional(),
  /** When the owner last wrote the name, if that was lately. It tells the other owners to look again. */
  writtenAt: z.number().optional(),
  /** For each write that was begun and not seen to end, the time by which it must have. Until then it may yet land. */
  inFlight: z.array(z.number()).optional(),
});

const listedZone = z.object({
  id: z.string(),
  name: z.string(),
  private: z.boolean(),
  /** How many record sets its last whole listing had, and when that was. */
  size: z.number(),
  listedAt: z.number(),
});

const nameIndex = z.object({
  version: z.literal(INDEX_VERSION),
  /** What the entries were planned under. */
  setup: z
    .object({ owner, policy: z.enum(["sync", "upsert-only", "create-only"]), domains: z.array(z.string()) })
    .optional(),
  zones: z.array(listedZone),
  /** What other owners wrote before this time is reflected in the entries. */
  followedAt: z.number().optional(),
  /** While deletions are held: how many hosts were owned when that began. */
  heldOf: z.number().optional(),
  entries: z.array(entry),
});

/** What one owner last saw of its names. It only saves reading: no change is ever planned from it. */
export type NameIndex = z.infer<typeof nameIndex>;
export type Entry = z.infer<typeof entry>;
export type Name = Pick<Entry, "host" | "zoneId">;
export type ListedZone = z.infer<typeof listedZone>;

export const EMPTY_INDEX: NameIndex = { version: INDEX_VERSION, zones: [], entries: [] };

export function entryKey({ host, zoneId }: Name): string {
  return `${host} ${zoneId}`;
}

export function byKey(entries: Entry[]): Map<string, Entry> {
  return new Map(entries.map((one) => [entryKey(one), one]));
}

export function encodeIndex(index: NameIndex): Uint8Array {
  const entries = index.entries.toSorted((a, b) => compareText(a.host, b.host) || compareText(a.zoneId, b.zoneId));
  const bytes = gzipSync(JSON.stringify({ ...index, entries }));
  if (bytes.length > STORED_LIMIT) {
    throw new Error(
      `The DNS index of ${entries.length} names is over its limit of ${STORED_LIMIT} bytes compressed. Narrow dnsDomains, or opt Ingresses out.`,
    );
  }
  return bytes;
}

/** An index that is damaged, or from a later release, counts as lost, and is rebuilt from the marks. */
export function decodeIndex(bytes: Uint8Array | undefined): NameIndex {
  try {
    return nameIndex.parse(JSON.parse(gunzipSync(bytes ?? "", { maxOutputLength: PLAIN_LIMIT }).toString()));
  } catch {
    return EMPTY_INDEX;
  }
}
