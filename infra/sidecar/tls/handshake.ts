// The sidecar's own handshakes with Caddy, on a unix socket that no client and no published config can reach.
import { hash } from "node:crypto";
import { once } from "node:events";
import { join } from "node:path";
import tls from "node:tls";
import type { Layout } from "../flags.ts";

/** The certificate that Caddy presented; or else Caddy ended the handshake, took too long, or does not listen. */
export type Outcome = { hash: string } | "refused" | "silent" | "unreachable";

let secureContext: tls.SecureContext | undefined;

export function handshakeSocket({ runDirectory }: Layout): string {
  return join(runDirectory, "tls.sock");
}

export async function handshake(layout: Layout, servername: string, waitMs: number): Promise<Outcome> {
  secureContext ??= tls.createSecureContext({ ca: [], ecdhCurve: "X25519" });
  // Verification is off because any certificate must be seen. No data is sent on the connection.
  const socket = tls.connect({
    path: handshakeSocket(layout),
    servername,
    secureContext,
    rejectUnauthorized: false,
  });
  const signal = AbortSignal.timeout(waitMs);
  try {
    await once(socket, "secureConnect", { signal });
    const leaf = socket.getPeerX509Certificate();
    return leaf ? { hash: hash("sha256", leaf.raw, "base64url") } : "refused";
  } catch (error) {
    if (signal.aborted) return "silent";
    return /^ERR_SSL_/.test((error as NodeJS.ErrnoException).code ?? "") ? "refused" : "unreachable";
  } finally {
    socket.on("error", () => {}).destroy();
  }
}
