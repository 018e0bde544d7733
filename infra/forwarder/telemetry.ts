import { createServer, type Server } from "node:http";
import type { Flags } from "./flags.ts";

const METRICS = {
  events_sent_total: "Events that the bus accepted.",
  send_failures_total: "Events that the bus refused or did not answer.",
  watch_failures_total: "Lists and watches that failed.",
  overflows_total: "Times that the names waiting for the bus were given up for one event about their whole kind.",
  pending_objects: "Changed objects waiting for the bus.",
  watch_up: "1 while the kind is listed and watched.",
  bus_missing: "1 while the event bus does not exist.",
};

type Metric = keyof typeof METRICS;

const samples = new Map<Metric, Map<string, number>>();

export function log(level: "INFO" | "WARN" | "ERROR", message: string, fields: object = {}): void {
  console.log(JSON.stringify({ timestamp: new Date().toISOString(), level, message, ...fields }));
}

/** Sets a gauge, or adds to a counter. */
export function record(metric: Metric, value: number, labels: Record<string, string> = {}): void {
  const series = samples.get(metric) ?? new Map<string, number>();
  const pairs = Object.entries(labels).map(([name, text]) => `${name}=${JSON.stringify(text)}`);
  const key = pairs.length > 0 ? `{${pairs.join(",")}}` : "";
  samples.set(metric, series.set(key, value + (isCounter(metric) ? (series.get(key) ?? 0) : 0)));
}

function isCounter(metric: string): boolean {
  return metric.endsWith("_total");
}

function exposition(): string {
  const lines = Object.entries(METRICS).flatMap(([metric, help]) => {
    const name = `forecaddie_forwarder_${metric}`;
    const series = [...(samples.get(metric as Metric) ?? [["", 0]])].map(([key, value]) => `${name}${key} ${value}`);
    return [`# HELP ${name} ${help}`, `# TYPE ${name} ${isCounter(metric) ? "counter" : "gauge"}`, ...series];
  });
  return lines.join("\n");
}

/** `obstacle` says why the forwarder is not ready, if it is not. */
export function serveHealth(address: Flags["health"], obstacle: () => string | undefined): Server {
  const pages: Record<string, () => [number, string]> = {
    "/healthz": () => [200, "ok"],
    "/readyz": () => [obstacle() ? 503 : 200, obstacle() ?? "ok"],
    "/metrics": () => [200, exposition()],
  };
  return createServer((request, response) => {
    const [status, body] = pages[request.url?.split("?")[0] ?? ""]?.() ?? [404, "not found"];
    response.writeHead(status, { "content-type": "text/plain; version=0.0.4; charset=utf-8" }).end(`${body}\n`);
  }).listen(address);
}
