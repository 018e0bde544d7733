import { createServer } from "node:http";
import { register } from "prom-client";
import type { Flags } from "./flags.ts";

interface State {
  whyNotReady(): string | undefined;
  /** How far the forwarder has got. Tests wait on it. */
  cursor(): object;
  updateMetrics(): void;
}

/** Answers the kubelet's probes and Prometheus. */
export function serveHealth(address: Flags["health"], { whyNotReady, cursor, updateMetrics }: State): void {
  const pages: Record<string, () => Promise<[status: number, body: string]>> = {
    "/healthz": async () => [200, "ok"],
    "/readyz": async () => [whyNotReady() ? 503 : 200, whyNotReady() ?? "ok"],
    "/metrics": async () => {
      updateMetrics();
      return [200, await register.metrics()];
    },
    "/cursor": async () => [200, JSON.stringify(cursor())],
  };
  createServer(async (request, response) => {
    const [status, body] = (await pages[request.url?.split("?")[0] ?? ""]?.()) ?? [404, "not found"];
    response.writeHead(status, { "content-type": register.contentType }).end(`${body}\n`);
  }).listen(address);
}
