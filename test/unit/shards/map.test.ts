import { randomBytes } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import type { ConfigMap } from "../../../shared/kube/objects.ts";
import type { Collection } from "../../../shared/shards/encoding.ts";
import { ShardedMap } from "../../../shared/shards/map.ts";
import { decodeShard, encodeShard, readerOf } from "../../../shared/shards/stored.ts";
import { buildMap, isUnder, itemOf, type MapDraft, parseRoot } from "../../../shared/shards/tree.ts";

interface Value {
  text: string;
  parts?: Record<string, object>;
}

const THINGS: Collection<Value> = { name: "things", pooled: "parts" };

/** Keeps shards in the form that a cluster does, and counts the bytes that are read. */
class Shelf {
  readonly objects = new Map<string, ConfigMap>();
  bytesRead = 0;

  put({ root, shards }: MapDraft): ShardedMap<Value> {
    for (const object of shards.map((it) => encodeShard(it, "ns"))) this.objects.set(object.metadata.name, object);
    const reader = readerOf(THINGS, async (name) => {
      const bytes = decodeShard(name, this.objects.get(name));
      this.bytesRead += bytes.length;
      return bytes;
    });
    return new ShardedMap(THINGS, parseRoot(JSON.parse(JSON.stringify(root))), reader);
  }
}

function hosts(count: number): [string, Value][] {
  return Array.from({ length: count }, (_, index) => [`h${index}.example.com`, { text: "row ".repeat(200) }]);
}

/** Names whose hashes share their first eleven bits, which takes them below two directories. */
const ALIKE = Array.from({ length: 20_000 }, (_, index) => `alike-${index}`).filter((key) =>
  isUnder(itemOf(key, 0), "01101001011"),
);

test("any history of changes gives the root, the shards and the entries of a map that is built at once", async () => {
  const key = fc.constantFrom("", "__proto__", "é", ..."abcdefghij", ...ALIKE);
  const value = fc.record(
    {
      text: fc.constantFrom(1, 9000, 30_000, 70_000).map((length) => "x".repeat(length)),
      parts: fc.dictionary(fc.constantFrom("p", "q", "7"), fc.constantFrom({ a: 1 }, { b: [2] })),
    },
    { requiredKeys: ["text"] },
  );
  const step = fc.array(fc.tuple(key, fc.option(value, { nil: undefined, freq: 2 })));
  const property = fc.asyncProperty(fc.array(step), async (steps) => {
    const [shelf, expected] = [new Shelf(), new Map<string, Value>()];
    let map = shelf.put(buildMap(THINGS, []));
    for (const changes of steps.map((it) => new Map(it))) {
      for (const [key, value] of changes) value ? expected.set(key, value) : expected.delete(key);
      map = shelf.put(await map.update(changes));
      const built = buildMap(THINGS, [...expected].reverse());
      expect(map.root).toEqual(built.root);
      expect(await map.lacks(built)).toEqual([]);
      expect(await map.get(changes.keys())).toEqual(new Map([...changes].filter(([, value]) => value)));
      expect(await map.update(changes)).toEqual({ root: map.root, shards: [] });
    }
    expect(await map.all()).toEqual(expected);
    expect(map.size).toBe(expected.size);
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test("one change reads and writes about as much at 20,000 keys as at 1,000", async () => {
  const cost = async (count: number): Promise<number> => {
    const shelf = new Shelf();
    const map = shelf.put(buildMap(THINGS, hosts(count)));
    const { root, shards } = await map.update(new Map([["new.example.com", { text: "row" }]]));
    return shelf.bytesRead + JSON.stringify(root).length + shards.reduce((sum, it) => sum + it.bytes.length, 0);
  };
  expect(await cost(20_000)).toBeLessThan(1.5 * (await cost(1000)));
});

test("a huge value, and keys that hash alike, fit in ConfigMaps and are not read for other keys", async () => {
  const huge = { text: `é${randomBytes(2_000_000).toString("base64")}` };
  const crowd = ALIKE.map((key): [string, Value] => [key, { text: randomBytes(150_000).toString("base64") }]);
  const shelf = new Shelf();
  const map = shelf.put(buildMap(THINGS, [...hosts(50), ["huge", huge], ...crowd]));
  for (const { binaryData } of shelf.objects.values()) {
    expect(Buffer.byteLength(binaryData?.["shard.gz"] ?? "", "base64")).toBeLessThan(1_000_000);
  }
  await map.update(new Map(hosts(50)));
  expect(shelf.bytesRead).toBeLessThan(100_000);
  expect((await map.get(["huge"])).get("huge")?.text === huge.text).toBe(true);
});

test("equal parts are stored once in a shard", () => {
  const entries = [..."abc"].map((key): [string, Value] => [key, { text: key, parts: { p: { profile: "shared" } } }]);
  expect(String(buildMap(THINGS, entries).shards[0]?.bytes).match(/shared/g)).toHaveLength(1);
});

test("a shard that is missing, damaged or swapped is named", async () => {
  const shelf = new Shelf();
  const map = shelf.put(buildMap(THINGS, hosts(100)));
  const [first, second] = [...shelf.objects.values()] as [ConfigMap, ConfigMap];
  const { name } = first.metadata;
  shelf.objects.set(name, second);
  await expect(map.all()).rejects.toThrow(`"${name}" cannot be read: its content does not match its digest`);
  shelf.objects.set(name, { ...first, binaryData: { "shard.gz": "AAAA" } });
  await expect(map.all()).rejects.toThrow(`"${name}" cannot be read: its gzip is damaged`);
  shelf.objects.delete(name);
  await expect(map.all()).rejects.toThrow(`"${name}" does not exist`);
});

test("a root is refused unless its branches are well formed and apart", () => {
  const branch = { prefix: "0", count: 1, weight: 1, digests: ["a".repeat(40)] };
  expect(parseRoot([branch])).toEqual([branch]);
  const overlapping = [branch, { ...branch, prefix: "01" }];
  for (const root of [{}, [null], [{ ...branch, digests: ["../x"] }], [{ ...branch, count: 0 }], overlapping]) {
    expect(() => parseRoot(root)).toThrow("malformed");
  }
  expect(() => parseRoot([branch], branch)).toThrow("malformed");
});
