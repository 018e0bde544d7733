// The stored record of who holds each host. It must be stored because the Ingresses cannot tell who came first: an old
// one can be edited to name any host.
import * as z from "zod";
import { type Cluster, readConfigMap } from "../kube/cluster.ts";
import { messageOf } from "../kube/errors.ts";
import { HOSTS_NAME } from "../kube/names.ts";
import type { ConfigMap } from "../kube/objects.ts";
import type { Holding, HostRecord } from "../model/owners.ts";
import type { Collection } from "../shards/encoding.ts";
import { type Changes, changesBetween, JournaledMap, openJournal } from "../shards/journal.ts";
import { ShardError } from "../shards/stored.ts";

const tenant = z.object({ namespace: z.string(), absentSince: z.iso.datetime().optional() });
/** Parsing also puts the fields in order, so that equal holdings have equal JSON. */
const holding = tenant.extend({
  sharedWith: z.array(z.string()).optional(),
  unconfirmed: z.array(tenant.extend({ indirect: z.literal(true).optional() })).optional(),
  lent: z.literal(true).optional(),
});

export const OWNERS: Collection<Holding> = { name: "owners" };

/** The record, as it was read from the ConfigMap `forecaddie-hosts`. */
export interface StoredRecord {
  /** Absent until the record is first written. */
  object?: ConfigMap;
  map: JournaledMap<Holding>;
}

export async function readRecord(cluster: Cluster): Promise<StoredRecord> {
  return openRecord(cluster, await readConfigMap(cluster, HOSTS_NAME));
}

/** A record that cannot be read is an error. Taking it for an empty one would hand hosts over. */
export function openRecord(cluster: Cluster, object: ConfigMap | undefined): StoredRecord {
  if (!object) return { map: new JournaledMap(cluster, OWNERS) };
  try {
    const map = openJournal(cluster, OWNERS, object, holding.parse);
    if (map) return { object, map };
    throw new Error(`ConfigMap "${HOSTS_NAME}" cannot be read: it has no record in a format that this release knows`);
  } catch (cause) {
    throw unreadable(messageOf(cause), cause);
  }
}

/** The holdings of these names, or of all. */
export function readHoldings({ map }: StoredRecord, names?: string[]): Promise<HostRecord> {
  return (names ? map.get(names) : map.all()).catch((cause: unknown) => {
    if (!(cause instanceof ShardError)) throw cause;
    throw unreadable(`ConfigMap "${HOSTS_NAME}" cannot be read: ${cause.message}`, cause);
  });
}

export function ownerChanges(before: HostRecord, after: HostRecord): Changes<Holding> {
  return changesBetween(before, new Map(Array.from(after, ([host, it]) => [host, holding.parse(it)])));
}

function unreadable(what: string, cause: unknown): Error {
  const remedy = `Restore it, or delete "${HOSTS_NAME}" to give each host to the namespace of its oldest Ingress.`;
  return new Error(`${what}. ${remedy}`, { cause });
}
