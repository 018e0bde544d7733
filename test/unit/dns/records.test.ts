import { expect, test } from "vitest";
import { describeRecord, leadingTo } from "../../../shared/dns/records.ts";

test("described records lead to each of their targets, and to no part of one", () => {
  const leads = leadingTo(
    [
      { type: "A", values: ["192.0.2.1", "192.0.2.20"], ttl: 300 },
      { type: "A", values: [], alias: { target: "lb.example.net" }, setId: "east", weight: 10 },
    ].map(describeRecord),
  );
  expect(["192.0.2.1", "192.0.2.20", "lb.example.net"].filter((address) => !leads(address))).toEqual([]);
  expect(["192.0.2.2", "example.net", "east"].filter(leads)).toEqual([]);
});
