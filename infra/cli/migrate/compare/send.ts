// Sends one request to a load balancer. It is a GET with no credentials, and neither the body nor a redirect is followed.
import http, { type IncomingHttpHeaders, type IncomingMessage } from "node:http";
import https from "node:https";
import { checkServerIdentity, TLSSocket } from "node:tls";
import type { Scheme } from "../ports.ts";
import type { Address } from "./address.ts";
import type { Sample } from "./samples.ts";

/** From the best to the worst. */
export const CERTIFICATES = ["trusted", "not trusted", "for another name"] as const;

export interface Answer {
  status: number;
  headers: IncomingHttpHeaders;
  /** The load balancer's. */
  ports: number[];
  certificate?: (typeof CERTIFICATES)[number];
}

export type Outcome = Answer | { failure: string };
export type Sender = (sample: Sample) => Promise<Outcome>;

const HEADERS = { "user-agent": "forecaddie-compare", accept: "*/*", "accept-encoding": "gzip" };
const HEADER_BYTES = 64 * 1024;
/** A port that has never taken a connection is given up after so many tries, or each request would wait for it. */
const TRIES = 8;

export function senderTo({ host, ports }: Address, scheme: Scheme, timeoutSeconds: number): Sender {
  const port = ports[scheme] ?? 0;
  const dials = { connected: false, failed: 0, failure: "" };
  return (sample) =>
    new Promise((resolve) => {
      if (!dials.connected && dials.failed >= TRIES) return resolve({ failure: dials.failure });
      const request = (scheme === "https" ? https : http).get({
        host,
        port,
        path: sample.path,
        headers: { host: sample.host, ...HEADERS },
        servername: sample.host,
        // Nothing secret is sent, and a certificate that is not trusted is a result.
        rejectUnauthorized: false,
        agent: false,
        maxHeaderSize: HEADER_BYTES,
        signal: AbortSignal.timeout(timeoutSeconds * 1000),
      });
      request.on("socket", (socket) =>
        socket.once("connect", () => {
          dials.connected = true;
        }),
      );
      request.on("response", (response) => {
        const { statusCode: status = 0, headers } = response;
        resolve({ status, headers, ports: Object.values(ports), certificate: certificateOf(response, sample.host) });
        response.destroy();
      });
      request.on("error", ({ code, message }: NodeJS.ErrnoException) => {
        dials.failed++;
        dials.failure = code === "ABORT_ERR" ? `nothing in ${timeoutSeconds} s` : (code ?? message);
        resolve({ failure: dials.failure });
      });
      // An unasked-for 101 closes the request with neither an answer nor an error.
      request.on("close", () => resolve({ failure: "closed" }));
    });
}

function certificateOf({ socket }: IncomingMessage, host: string): Answer["certificate"] {
  if (!(socket instanceof TLSSocket)) return undefined;
  if (checkServerIdentity(host, socket.getPeerCertificate())) return "for another name";
  return socket.authorized ? "trusted" : "not trusted";
}
