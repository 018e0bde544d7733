import type { IncomingMessage } from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { KubeError, messageOf } from "./errors.ts";

/** How to reach one API server. */
export interface Endpoint {
  server: string;
  /** TLS settings, credentials and a keep-alive agent. Called for every request, because tokens expire. */
  requestOptions(): Promise<https.RequestOptions>;
  /** Called after a 401, so that the next request does not reuse the refused credential. */
  forgetCredential?(): void;
}

export interface KubeRequest {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  query?: Record<string, string | undefined>;
  headers?: Record<string, string>;
  body?: unknown;
  /** The request fails once nothing has arrived for this long. */
  silenceMs: number;
  signal?: AbortSignal;
}

/** Sends one request, and returns the unread body of a successful answer. */
export async function send(endpoint: Endpoint, request: KubeRequest): Promise<IncomingMessage> {
  const what = `${request.method} ${request.path}`;
  const credentials = await endpoint.requestOptions();
  const response = await exchange(endpoint.server, credentials, request).catch((cause: unknown) => {
    dropIdleConnections(credentials.agent);
    const reason = messageOf(request.signal?.aborted ? request.signal.reason : cause);
    throw new Error(`${what}: no answer from ${endpoint.server}: ${reason}`, { cause });
  });
  const status = response.statusCode ?? 0;
  if (status < 300) return response;
  if (status === 401) endpoint.forgetCredential?.();
  const retryAfterMs = Number(response.headers["retry-after"]) * 1000 || undefined;
  throw new KubeError(`${what}: ${status} ${statusMessage(await text(response))}`, status, retryAfterMs);
}

function exchange(server: string, credentials: https.RequestOptions, request: KubeRequest): Promise<IncomingMessage> {
  const { method, body, signal, silenceMs } = request;
  const url = new URL(server.replace(/\/+$/, "") + request.path);
  for (const [name, value] of Object.entries(request.query ?? {})) if (value) url.searchParams.set(name, value);
  const headers = {
    accept: "application/json",
    "content-type": "application/json",
    "user-agent": "forecaddie",
    ...credentials.headers,
    ...request.headers,
  };
  return new Promise((resolve, reject) => {
    let response: IncomingMessage | undefined;
    const outgoing = https.request(url, { ...credentials, method, headers, signal, timeout: silenceMs }, (incoming) => {
      response = incoming;
      resolve(incoming);
    });
    outgoing.on("timeout", () => (response ?? outgoing).destroy(new Error(`silent for ${silenceMs / 1000} s`)));
    outgoing.on("error", reject);
    const text = body === undefined ? undefined : JSON.stringify(body);
    // Node leaves the length out for DELETE, and the server would then not see the body.
    if (text) outgoing.setHeader("content-length", Buffer.byteLength(text));
    outgoing.end(text);
  });
}

/** If one connection has failed, the agent's idle ones are probably dead too. Each would use up one retry. */
function dropIdleConnections(agent: https.RequestOptions["agent"]): void {
  if (!(agent instanceof https.Agent)) return;
  for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy();
}

function statusMessage(body: string): string {
  try {
    return String((JSON.parse(body) as { message?: string }).message ?? body);
  } catch {
    return body.trim().slice(0, 500);
  }
}
