import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import { buffer } from "node:stream/consumers";
import { LOOPBACK, listen } from "../../infra/local/ports.ts";
import { testAuthority } from "./certificates.ts";
import { probe } from "./probe.ts";
import { isLostToReload } from "./reloads.ts";

const ECHOED_BODY = 65_536;

interface Target {
  http: number;
  https: number;
  address?: string;
  caddyLog?(): string;
}

/**
 * A request to `[https://]host[:port][/path]`, sent to one of the given ports, on loopback by default. The host and
 * path go out exactly as written. Further options go to `http.request`. If the target's log shows that a reload cut
 * the request off, it is sent once more, unless it has a body or its own `agent`.
 */
export function request(ports: Target, url: string, options = {}) {
  const [, scheme = "http", host, path] = /^(?:(https?):\/\/)?([^/]*)(.*)$/s.exec(url);
  const { body, headers, ...rest } = options;
  const servername = host.replace(/\.?(:\d+)?$/, "");
  const send = async () => {
    const outgoing = (scheme === "https" ? https : http).request({
      host: ports.address ?? LOOPBACK,
      port: ports[scheme],
      path: path || "/",
      method: body === undefined ? "GET" : "POST",
      headers: { host, ...headers },
      agent: false,
      timeout: 15_000,
      ...(scheme === "https" && { servername, ca: testAuthority().cert }),
      ...rest,
    });
    outgoing.on("timeout", () => outgoing.destroy(new Error(`${url} gave no answer`))).on("error", () => {});
    if (body?.pipe) body.pipe(outgoing);
    else outgoing.end(body);
    const [response] = await once(outgoing, "response");
    const certificate = response.socket.getPeerCertificate?.();
    const text = (await buffer(response)).toString();
    const echo = response.headers["x-echo"] && text.startsWith("{") ? JSON.parse(text) : undefined;
    return { status: response.statusCode, headers: response.headers, body: text, echo, certificate };
  };
  const repeatable = ports.caddyLog && body === undefined && !("agent" in rest);
  return probe(() => {
    const sentAt = Date.now();
    const isExcused = ({ code }) => repeatable && isLostToReload(code, sentAt, ports.caddyLog());
    return send().catch((error) => (isExcused(error) ? send() : Promise.reject(error)));
  });
}

/** A backend. With no handler, it answers with what it received. */
export async function startBackend({ service, address, port, handler }) {
  const backend = { address, port, requests: 0 };
  const server = http.createServer({ keepAliveTimeout: 0, maxHeaderSize: 2 ** 20 }, async (incoming, response) => {
    backend.requests++;
    if (handler) return handler(incoming, response);
    const { method, url, headers } = incoming;
    const bytes = await buffer(incoming).catch(() => Buffer.alloc(0));
    const body = bytes.subarray(0, ECHOED_BODY).toString();
    response.writeHead(200, { "content-type": "application/json", "x-echo": service });
    response.end(JSON.stringify({ service, pod: address, port, method, url, headers, body, bodyLength: bytes.length }));
  });
  const sockets = new Set();
  server.on("connection", (socket) => sockets.add(socket.on("close", () => sockets.delete(socket))));
  await listen(server, port, address);
  const close = async () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  // These are not enumerable, so that they stay out of `{ ...pod, ready: false }` and of printed failures.
  return Object.defineProperties(backend, { server: { value: server }, close: { value: close } });
}

/** Workers share the network namespace, so each takes its addresses from a block of its own. */
const BLOCK = Number(process.env.VITEST_POOL_ID ?? 1) * 32;
let taken = 0;

function nextAddress(network: string): string {
  taken = (taken + 1) % 8000;
  return `${network}.${BLOCK + Math.floor(taken / 250)}.${(taken % 250) + 1}`;
}

export function serviceAddress(): string {
  return nextAddress("127.96");
}

export function podAddress(family: 4 | 6 = 4): string {
  const address = nextAddress("10.244");
  return family === 4 ? address : `fd00:244::${address.split(".").slice(2).join(":")}`;
}
