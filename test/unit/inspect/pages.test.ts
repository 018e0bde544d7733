import { expect, test } from "vitest";
import { followPages, pageOf } from "../../../shared/inspect/pages.ts";
import { bytesOf, fitReport } from "../../../shared/lambda/size.ts";

const LAMBDA_LIMIT = 6 * 1024 * 1024;
const numbers = (length: number) => Array.from({ length }, (_, n) => String(n).padStart(4, "0"));
const overTheWire = (value) => JSON.parse(JSON.stringify(value));

test("5,000 federated records in three clusters come in pages that Lambda can send", async () => {
  const addresses = [`${"k8s-forecadd".repeat(15)}.elb.eu-west-1.amazonaws.com`];
  const clusters = ["a", "b", "c"].map((cluster) => ({ cluster, weight: 100, addresses }));
  const records = numbers(5000).map((n) => ({ namespace: "shop", name: n, hosts: [`${n}.example.com`], clusters }));
  const dns = records.map(({ hosts }) => ({ host: hosts[0], records: clusters.flatMap(() => addresses) }));
  const fleet = { clusters: ["a", "b", "c"], federation: { hub: "a", members: [], records, dns, faults: [] } };
  expect(bytesOf(fleet)).toBeGreaterThan(LAMBDA_LIMIT);

  const sizes = [];
  const whole = await followPages(async (after) => {
    const page = pageOf(fleet, after);
    sizes.push(bytesOf(page));
    return overTheWire(page);
  });
  expect(JSON.stringify(whole) === JSON.stringify(fleet)).toBe(true);
  expect(sizes.map((size) => size < LAMBDA_LIMIT)).toEqual([true, true]);
});

test("every list of an answer comes whole and in order, however small the pages", async () => {
  const problems = ["a", "a", "a", "b"].map((name, n) => ({ object: { name }, message: `${9 - n}` }));
  const answer = { pods: [], problems, winner: { path: "/", problems }, losers: [{ why: "z" }, { why: "a" }], dns: [] };
  for (const limit of [1, 150, 200, 10_000]) {
    expect(await followPages(async (after) => overTheWire(pageOf(answer, after, limit)))).toEqual(answer);
  }
});

test("a name that goes between two pages neither hides nor repeats another", async () => {
  let dns = numbers(6).map((host) => ({ host }));
  const whole = await followPages(async (after) => {
    const page = pageOf({ dns }, after, 45);
    dns = dns.slice(1);
    return page;
  });
  expect(whole.dns.map(({ host }) => host)).toEqual(numbers(6));
});

test("a report on a large fleet is cut to fit, and says by how much", () => {
  const lines = numbers(3000).map((n) => `+ ${n} ${"x".repeat(200)}`);
  const outcome = { changed: true, summary: "", changes: lines, problems: lines.map((message) => ({ message })) };
  const report = fitReport({ dryRun: true, clusters: numbers(30).map((cluster) => ({ ...outcome, cluster })) });
  expect(bytesOf(report)).toBeLessThan(LAMBDA_LIMIT);
  for (const { changes, problems, moreProblems } of report.clusters) {
    expect(changes.at(-1)).toBe(`~ and ${3001 - changes.length} more`);
    expect(problems.length + moreProblems).toBe(3000);
  }
});

test("20,000 routes, and a diff of them all, come in pages that Lambda can send", async () => {
  const routes = numbers(20_000)
    .sort()
    .map((id) => ({ id, answer: "x".repeat(350) }));
  for (const answer of [{ routes, problems: [] }, { changes: routes.map((it) => `+ ${it.id} ${it.answer}`) }]) {
    const sizes = [];
    const whole = await followPages(async (after) => {
      const page = pageOf(answer, after);
      sizes.push(bytesOf(page));
      return page;
    });
    expect(JSON.stringify(whole) === JSON.stringify(answer)).toBe(true);
    expect(sizes.map((size) => size < LAMBDA_LIMIT)).toEqual([true, true]);
  }
});
