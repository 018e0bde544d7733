// The chart's Grafana dashboard. Its queries and the alert rules run in a real Prometheus that scrapes a real stack.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { CHART, renderChart } from "../../support/chart.ts";
import { gateway, gatewayClass, httpRoute, test, through } from "../../support/gateway.ts";
import { eventually, expect, ingress, service, tlsSecret } from "../../support/index.ts";
import { startPrometheus } from "../../support/prometheus.ts";
import { withNginx } from "../../support/routes.ts";
import { workerPid } from "../../support/traffic.ts";

const ON = { enabled: true };
const FILE = readFileSync(join(CHART, "files", "dashboard.json"), "utf8");
const { panels, templating } = JSON.parse(FILE);
const VARIABLES = { job: "forecaddie/forecaddie", cluster: ".*", namespace: ".*", __rate_interval: "1m" };

const within = (least: number, most: number) => expect.toSatisfy((value) => value > least && value < most);
const POSITIVE = within(0, Infinity);
const ANY = within(-1, Infinity);
const POD = "forecaddie-0";

/** What each panel shows: its value, or its values by their legends. */
const SHOWN = {
  "Caddy pods": 1,
  Requests: POSITIVE,
  "5xx": within(0, 0.8),
  "95th percentile": POSITIVE,
  "Config refused": 0,
  "Config lag": 0,
  "Unusable Secrets": 1,
  "Next expiry": within(0, 400 * 86_400),
  "Requests by status": { 200: POSITIVE, 404: POSITIVE, 429: POSITIVE, 503: POSITIVE },
  "Time to answer": { median: POSITIVE, "95th percentile": POSITIVE, "99th percentile": POSITIVE },
  "Busiest routes": { "charted/api": POSITIVE, "charted/shop": POSITIVE, "charted/tight": POSITIVE },
  "Failing routes": { "charted/shop": within(0.2, 0.8) },
  "Slowest routes": { "charted/api": POSITIVE, "charted/shop": POSITIVE, "charted/tight": POSITIVE },
  "Refused by a limit": { "charted/tight rate": POSITIVE },
  "Lag by pod": { [POD]: 0 },
  "Reloads by cause": expect.objectContaining({ start: ANY, profile: ANY }),
  "Certificates by expiry": { "certificate=shop,namespace=charted": POSITIVE },
  Events: { sent: ANY, failed: 0, overflows: 0 },
  "Waiting changes": { objects: 0 },
  "Broken links": expect.objectContaining({ "networking.k8s.io/v1/Ingress": 0, "v1/Service": 0, bus: 0 }),
  "Caddy's CPU": { [POD]: POSITIVE },
  "Caddy's memory": { [POD]: within(2 ** 24, 2 ** 31) },
  "Caddy's open files": { [POD]: POSITIVE },
  "Sidecar restarts": { [POD]: POSITIVE },
};

/** Fills in variables as Grafana does. An unknown one gives a query that Prometheus refuses. */
const filled = (query: string, variables) => query.replace(/\$(\w+)/g, (_, name) => variables[name] ?? '"');

async function shown(prometheus, variables) {
  const values = {};
  for (const { title, targets = [] } of panels) {
    for (const { expr, legendFormat } of targets) {
      for (const { metric, value } of await prometheus.query(filled(expr, variables))) {
        const labels = Object.entries(metric).map((label) => label.join("="));
        const legend = legendFormat?.replace(/\{\{(\w+)\}\}/g, (_, name) => metric[name]) ?? labels.join();
        values[title] = legend ? { ...values[title], [legend]: Number(value[1]) } : Number(value[1]);
      }
    }
  }
  return values;
}

async function choicesOf(prometheus, variable: string) {
  const { query } = templating.list.find(({ name }) => name === variable);
  const [, selector, label] = /^label_values\((.+), (\w+)\)$/.exec(filled(query, VARIABLES));
  return prometheus.api(`label/${label}/values`, { "match[]": selector });
}

