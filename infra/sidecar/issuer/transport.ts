// How acme-client's requests are sent. By itself it would sleep through a rate limit, and report only an error's text.
import https from "node:https";
import acme from "acme-client";
import { messageOf } from "../../../shared/kube/errors.ts";

/** RFC 7807, as ACME uses it. */
export interface AcmeProblem {
  type?: string;
  detail?: string;
  subproblems?: AcmeProblem[];
}

/** The CA has refused something, or has not answered. */
export class CaError extends Error {
  /** Absent if no answer came. */
  readonly status: number | undefined;
  /** Such as `rateLimited`. */
  readonly type: string;
  readonly retryAfterMs: number | undefined;

  constructor(problem: AcmeProblem, status?: number, retryAfterMs?: number) {
    const type =
      String(problem.type ?? "")
        .split(":")
        .at(-1) ?? "";
    const details = [problem, ...(problem.subproblems ?? [])].flatMap(({ detail }) => detail ?? []);
    super(`${details.join("; ") || `HTTP ${status}`}${type && ` (${type})`}`.replace(/\s+/g, " ").slice(0, 600));
    this.status = status;
    this.type = type;
    this.retryAfterMs = retryAfterMs;
  }
}

const TIMEOUT_MS = 30_000;
const LONGEST_ANSWER = 2 ** 20;
const MOST_NONCES = 64;

export function useTransport(trustedRoots: string | undefined): void {
  const { axios } = acme;
  const proxyEnv = process.env;
  const httpsAgent = new https.Agent({ keepAlive: true, ca: trustedRoots, proxyEnv });
  Object.assign(axios.defaults, { httpsAgent, proxy: false, maxRedirects: 0, maxContentLength: LONGEST_ANSWER });
  for (const interceptors of Object.values(axios.interceptors)) interceptors.clear();

  // The library asks for a nonce before every request, although each answer brings one. CAs limit that call the most.
  const nonces: string[] = [];
  axios.interceptors.request.use((config) => {
    const nonce = config.method === "head" && nonces.pop();
    const headers = { "replay-nonce": nonce };
    const adapter = nonce ? async () => ({ status: 200, statusText: "", headers, config, data: "" }) : config.adapter;
    return { ...config, adapter, validateStatus: null, signal: AbortSignal.timeout(TIMEOUT_MS) } as typeof config;
  });
  axios.interceptors.response.use(
    (response) => {
      const { status, data, headers, config } = response;
      const error = status >= 300 && new CaError(Object(data), status, retryAfterMs(headers["retry-after"]));
      // The library itself tries again, with the nonce that came with this error.
      if (error && error.type === "badNonce") return response;
      if (config.method === "post" && headers["replay-nonce"]) nonces.push(headers["replay-nonce"]);
      if (nonces.length > MOST_NONCES) nonces.shift();
      if (error) throw error;
      return response;
    },
    (error: Error) => {
      const cause =
        error.name === "CanceledError" ? `no answer in ${TIMEOUT_MS / 1000} s` : messageOf(error.cause ?? error);
      throw new CaError({ detail: `The CA cannot be reached: ${cause}` });
    },
  );
}

/** Reads the header Retry-After, which has seconds or a date. */
export function retryAfterMs(header: unknown): number | undefined {
  const text = String(header ?? "").trim();
  const ms = /^\d+$/.test(text) ? Number(text) * 1000 : Date.parse(text) - Date.now();
  return Number.isFinite(ms) ? Math.max(0, ms) : undefined;
}
