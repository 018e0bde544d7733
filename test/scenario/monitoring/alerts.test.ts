// The chart's alert rules in promtool, on made-up series. dashboard.test.ts checks that a real stack has such series.
import { join } from "node:path";
import { renderChart } from "../../support/chart.ts";
import { folderWith } from "../../support/cli.ts";
import { expect, run, test, tool } from "../../support/index.ts";

const DAY = 86_400;
const JOB = 'job="edge/forecaddie"';
const SHOP = { namespace: "shop", ingress: "cart" };
const ROUTE = { namespace: "shop", kind: "HTTPRoute", route: "cart" };

const text = (labels) => Object.entries(labels).map(([name, value]) => `${name}="${value}"`);
/** A sample a minute, in promtool's notation: `0+60x30` counts 60 a minute for half an hour, and `1x5` is six ones. */
const series = (name: string, labels: object, values: string) => ({
  series: `${name}{${[JOB, ...text(labels)]}}`,
  values,
});
const ofPod = (name: string, values: string, pod = "a") => series(`forecaddie_${name}`, { pod }, values);
const up = (container: string, pod: string, values: string) => series("up", { container, pod }, values);
const requests = (labels: object, perMinute: Record<number, number>) =>
  Object.entries(perMinute).map(([status, n]) =>
    series("forecaddie_requests_total", { ...labels, status }, `0+${n}x30`),
  );

/** Of 100 requests a minute, `slow` take over 2.5 s, and the others between 1 and 2.5 s. */
function durations(labels: object, slow: number) {
  const name = "forecaddie_request_duration_seconds";
  const buckets = Object.entries({ 1: 0, 2.5: 100 - slow, 10: 100, "+Inf": 100 });
  const counted = buckets.map(([le, n]) => series(`${name}_bucket`, { ...labels, le }, `0+${n}x30`));
  return [...counted, series(`${name}_count`, labels, "0+100x30")];
}

/** promtool's clock starts at zero. Only a certificate from ACME has a lifetime. */
function certificate(name: object, daysLeft: number, lifetimeDays?: number) {
  const seconds = Object.entries({ expiry_timestamp: daysLeft, ...(lifetimeDays && { lifetime: lifetimeDays }) });
  return seconds.flatMap(([what, days]) =>
    ["a", "b"].map((pod) =>
      series(`forecaddie_certificate_${what}_seconds`, { namespace: "shop", pod, ...name }, `${days * DAY}x30`),
    ),
  );
}

