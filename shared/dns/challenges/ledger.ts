// The challenge values that a cluster has in Route 53. A value is noted here before it is written, and only a noted
// value is ever removed. The ledger is in the stack's table, so a cluster cannot claim another's values as its own.
import { randomUUID } from "node:crypto";
import * as z from "zod";
import type { Table } from "../store/table.ts";

const PARTITION = "challenges";
const VERSION = 1;

const entrySchema = z.object({
  zoneId: z.string(),
  name: z.string(),
  value: z.string(),
  /** When it was removed from the zone. */
  removedAt: z.number().optional(),
});
const ledgerSchema = z.object({ version: z.literal(VERSION), entries: z.array(entrySchema) });

export type LedgerEntry = z.infer<typeof entrySchema>;

export interface Ledger {
  entries: LedgerEntry[];
  revision?: string;
}

export async function readLedger(table: Table, cluster: string, signal: AbortSignal): Promise<Ledger> {
  const { ledger, revision } = (await table.read(PARTITION, cluster, signal)) ?? {};
  return { entries: ledger?.S ? ledgerSchema.parse(JSON.parse(ledger.S)).entries : [], revision: revision?.S };
}

/** Returns undefined if another invocation has written since `before` was read. */
export async function writeLedger(
  table: Table,
  cluster: string,
  before: Ledger,
  entries: LedgerEntry[],
  signal: AbortSignal,
): Promise<Ledger | undefined> {
  // With nothing to write, the caller must still learn of a stale reading: it may have taken our own value for another's.
  if (JSON.stringify(entries) === JSON.stringify(before.entries))
    return (await readLedger(table, cluster, signal)).revision === before.revision ? before : undefined;
  const revision = entries.length > 0 ? randomUUID() : undefined;
  const item = revision
    ? { revision: { S: revision }, ledger: { S: JSON.stringify({ version: VERSION, entries }) } }
    : undefined;
  const condition = before.revision
    ? { ConditionExpression: "revision = :read", ExpressionAttributeValues: { ":read": { S: before.revision } } }
    : { ConditionExpression: "attribute_not_exists(pk)" };
  return (await table.write(PARTITION, cluster, item, signal, condition)) ? { entries, revision } : undefined;
}
