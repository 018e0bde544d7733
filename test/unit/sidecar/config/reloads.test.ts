import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { RELOAD_CAUSES, ReloadAllowances } from "../../../../infra/sidecar/config/reloads.ts";

const NOW = 1_000_000;

test("a namespace may cause a minute's reloads at once, and then one at a time", () => {
  const allowances = new ReloadAllowances();
  for (let count = 0; count < 12; count++) {
    expect(allowances.waitMs(["busy"], 12, NOW)).toBe(0);
    allowances.spend(["busy"], 12, NOW);
  }
  expect(allowances.waitMs(["busy"], 12, NOW)).toBe(5000);
  expect(allowances.waitMs(["busy", "calm"], 12, NOW)).toBe(0);
  // It shares the other's reload for free.
  allowances.spend(["busy", "calm"], 12, NOW);
  expect(allowances.waitMs(["busy"], 12, NOW + 5000)).toBe(0);
});

test("the manual explains every cause", () => {
  const manual = readFileSync(new URL("../../../../docs/traffic.md", import.meta.url), "utf8");
  expect(RELOAD_CAUSES.filter((cause) => !manual.includes(`| \`${cause}\` |`))).toEqual([]);
});