/** For each alert: its series, the minute at which it fires, its labels and its summary; and series that never fire it. */
const ALERTS = {
  ForecaddieCaddyDown: {
    severity: "critical",
    fires: [
      [
        [up("caddy", "a", "1 0x30"), up("forwarder", "f", "1x30")],
        4,
        {},
        "No Caddy pod of edge/forecaddie answers its scrape.",
      ],
      [[], 3, {}, "No Caddy pod of edge/forecaddie answers its scrape."],
    ],
    quiet: [[up("caddy", "a", "0x30"), up("caddy", "b", "1x30")], [up("caddy", "a", "1 0 0 1x30")]],
  },
  ForecaddieConfigRefused: {
    severity: "critical",
    fires: [
      [
        [ofPod("config_refused", "0 1x30"), ofPod("config_refused", "0x30", "b")],
        3,
        { job: "edge/forecaddie", pod: "a" },
        "a refused the published config, and serves the last good one. Run `forecaddie status`.",
      ],
    ],
    quiet: [
      [ofPod("config_refused", "0 1 1 0x30")],
      [{ series: 'forecaddie_config_refused{job="other/forecaddie"}', values: "1x30" }],
    ],
  },
  ForecaddieConfigBehind: {
    severity: "warning",
    fires: [
      [
        [ofPod("config_lag_seconds", "0+60x30")],
        6,
        { job: "edge/forecaddie", pod: "a" },
        "a has not loaded the published config. Run `forecaddie doctor`.",
      ],
    ],
    quiet: [[ofPod("config_lag_seconds", "0+60x4 0x30")], [ofPod("config_lag_seconds", "30x30")]],
  },
  ForecaddieCertificateExpiring: {
    severity: "warning",
    fires: [
      [
        certificate({ secret: "tls" }, 13),
        15,
        { namespace: "shop", secret: "tls" },
        "The certificate shop/tls expires within 14 days.",
      ],
      [
        certificate({ host: "a.test" }, 12, 90),
        15,
        { namespace: "shop", host: "a.test" },
        "The certificate shop/a.test expires within 14 days.",
      ],
      [
        certificate({ host: "a.test" }, 0.5, 6),
        15,
        { namespace: "shop", host: "a.test" },
        "The certificate shop/a.test expires within 14 days.",
      ],
    ],
    // The last is short-lived, and its renewal is only just due.
    quiet: [
      certificate({ secret: "tls" }, 15),
      certificate({ host: "a.test" }, 29, 90),
      certificate({ host: "a.test" }, 2, 6),
    ],
  },
  ForecaddieSecretUnusable: {
    severity: "warning",
    fires: [
      [
        [ofPod("secret_problems", "1x30"), ofPod("secret_problems", "1x30", "b")],
        15,
        {},
        "An Ingress refers to a Secret that is missing or broken. Run `forecaddie status`.",
      ],
    ],
    quiet: [[ofPod("secret_problems", "1x10 0x30")]],
  },
  ForecaddieIngressErrors: {
    severity: "warning",
    fires: [
      [
        [...requests(SHOP, { 200: 90, 500: 5, 503: 5 }), ...requests(ROUTE, { 200: 9000 })],
        11,
        SHOP,
        "Over 5% of requests to Ingress shop/cart end in a 5xx.",
      ],
      [
        [...requests(ROUTE, { 502: 60 }), ...requests({ ...ROUTE, route: "busy" }, { 200: 9000 })],
        11,
        ROUTE,
        "Over 5% of requests to HTTPRoute shop/cart end in a 5xx.",
      ],
    ],
    // The last has too few requests to judge.
    quiet: [requests(SHOP, { 200: 96, 500: 4 }), requests(SHOP, { 404: 100 }), requests(SHOP, { 500: 5 })],
  },
  ForecaddieIngressSlow: {
    severity: "info",
    fires: [
      [durations(SHOP, 6), 16, SHOP, "Over 5% of requests to Ingress shop/cart take more than 2.5 s."],
      [
        [...durations(ROUTE, 6), ...durations({ ...ROUTE, route: "quick" }, 0)],
        16,
        ROUTE,
        "Over 5% of requests to HTTPRoute shop/cart take more than 2.5 s.",
      ],
    ],
    quiet: [durations(SHOP, 4), durations(SHOP, 0).map((idle) => ({ ...idle, values: "100x30" }))],
  },
  ForecaddieSidecarRestarting: {
    severity: "warning",
    fires: [
      [
        [ofPod("sidecar_restarts_total", "0x15 1 1 1 3x10")],
        19,
        { job: "edge/forecaddie", pod: "a" },
        "The sidecar's worker in a keeps being replaced. Read its log.",
      ],
    ],
    quiet: [[ofPod("sidecar_restarts_total", "0x15 1x15")], [ofPod("sidecar_restarts_total", "7x15 0x15")]],
  },
};

const rules = async () =>
  (await renderChart({ prometheusRule: { enabled: true } }, { namespace: "edge" })).find("PrometheusRule").spec;

/** promtool's tests of one alert. It must be quiet at every minute before it fires. */
function testsOf(alertname: string, { severity, fires, quiet }) {
  const at = (minute: number, exp_alerts = []) => ({ alertname, eval_time: `${minute}m`, exp_alerts });
  const quietFor = (minutes: number) => Array.from({ length: minutes }, (_, minute) => at(minute));
  const firing = fires.map(([input_series, minute, labels, summary]) => {
    const alert = { exp_labels: { severity, ...labels }, exp_annotations: { summary } };
    return { input_series, alert_rule_test: [...quietFor(minute), at(minute, [alert])] };
  });
  const silent = quiet.map((input_series) => ({ input_series, alert_rule_test: quietFor(30) }));
  return [...firing, ...silent].map((one, index) => ({ name: `${alertname} ${index}`, interval: "1m", ...one }));
}

test("each alert fires when it should and no sooner, names its cause, and is otherwise quiet", async () => {
  const spec = await rules();
  expect(spec.groups.flatMap((group) => group.rules).map(({ alert }) => alert)).toEqual(Object.keys(ALERTS));
  const tests = Object.entries(ALERTS).flatMap(([name, cases]) => testsOf(name, cases));
  const folder = folderWith({
    "rules.json": JSON.stringify(spec),
    "tests.json": JSON.stringify({ rule_files: ["rules.json"], tests }),
  });
  const { code, stdout, stderr } = await run(tool("promtool"), ["test", "rules", join(folder, "tests.json")]);
  expect(code, stdout + stderr).toBe(0);
});
