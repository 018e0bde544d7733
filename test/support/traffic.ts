// Clients that keep asking while a test disturbs Caddy, and count what they lose.
import http from "node:http";
import http2 from "node:http2";
import https from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { testAuthority } from "./certificates.ts";
import { fromAfar } from "./distance.ts";
import { request } from "./http.ts";
import { until } from "./probe.ts";

import { programsOf } from "./processes.ts";
import { startsIn } from "./reloads.ts";

export interface LoadOptions {
  clients?: number;
  /** `keep-alive`, a connection for each request, or one HTTP/2 session for each client. */
  kind?: "keep-alive" | "one-request" | "http2";
  /** Between a client's requests. */
  pauseMs?: number;
  body?: string;
  /** The time of a round trip to Caddy. */
  distanceMs?: number;
}

/** Every kind of client, near and distant, by a name for it. */
export const EVERY_CLIENT: Record<string, LoadOptions> = Object.fromEntries(
  ["keep-alive", "one-request", "http2"].flatMap((kind) => [
    [`${kind}, near`, { kind }],
    [`${kind}, 60 ms away`, { kind, distanceMs: 60 }],
  ]),
);

/** Starts the clients, which share out the URLs. They never retry, so every failed request is counted. */
export function startLoad(target, urls: string | string[], options: LoadOptions = {}) {
  const { clients = 8, kind = "keep-alive", pauseMs = 0, body, distanceMs } = options;
  const result = { answered: 0, lost: [] as string[], byPod: new Map<string, number>() };
  const relay = distanceMs ? fromAfar(target, distanceMs) : undefined;
  const underWay = [];
  let running = true;
  const client = async (_, index: number) => {
    const ports = (await relay) ?? target;
    const url = typeof urls === "string" ? urls : urls[index % urls.length];
    const { ask, close } = kind === "http2" ? http2Client(ports, url) : http1Client(ports, url, kind, body);
    if (pauseMs) await sleep((pauseMs * index) / clients);
    while (running) {
      underWay[index] = ask().catch((error) => ({ status: error.rstCode ?? error.code ?? error.message }));
      const { status, echo } = await underWay[index];
      if (status === 200) result.answered++;
      else result.lost.push(String(status));
      if (echo) result.byPod.set(echo.pod, (result.byPod.get(echo.pod) ?? 0) + 1);
      if (pauseMs) await sleep(pauseMs);
    }
    close();
  };
  const all = Promise.all(Array.from({ length: clients }, client));
  return {
    result,
    /** Waits for this many further requests to end. */
    async more(count: number) {
      const ended = () => result.answered + result.lost.length;
      const target = ended() + count;
      await until(() => ended() >= target, "The load has stalled");
    },
    /** Waits for the requests that are under way. */
    drained: () => Promise.all(underWay),
    async stop() {
      running = false;
      await all;
      (await relay)?.close();
      return result;
    },
  };
}

/** Starts a load for each of `EVERY_CLIENT`. HTTP/2 clients take only the URLs with HTTPS. */
export function startEveryLoad(target, urls: string[], options: LoadOptions = {}) {
  const secure = urls.filter((url) => url.startsWith("https:"));
  const loads = Object.entries(EVERY_CLIENT).map(([name, client]) => ({
    name,
    ...startLoad(target, client.kind === "http2" ? secure : urls, { ...options, ...client }),
  }));
  return {
    more: (count: number) => Promise.all(loads.map((load) => load.more(count))),
    /** Returns each load's result by its name. */
    stop: async () => Object.fromEntries(await Promise.all(loads.map(async ({ name, stop }) => [name, await stop()]))),
  };
}

function http1Client(ports, url: string, kind: string, body: string | undefined) {
  const agent = new (url.startsWith("https:") ? https : http).Agent({ keepAlive: kind === "keep-alive" });
  return { ask: () => request(ports, url, { agent, body }).read(), close: () => agent.destroy() };
}

/** It opens a new session once the server has said GOAWAY, as HTTP/2 asks of a client. */
function http2Client(ports, url: string) {
  const { host, pathname } = new URL(url);
  let session: http2.ClientHttp2Session | undefined;
  const ask = () =>
    new Promise((resolve, reject) => {
      if (!session || session.closed || session.destroyed) session = connectHttp2(ports, host);
      const stream = session.request({ ":authority": host, ":path": pathname });
      let status: number | undefined;
      stream.on("response", (headers) => {
        status = headers[":status"];
      });
      stream.on("error", () => {}).resume();
      stream.on("close", () => {
        const refused = stream.rstCode === http2.constants.NGHTTP2_REFUSED_STREAM;
        if (status) resolve({ status });
        else reject(new Error(refused ? "REFUSED_STREAM" : `stream closed with code ${stream.rstCode}`));
      });
    });
  return { ask, close: () => session?.destroy() };
}

export function connectHttp2(ports, servername: string) {
  return http2
    .connect(`https://127.0.0.1:${ports.https}`, { servername, ca: testAuthority().cert })
    .on("error", () => {});
}

/** The sidecar's worker, which is its supervisor's only program. */
export function workerPid(cluster): number {
  return programsOf(cluster.process("sidecar").pid)[0] ?? 0;
}

export async function metricsOf(cluster): Promise<string> {
  return (await request({ http: cluster.ports.metrics }, "localhost/metrics")).body;
}

/** How often Caddy has replaced its config. */
export function reloadsOf(cluster): number {
  return startsIn(cluster.caddyLog());
}
