import { randomBytes } from "node:crypto";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import {
  chooseFormat,
  DECOMPRESSED_LIMIT_BYTES,
  decodePublished,
  draftOf,
  encodePublished,
  HOSTS_LIMIT_BYTES,
  pack,
  tryDecodePublished,
} from "../../../shared/protocol/published.ts";

const stored = (json, previous) => ({
  metadata: { name: "forecaddie-config" },
  ...encodePublished(pack(json, 1), previous && pack(previous, 1)),
});
const noise = (bytes) => JSON.stringify(randomBytes(bytes).toString("base64"));

test("both documents come back as they went in", () => {
  const property = fc.property(fc.json(), fc.json(), (json, previous) => {
    const configMap = stored(json, previous);
    expect([decodePublished(configMap).json, decodePublished(configMap, "previous").json]).toEqual([json, previous]);
  });
  fc.assert(property, { seed: 5 });
});

test("a damaged byte is never read as another document", () => {
  const json = JSON.stringify({ routes: Array.from({ length: 50 }, (_, n) => `host-${n}`) });
  const property = fc.property(fc.nat(), fc.integer({ min: 1, max: 255 }), (at, flip) => {
    const configMap = stored(json);
    const body = Buffer.from(configMap.binaryData["config.json.gz"], "base64");
    body[at % body.length] ^= flip;
    configMap.binaryData["config.json.gz"] = body.toString("base64");
    expect(tryDecodePublished(configMap)?.json ?? json).toBe(json);
  });
  fc.assert(property, { seed: 6 });
});

test("a document past either limit is refused by name", () => {
  expect(() => pack(noise(1_100_000), 1)).toThrow("compressed, over the limit of 1000000");
  expect(() => pack(" ".repeat(DECOMPRESSED_LIMIT_BYTES + 1), 1)).toThrow("uncompressed, over the limit");
  const bomb = stored("{}");
  bomb.binaryData["config.json.gz"] = gzipSync(Buffer.alloc(DECOMPRESSED_LIMIT_BYTES + 1), { level: 1 }).toString(
    "base64",
  );
  expect(() => decodePublished(bomb)).toThrow(`over the limit of ${DECOMPRESSED_LIMIT_BYTES} bytes`);
});

test("the previous document gives way when both do not fit", () => {
  expect(Object.keys(stored(noise(600_000), noise(600_000)).binaryData)).toEqual(["config.json.gz"]);
});

test("a format is published only if the cluster's sidecars accept it", () => {
  expect([[1], [1, 2], [2, 3]].map(chooseFormat)).toEqual([1, 2, 2]);
  expect(() => chooseFormat([3])).toThrow("sidecars read config format 3, and this release writes 1");
  const future = stored("{}");
  future.data["config.format"] = "3";
  expect(() => decodePublished(future)).toThrow("it is in format 3");
});

test("the digest covers the hosts, so a root that is edited, dropped or read as format 1 is refused", () => {
  const [one, other] = ["a", "b"].map((host) => draftOf({ document: {}, hosts: new Map([[host, {}]]) }));
  const manifest = { metadata: { name: "forecaddie-config" }, ...encodePublished(pack(one.json, 2, one.hosts.root)) };
  expect(decodePublished(manifest)).toMatchObject({ digest: one.digest, hosts: one.hosts.root });
  const edited = (data) => () => decodePublished({ ...manifest, data: { ...manifest.data, ...data } });
  for (const root of [JSON.stringify(other.hosts.root), undefined]) {
    expect(edited({ "config.hosts.root": root })).toThrow("does not match its digest");
  }
  expect(edited({ "config.format": "1" })).toThrow("does not match its digest");
  expect(edited({ "config.hosts.root": "[1]" })).toThrow("config.hosts.root is damaged");
  const heavy = [{ ...one.hosts.root[0], weight: HOSTS_LIMIT_BYTES + 1 }];
  expect(() => pack(one.json, 2, heavy)).toThrow("over all hosts, over the limit");
});
