import { NEWEST_CADDY } from "../../infra/tooling/catalog.mjs";
import { programPath, useProgram } from "../../infra/tooling/programs.mjs";
import { readReports } from "../../shared/installation/reports.ts";
import { startCaddy } from "../support/caddy.ts";
import { renderChart } from "../support/chart.ts";
import { expect, probe, run, test } from "../support/index.ts";

test("these tests run on the release that the chart pins", async () => {
  const { caddyPod } = await renderChart();
  expect(caddyPod.containers[0].image).toBe(`docker.io/library/caddy:${NEWEST_CADDY}-alpine`);
  expect((await run(programPath("caddy"), ["build-info"])).stdout).toContain(`/caddy/v2\tv${NEWEST_CADDY}\t`);
});

test.for([
  ["unsafe-caddy", "older"],
  ["oldest-caddy", "2.11.2"],
  ["newest-caddy", "2.11.8"],
])("%s is taken for %s", async ([program, version], { onTestFinished }) => {
  const caddy = await startCaddy({}, program);
  onTestFinished(caddy.stop);
  expect(caddy.version).toBe(version);
});

test("a Caddy before 2.11.2 gets no config, and its pod says why", async ({ cluster, onTestFinished }) => {
  const usual = programPath("caddy");
  onTestFinished(() => useProgram("caddy", usual));
  useProgram("caddy", programPath("unsafe-caddy"));
  const pod = await cluster.startCaddyPod();
  const report = async () => (await readReports(cluster)).find((one) => one.pod === pod.name);
  await expect(probe(async () => (await report())?.error)).toMention("Caddy is older than 2.11.2");
  expect((await report()).digest).toBeUndefined();
  await expect(pod.probe()).rejects.toThrow("fetch failed");
});