test("every panel shows what the stack does, and the alerts read series that it has", async ({
  cluster,
  onTestFinished,
}) => {
  const chart = await renderChart({ podMonitor: ON, prometheusRule: ON });
  const prometheus = await startPrometheus(chart, cluster);
  onTestFinished(prometheus.stop);
  const namespace = "charted";
  await cluster.setOptions({ metrics: chart.options.metrics, rateLimitStatus: 429 });
  const edge = gateway("edge", undefined, { namespace });
  await cluster.apply(
    gatewayClass(),
    edge,
    httpRoute("api", "edge", { "/": "web" }, { namespace }),
    service("web", { namespace }),
    tlsSecret("shop", "shop.example.com", { namespace }),
    ingress("shop", { "/": "web", "/gone": "gone" }, { namespace, tls: "shop" }),
    ingress("keyless", { "/": "web" }, { namespace, tls: "missing" }),
    withNginx("tight", { "limit-rpm": "1", "limit-burst-multiplier": "1" }, undefined, { namespace }),
  );
  const api = through(cluster, edge, "api.example.com/");
  await expect(api).toBeServedBy("web");
  await cluster.settled();
  await eventually(async () => expect(await prometheus.query("forecaddie_sidecar_restarts_total")).toHaveLength(1));
  process.kill(workerPid(cluster), "SIGKILL");
  const urls = ["https://shop.example.com/", "https://shop.example.com/gone", "tight.example.com/", "nobody.test/"];
  await eventually(
    async () => {
      await Promise.all([api, ...urls.map((url) => cluster.get(url))]);
      expect(await shown(prometheus, VARIABLES)).toEqual(SHOWN);
    },
    { interval: 1000, timeout: 60_000 },
  );
  expect(panels.filter(({ type }) => type !== "row").map(({ title }) => title)).toEqual(Object.keys(SHOWN));

  expect(await choicesOf(prometheus, "job")).toEqual([VARIABLES.job]);
  expect(await choicesOf(prometheus, "namespace")).toContain(namespace);
  // Only a Prometheus of several clusters has this label.
  expect(await choicesOf(prometheus, "cluster")).toEqual([]);
  const elsewhere = await shown(prometheus, { ...VARIABLES, namespace: "other" });
  expect(Object.keys(SHOWN).filter((title) => !(title in elsewhere))).toEqual([
    ...["Requests", "5xx", "95th percentile", "Next expiry", "Requests by status", "Time to answer"],
    ...["Busiest routes", "Failing routes", "Slowest routes", "Refused by a limit", "Certificates by expiry"],
  ]);
  expect(await shown(prometheus, { ...VARIABLES, cluster: "other" })).toEqual({ "Caddy pods": 0 });

  // The alerts tell routes apart by these labels.
  expect(await prometheus.query('forecaddie_requests_total{kind="HTTPRoute",route="api"}')).toHaveLength(1);
  const rules = async () => (await prometheus.api("rules")).groups.flatMap((group) => group.rules);
  for (const [selector, name] of (await rules()).flatMap(({ query }) => [...query.matchAll(/(\w+)\{[^}]*\}/g)])) {
    // This stack has no certificate from ACME, so that family is declared and empty.
    if (name.endsWith("_lifetime_seconds")) expect(await prometheus.api("metadata")).toHaveProperty(name);
    else expect(await prometheus.query(selector), selector).not.toEqual([]);
  }
  await eventually(async () => {
    const states = Object.fromEntries((await rules()).map(({ name, health, state }) => [name, `${health} ${state}`]));
    expect(states).toMatchObject({
      ForecaddieCaddyDown: "ok inactive",
      ForecaddieConfigRefused: "ok inactive",
      ForecaddieSecretUnusable: "ok pending",
    });
    expect(Object.values(states).filter((state) => !state.startsWith("ok"))).toEqual([]);
  });
});

test("the chart offers the dashboard to Grafana's sidecar, only if asked", async () => {
  const mapOf = async (grafanaDashboard) =>
    (await renderChart({ grafanaDashboard })).find("ConfigMap", "forecaddie-dashboard");
  expect(await mapOf({})).toBeUndefined();
  expect(await mapOf(ON)).toMatchObject({
    metadata: { namespace: "forecaddie", labels: { grafana_dashboard: "1" } },
    data: { "forecaddie.json": FILE },
  });
  const own = { namespace: "grafana", labels: { grafana_dashboard: null, team: 7 }, annotations: { folder: "Edge" } };
  const { metadata } = await mapOf({ ...ON, ...own });
  expect(metadata).toMatchObject({ namespace: "grafana", labels: { team: "7" }, annotations: own.annotations });
  expect(metadata.labels).not.toHaveProperty("grafana_dashboard");
});
