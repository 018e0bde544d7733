import http from "node:http";
import { text } from "node:stream/consumers";

/** The config is invalid, or Caddy will not run it. Any other error means that Caddy could not be reached. */
export class Refusal extends Error {}

const SILENCE_MS = 60_000;

/** Caddy's admin API. Every load restarts the admin server, so each request opens a new connection. */
export class CaddyAdmin {
  readonly #socketPath: string;

  constructor(socketPath: string) {
    this.#socketPath = socketPath;
  }

  /** Returns once the previous config has drained. */
  async load(json: string): Promise<void> {
    const { status, body } = await this.#request("POST", "/load", json);
    if (status !== 200) throw new Refusal(errorIn(body));
  }

  /** A part of the running config, or undefined if it has no such part. */
  async read<T>(path: string): Promise<T | undefined> {
    const { status, body } = await this.#request("GET", `/config/${path}`);
    return (status === 200 && (JSON.parse(body) as T | null)) || undefined;
  }

  /** Whether Caddy can read this Caddyfile. Nothing is loaded. */
  async canAdapt(caddyfile: string): Promise<boolean> {
    return (await this.#request("POST", "/adapt", caddyfile, "text/caddyfile")).status === 200;
  }

  async metrics(): Promise<string> {
    return (await this.#request("GET", "/metrics")).body;
  }

  async #request(
    method: string,
    path: string,
    body?: string,
    type = "application/json",
  ): Promise<{ status?: number; body: string }> {
    const headers = { host: "127.0.0.1", "content-type": type };
    const options = { socketPath: this.#socketPath, method, path, headers, agent: false, timeout: SILENCE_MS };
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const request = http.request(options, resolve).on("error", reject);
      request.on("timeout", () => request.destroy(new Error("Caddy's admin API is silent"))).end(body);
    });
    return { status: response.statusCode, body: await text(response) };
  }
}

function errorIn(body: string): string {
  try {
    return String((JSON.parse(body) as { error: string }).error).replace(/^(loading (new )?config: )+/, "");
  } catch {
    return body;
  }
}
