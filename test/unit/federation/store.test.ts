import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { decodeItem, encodeItem, memberSlot, RECORDS } from "../../../shared/federation/store.ts";
import sample from "../fixtures/formats/federation-items-v1.json" with { type: "json" };

const received = (item) => ({ ...item, data: { B: Buffer.from(item.data.B, "base64") } });

test("the first format opens", () => {
  expect(decodeItem(RECORDS, received(sample.records))).toMatchObject([
    { namespace: "shop", name: "web", hosts: ["shop.example.com"], ttl: 60, weights: { eu: 20 } },
  ]);
  expect(decodeItem(memberSlot("eu"), received(sample.member))).toMatchObject({
    ready: true,
    turningSince: "2026-01-02T00:00:00.000Z",
    verdict: "unreachable",
    drained: true,
    answers: { "shop/web": [{ ip: "192.0.2.1" }, { hostname: "lb.example.net" }], "shop/other": null },
  });
});

test("a newer or damaged item is an error, never an empty state", () => {
  expect(() => decodeItem(RECORDS, { ...received(sample.records), version: { N: "2" } })).toThrow("has format 2");
  expect(() => decodeItem(RECORDS, { ...sample.records, data: { B: Buffer.from("x") } })).toThrow(
    /"records" is damaged/,
  );
});

test("5,000 records fit in the item, and too many are refused by name", () => {
  const records = (count) =>
    Array.from({ length: count }, () => {
      const [uid, name] = [crypto.randomUUID(), randomBytes(10).toString("hex")];
      return { namespace: "shop", name, uid, hosts: [`${name}.example.com`], ttl: 180, weights: {}, faults: [] };
    });
  expect(decodeItem(RECORDS, encodeItem(RECORDS, records(5000)))).toHaveLength(5000);
  expect(() => encodeItem(RECORDS, records(15_000))).toThrow("over its limit of 390000 bytes");
});
