import dgram from "node:dgram";
import { once } from "node:events";
import { rmSync } from "node:fs";
import http from "node:http";
import { isIPv6 } from "node:net";
import type { Demands } from "../acme/demand.ts";
import type { SidecarParts } from "../config/loader.ts";
import { SIGN_IN_PATH } from "../config/secret-handlers.ts";
import { remoteLookup } from "../dns/external-names.ts";
import { dnsServer } from "../dns/server.ts";
import { sidecarSocket } from "../flags.ts";
import { accountsOf } from "../passwords/htpasswd.ts";
import { SignIn } from "../passwords/sign-in.ts";
import { SecretFault } from "../secrets/secret.ts";
import { DEMAND_PATH } from "../tls/certificate-server.ts";

export interface Services extends SidecarParts {
  metrics(): Promise<string>;
  record(line: string): void;
  demands: Demands;
}

interface Answer {
  status: number;
  headers?: Record<string, string>;
  body?: string;
}

const LOG_BUFFER_BYTES = 4 * 2 ** 20;
/** Longer than Caddy keeps an idle connection, so that it never sends on one that is closing. */
const KEEP_ALIVE_MS = 5 * 60_000;

/** Opens everything that Caddy calls. Nothing here can be reached from outside the pod, except through Caddy. */
export async function listen(services: Services): Promise<void> {
  const { layout, pods } = services;
  const signIn = new SignIn();
  const api = http.createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, async (request, response) => {
    const { status, headers, body } = await answer(request, services, signIn).catch((): Answer => ({ status: 503 }));
    response.writeHead(status, headers).end(body);
  });
  const { host, port } = layout.internal;
  const requestLog = dgram.createSocket({ type: isIPv6(host) ? "udp6" : "udp4", recvBufferSize: LOG_BUFFER_BYTES });
  requestLog.on("message", (line) => services.record(line.toString()));
  rmSync(sidecarSocket(layout), { force: true });
  await Promise.all([
    once(api.listen(sidecarSocket(layout)), "listening"),
    once(dnsServer({ pods: (label) => pods.podsOf(label), remote: remoteLookup() }).listen(port, host), "listening"),
    once(requestLog.bind(port, host), "listening"),
  ]);
}

async function answer({ url, headers }: http.IncomingMessage, services: Services, signIn: SignIn): Promise<Answer> {
  const { pathname, searchParams } = new URL(url ?? "", "http://sidecar");
  switch (pathname) {
    case SIGN_IN_PATH: {
      const secret = services.secrets.get({ namespace: String(headers.namespace), name: String(headers.secret) });
      const accounts = accountsOf(secret, String(headers.format));
      if (accounts instanceof SecretFault) return { status: 503 };
      const verdict = await signIn.check(accounts, headers.authorization ?? "");
      return { status: verdict.status, headers: "user" in verdict ? { user: encodeURIComponent(verdict.user) } : {} };
    }
    case DEMAND_PATH:
      return { status: (await services.demands.answer(searchParams.get("name") ?? "")) ? 204 : 403 };
    case "/metrics":
      return { status: 200, headers: { "content-type": "text/plain; version=0.0.4" }, body: await services.metrics() };
    default:
      return { status: 404 };
  }
}
