import { expect, test } from "vitest";
import { readLedger, writeLedger } from "../../../shared/dns/challenges/ledger.ts";

test("a stale reading of the ledger is refused, even with nothing to write", async () => {
  const items = [];
  const table = { read: async () => items.at(-1), write: async (_partition, _key, item) => items.push(item) > 0 };
  const stale = await readLedger(table, "local");
  const entries = [{ zoneId: "Z1", name: "_acme-challenge.example.com", value: "token" }];
  const fresh = await writeLedger(table, "local", stale, entries);

  expect(await writeLedger(table, "local", stale, [])).toBeUndefined();
  expect(await writeLedger(table, "local", fresh, entries)).toBe(fresh);
  expect(items).toHaveLength(1);
});
