import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { certificateName, decodeRecord, encodeRecord, orderName } from "../../../../infra/sidecar/acme/records.ts";
import { advisedTime } from "../../../../infra/sidecar/acme/renewal.ts";
import { decodeRequests, decodeResults } from "../../../../shared/protocol/challenges.ts";
import { decodePart } from "../../../../shared/protocol/inventory.ts";

const samples = JSON.parse(readFileSync(new URL("../../fixtures/formats/acme-1.json", import.meta.url), "utf8"));

test("what version 1 stores opens whole", () => {
  for (const secret of samples.secrets) {
    const record = decodeRecord(secret);
    expect(encodeRecord({ name: secret.metadata.name }, record, {}).metadata).toEqual(secret.metadata);
  }
  expect(decodeRequests(samples.requests)).toEqual([{ host: "*.example.com", value: "v".repeat(43) }]);
  expect(decodeResults(samples.results)).toMatchObject({
    zones: ["example.com"],
    results: { ["v".repeat(43)]: { state: "present" } },
  });
  expect(decodePart(samples.inventory)).toMatchObject([["shop.example.com", { source: "acme", issuer: "Test CA" }]]);
});

test("a record counts only in its own host's Secret", () => {
  const [{ metadata }] = samples.secrets;
  expect(decodeRecord({ metadata: { ...metadata, name: certificateName("other.example.com") } })).toBeUndefined();
});

test("every host has Secrets of its own, with valid names", () => {
  const label = fc.constantFrom("wildcard", "tls", "a", "b".repeat(61));
  const host = fc
    .tuple(fc.constantFrom("", "*."), fc.array(label, { minLength: 1, maxLength: 4 }))
    .map(([star, labels]) => star + labels.join("."));
  const property = fc.property(fc.uniqueArray(host), (hosts) => {
    const names = hosts.flatMap((one) => [certificateName(one), orderName(one)]);
    expect(new Set(names).size).toBe(names.length);
    for (const name of names) expect(name).toMatch(/^(?=.{1,253}$)forecaddie-acme-[-a-z0-9]+(\.[a-z0-9]+)*$/);
  });
  fc.assert(property, { seed: 19, numRuns: 200 });
});

test("renewals spread over the CA's window, but leave time for retries", () => {
  const timeOf = (host: string, window) => advisedTime(window, { host, notBefore: 0, notAfter: 1000 });
  const times = Array.from({ length: 200 }, (_, index) => timeOf(`h${index}.test`, { start: 500, end: 600 }));
  expect([Math.min(...times) >= 500, Math.max(...times) <= 600, new Set(times).size > 50]).toEqual([true, true, true]);
  expect(timeOf("a.test", { start: 2000, end: 3000 })).toBe(900);
});
