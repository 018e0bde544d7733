import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { openRecord, ownerChanges, readHoldings } from "../../../shared/installation/host-record.ts";
import { HostOwners } from "../../../shared/model/owners.ts";

const stored = JSON.parse(readFileSync(new URL("../fixtures/formats/hosts-1.json", import.meta.url), "utf8"));
const absentSince = "2026-01-01T00:00:00.000Z";

test("a record of version 1 opens whole, and loses nothing when it is written again", async () => {
  // It has no shards, so no cluster is asked.
  const record = await readHoldings(openRecord(undefined, stored));
  expect(Object.fromEntries(record)).toEqual({
    "*.example.org": { namespace: "platform", sharedWith: ["blog"] },
    "blog.example.org": { namespace: "blog", lent: true },
    "gone.example.com": { namespace: "gone", absentSince },
    "shop.example.com": {
      namespace: "shop",
      unconfirmed: [{ namespace: "payments" }, { namespace: "promotions", absentSince }],
    },
  });
  expect(new HostOwners(record, {}).admittedTo("blog.example.org")).toEqual(["blog", "platform"]);
  const { map } = await openRecord(undefined, undefined).map.update(ownerChanges(new Map(), record));
  expect(map.data).toEqual(stored.data);
});

test.each([
  ["no root", { "owners.root": undefined }],
  ["a damaged root", { "owners.root": "[{}]" }],
  ["no recent changes", { "owners.recent": undefined }],
  ["cut recent changes", { "owners.recent": stored.data["owners.recent"].slice(0, 40) }],
  ["a holding with no namespace", { "owners.recent": '[["a.test",{}]]' }],
])("a record with %s is an error, never an empty record", (_, data) => {
  const damaged = { ...stored, data: { ...stored.data, ...data } };
  expect(() => openRecord(undefined, damaged)).toThrow('ConfigMap "forecaddie-hosts" cannot be read');
});
