import { expect, test } from "vitest";
import {
  decodeHistory,
  encodeHistory,
  HISTORY_KEY,
  HISTORY_LENGTH,
  structureOf,
} from "../../../shared/installation/history.ts";
import { HOSTS } from "../../../shared/protocol/published.ts";
import { buildMap } from "../../../shared/shards/tree.ts";

const manifestWith = (text: string) => ({ metadata: { name: "config" }, data: { [HISTORY_KEY]: text } });

test("the history gives back its newest entries whole, and an entry stores only the branches that changed", () => {
  const hosts = new Map(Array.from({ length: 64 }, (_, n) => [`h${n}`, { rows: ["x".repeat(40_000)] }]));
  const all = [];
  let text = "";
  for (let n = 0; n < HISTORY_LENGTH + 3; n++) {
    hosts.set(`h${n}`, { rows: ["y".repeat(40_000)] });
    const entry = {
      digest: String(n).padStart(64, "0"),
      publishedAt: new Date(n).toISOString(),
      causes: [{ kind: "Ingress", namespace: "shop", name: `h${n}` }],
      format: 2,
      hosts: buildMap(HOSTS, hosts).root,
      structure: structureOf(n < 10 ? "{}" : '{"a":1}').root,
    };
    all.unshift(entry);
    text = encodeHistory([entry, ...decodeHistory(manifestWith(text))]);
  }
  expect(decodeHistory(manifestWith(text))).toEqual(all.slice(0, HISTORY_LENGTH));
  expect(all[0].hosts.length).toBeGreaterThan(25);
  expect(text.length).toBeLessThan(12_000);
});

test.each([
  "",
  "null",
  '{"version":2,"entries":[]}',
  '{"version":1,"entries":[{"digest":"a","causes":[],"format":2,"hosts":[3],"structure":[]}]}',
])("a history that cannot be read is empty: %s", (text) => {
  expect(decodeHistory(manifestWith(text))).toEqual([]);
});
