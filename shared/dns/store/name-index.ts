// An owner's index of its names, and its stored form. The field names are part of that form.
import { gunzipSync, gzipSync } from "node:zlib";
import * as z from "zod";
import { compareText } from "../../kube/objects.ts";
import { addressSetSchema, type DesiredRecords, desiredRecordsSchema } from "../../model/dns.ts";
import { POLICIES } from "../../options/dns.ts";
import { NAME_STATES } from "../../protocol/dns.ts";
import { ownerSchema } from "../ownership/marks.ts";
import { zoneSchema } from "../zones.ts";
import { STORED_LIMIT, type Table } from "./table.ts";

const INDEX_VERSION = 2;
const PLAIN_LIMIT = 64 * 2 ** 20;

const DESIRED_FIELDS = [...Object.keys(desiredRecordsSchema.shape), ...Object.keys(addressSetSchema.shape)];

const entrySchema = z.object({
  host: z.string(),
  zoneId: z.string(),
  state: z.enum(NAME_STATES),
  /** The desired records. `wish` is their name in the stored format. Absent if the host is no longer wanted. */
  wish: desiredRecordsSchema.optional(),
  /** The owner's address records, as text. */
  records: z.array(z.string()),
  detail: z.string().optional(),
  /** Under an owner id from external-dns: the ids of sets that were desired earlier, and still have records. */
  asked: z.array(z.string()).optional(),
  /** For a name that is no longer wanted: the object that its mark names. */
  resource: z.string().optional(),
  /** The objects that ask for the name, beside the one in `wish`. Deleting one of them may change the wish. */
  others: z.array(z.string()).optional(),
  /** The name is no longer wanted, but an Ingress keeps its records anyway. */
  spared: z.literal(true).optional(),
  /** When the name's grace period began. It ends in a deletion, or a hand-back from federation to the clusters. */
  goneAt: z.number().optional(),
  handBack: z.literal(true).optional(),
  /** It is blocked because its zone is full. */
  noRoom: z.literal(true).optional(),
  /** When the owner last wrote the name, if that was recent. It tells other owners to read the name again. */
  writtenAt: z.number().optional(),
  /** For each write with an unknown outcome: the time until which it may still reach Route 53. */
  inFlight: z.array(z.number()).optional(),
});

const indexSchema = z.object({
  /** Version 1 lacks only fields that are optional here, or have a default. */
  version: z.literal([1, INDEX_VERSION]),
  /** The settings that the entries were planned with. */
  setup: z
    .object({
      owner: ownerSchema,
      policy: z.enum(POLICIES),
      domains: z.array(z.string()),
      excluded: z.array(z.string()).default([]),
      /** For federation: a digest of the clusters' DNS options. */
      terms: z.string().optional(),
    })
    .optional(),
  zones: z.array(zoneSchema),
  /** The entries reflect all that other owners wrote before this time. */
  followedAt: z.number().optional(),
  /** While deletions are held: how many hosts were owned when that began. */
  heldOf: z.number().optional(),
  /** While deletions are held: how many hosts had already been deleted when that began. */
  heldAfter: z.number().optional(),
  /** How many hosts were owned just before each recent loss. The counts fall from first to last. */
  peaks: z.array(z.object({ hosts: z.number(), until: z.number() })).optional(),
  /** The namespaces that get no further names, because the index is nearly full. */
  crowded: z.array(z.string()).optional(),
  entries: z.array(entrySchema),
});

/**
 * What one owner last saw of its names. It saves calls to Route 53, and remembers what may be deleted and when. Every
 * change is planned from Route 53 itself, so losing the index can only delay a deletion.
 */
export type NameIndex = z.infer<typeof indexSchema>;
export type Entry = z.infer<typeof entrySchema>;
export type Name = Pick<Entry, "host" | "zoneId">;
export const EMPTY_INDEX: NameIndex = { version: INDEX_VERSION, zones: [], entries: [] };

export function entryKey({ host, zoneId }: Name): string {
  return `${host} ${zoneId}`;
}

export function byKey(entries: Entry[]): Map<string, Entry> {
  return new Map(entries.map((entry) => [entryKey(entry), entry]));
}

/** The ids of the sets that are desired for an entry, or were earlier. A simple set has the id "". */
export function askedOf(entry: Entry | undefined): string[] {
  return [...(entry?.asked ?? []), ...(entry?.wish?.sets.map(({ setId }) => setId ?? "") ?? [])];
}

/** Desired records as text, with a fixed order of fields so that two can be compared. */
export function desiredText(desired: DesiredRecords | undefined): string {
  return JSON.stringify(desired, DESIRED_FIELDS) ?? "";
}

export function compressIndex(index: NameIndex): Uint8Array {
  const entries = index.entries.toSorted((a, b) => compareText(a.host, b.host) || compareText(a.zoneId, b.zoneId));
  return gzipSync(JSON.stringify({ ...index, version: INDEX_VERSION, entries }));
}

export function encodeIndex(index: NameIndex): Uint8Array {
  const bytes = compressIndex(index);
  if (bytes.length > STORED_LIMIT) {
    throw new Error(
      `The DNS index of ${index.entries.length} names is over its limit of ${STORED_LIMIT} bytes compressed. Narrow dnsDomains, or opt Ingresses out.`,
    );
  }
  return bytes;
}

/** An index that is damaged, or from a later release, counts as lost, and is rebuilt from the marks. */
export function decodeIndex(bytes: Uint8Array | undefined): NameIndex {
  try {
    return indexSchema.parse(JSON.parse(gunzipSync(bytes ?? "", { maxOutputLength: PLAIN_LIMIT }).toString()));
  } catch {
    return EMPTY_INDEX;
  }
}

export interface StoredIndex {
  index: NameIndex;
  /** Differs after every write. */
  revision?: string;
  /** Zero unless an invocation took the lease and has not released it. */
  leasedUntil: number;
  /** When that invocation will run out of time. Zero if unknown. */
  worksUntil: number;
}

/** The key of federation's index. A cluster's key is its name, which cannot contain `#`. */
export const FEDERATION_KEY = "#federation";
export const INDEX_PARTITION = "dns";

export async function loadIndex(table: Table, key: string, signal?: AbortSignal): Promise<StoredIndex> {
  const { index, revision, leasedUntil, worksUntil } = (await table.read(INDEX_PARTITION, key, signal)) ?? {};
  return {
    index: decodeIndex(index?.B),
    revision: revision?.S,
    leasedUntil: Number(leasedUntil?.N ?? 0),
    worksUntil: Number(worksUntil?.N ?? 0),
  };
}
